/* What the tracing of requests reads of a socket, beside its addresses in net.h. */
#pragma once

#include "vmlinux/calls.h"
#include "vmlinux/fs.h"
#include "vmlinux/net.h"

struct sock___stream {
    u32 sk_max_ack_backlog;
    u16 sk_type;
} KERNEL_TYPE;

/* Up to 6.12. */
struct file___counted {
    struct {
        s64 counter;
    } f_count;
} KERNEL_TYPE;

/* One less than the number of references. */
struct file___referenced {
    struct {
        struct {
            s64 counter;
        } refcnt;
    } f_ref;
} KERNEL_TYPE;

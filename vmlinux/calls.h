/* Fields that only the recording of calls reads. */
#pragma once

#include "vmlinux/types.h"

struct qstr___hashed {
    u32 hash, len;
    u64 hash_len;
} KERNEL_TYPE;

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
} KERNEL_TYPE;

struct dentry___hashed {
    struct hlist_bl_node d_hash;
    struct qstr___hashed d_name;
} KERNEL_TYPE;

struct request_queue___multiqueue {
    const struct blk_mq_ops *mq_ops;
} KERNEL_TYPE;

struct gendisk___queued {
    struct request_queue___multiqueue *queue;
} KERNEL_TYPE;

struct sockaddr_un {
    unsigned short sun_family;
} KERNEL_TYPE;

struct unix_address {
    int len;
    struct sockaddr_un name[0];
} KERNEL_TYPE;

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
} KERNEL_TYPE;

struct task_struct___placed {
    int wake_cpu;
} KERNEL_TYPE;

struct linux_binprm {
    const char *filename;
} KERNEL_TYPE;

#define SIGNAL_GROUP_EXIT 0x00000004

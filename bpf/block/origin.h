/* Who made a block request, and when. */
#pragma once

#include "bpf/io/owner.h"

struct block_origin {
    struct io_owner owner; /* seen when the request was made */
    __u64 sector;
    __u32 device;
    __u16 is_write;   /* all that changes a device: discards and the writing of zeroes too */
    __u16 is_foreign; /* not a target's */
};

/* Block devices and requests. */
#pragma once

#include "vmlinux/types.h"

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3

struct gendisk {
    int major, first_minor;
    char disk_name[32];
} KERNEL_TYPE;

struct block_device {
    u32 bd_dev;
    struct gendisk *bd_disk;
} KERNEL_TYPE;

/* From 6.10. */
struct block_device___with_mapping {
    struct address_space *bd_mapping;
} KERNEL_TYPE;

struct bvec_iter {
    u64 bi_sector;
    unsigned int bi_size;
} KERNEL_TYPE;

struct bio {
    struct bio *bi_next;
    struct block_device *bi_bdev;
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
} KERNEL_TYPE;

struct request_queue {
    struct gendisk *disk;
} KERNEL_TYPE;

enum mq_rq_state {
    MQ_RQ_IDLE,
};

struct request {
    struct request_queue *q;
    enum mq_rq_state state;
    unsigned int cmd_flags;
    unsigned int __data_len;
    u64 __sector;
    struct bio *bio;
} KERNEL_TYPE;

/* Before 5.17 a request named its disk itself. */
struct request___with_disk {
    struct gendisk *rq_disk;
} KERNEL_TYPE;

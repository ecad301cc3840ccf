/* The calls of 32-bit x86 programs. No header has them beside the native numbers. */
#pragma once

#include "bpf/iotop/iotop.h"

static const __u8 compat_call_kinds[CALL_NUMBER_LIMIT] = {
    [3] = CALL_READ,         /* read */
    [4] = CALL_WRITE,        /* write */
    [36] = CALL_SYNC,        /* sync */
    [102] = CALL_SOCKETCALL, /* socketcall */
    [118] = CALL_SYNC_FILE,  /* fsync */
    [144] = CALL_SYNC,       /* msync */
    [145] = CALL_READ,       /* readv */
    [146] = CALL_WRITE,      /* writev */
    [148] = CALL_SYNC_FILE,  /* fdatasync */
    [180] = CALL_READ,       /* pread64 */
    [181] = CALL_WRITE,      /* pwrite64 */
    [187] = CALL_SENDFILE,   /* sendfile */
    [239] = CALL_SENDFILE,   /* sendfile64 */
    [247] = CALL_AIO_REAP,   /* io_getevents */
    [248] = CALL_AIO_SUBMIT, /* io_submit */
    [252] = CALL_EXIT_GROUP, /* exit_group */
    [313] = CALL_SPLICE,     /* splice */
    [314] = CALL_SYNC_FILE,  /* sync_file_range */
    [315] = CALL_TEE,        /* tee */
    [316] = CALL_VMSPLICE,   /* vmsplice */
    [333] = CALL_READ,       /* preadv */
    [334] = CALL_WRITE,      /* pwritev */
    [337] = CALL_RECVMMSG,   /* recvmmsg */
    [344] = CALL_SYNC,       /* syncfs */
    [345] = CALL_SENDMMSG,   /* sendmmsg */
    [369] = CALL_WRITE,      /* sendto */
    [370] = CALL_WRITE,      /* sendmsg */
    [371] = CALL_RECVFROM,   /* recvfrom */
    [372] = CALL_RECVMSG,    /* recvmsg */
    [377] = CALL_SPLICE,     /* copy_file_range */
    [378] = CALL_READ,       /* preadv2 */
    [379] = CALL_WRITE,      /* pwritev2 */
    [385] = CALL_AIO_REAP,   /* io_pgetevents */
    [416] = CALL_AIO_REAP,   /* io_pgetevents_time64 */
    [417] = CALL_RECVMMSG,   /* recvmmsg_time64 */
};

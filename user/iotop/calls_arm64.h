/* The calls of 32-bit Arm programs. No header has them beside the native numbers. */
#pragma once

#include "bpf/iotop/iotop.h"

static const __u8 compat_call_kinds[CALL_NUMBER_LIMIT] = {
    [3] = CALL_READ,         /* read */
    [4] = CALL_WRITE,        /* write */
    [36] = CALL_SYNC,        /* sync */
    [118] = CALL_SYNC_FILE,  /* fsync */
    [144] = CALL_SYNC,       /* msync */
    [145] = CALL_READ,       /* readv */
    [146] = CALL_WRITE,      /* writev */
    [148] = CALL_SYNC_FILE,  /* fdatasync */
    [180] = CALL_READ,       /* pread64 */
    [181] = CALL_WRITE,      /* pwrite64 */
    [187] = CALL_SENDFILE,   /* sendfile */
    [239] = CALL_SENDFILE,   /* sendfile64 */
    [245] = CALL_AIO_REAP,   /* io_getevents */
    [246] = CALL_AIO_SUBMIT, /* io_submit */
    [248] = CALL_EXIT_GROUP, /* exit_group */
    [289] = CALL_WRITE,      /* send */
    [290] = CALL_WRITE,      /* sendto */
    [291] = CALL_RECVFROM,   /* recv */
    [292] = CALL_RECVFROM,   /* recvfrom */
    [296] = CALL_WRITE,      /* sendmsg */
    [297] = CALL_RECVMSG,    /* recvmsg */
    [340] = CALL_SPLICE,     /* splice */
    [341] = CALL_SYNC_FILE,  /* arm_sync_file_range */
    [342] = CALL_TEE,        /* tee */
    [343] = CALL_VMSPLICE,   /* vmsplice */
    [361] = CALL_READ,       /* preadv */
    [362] = CALL_WRITE,      /* pwritev */
    [365] = CALL_RECVMMSG,   /* recvmmsg */
    [373] = CALL_SYNC,       /* syncfs */
    [374] = CALL_SENDMMSG,   /* sendmmsg */
    [391] = CALL_SPLICE,     /* copy_file_range */
    [392] = CALL_READ,       /* preadv2 */
    [393] = CALL_WRITE,      /* pwritev2 */
    [399] = CALL_AIO_REAP,   /* io_pgetevents */
    [416] = CALL_AIO_REAP,   /* io_pgetevents_time64 */
    [417] = CALL_RECVMMSG,   /* recvmmsg_time64 */
};

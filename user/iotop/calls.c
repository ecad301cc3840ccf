#include "iotop/calls.h"

#include <string.h>
#include <sys/syscall.h>

#ifdef __aarch64__
#include "iotop/calls_arm64.h"
#else
#include "iotop/calls_x86.h"
#endif

static const __u8 native_call_kinds[CALL_NUMBER_LIMIT] = {
    [__NR_read] = CALL_READ,
    [__NR_readv] = CALL_READ,
    [__NR_pread64] = CALL_READ,
    [__NR_preadv] = CALL_READ,
    [__NR_preadv2] = CALL_READ,
    [__NR_write] = CALL_WRITE,
    [__NR_writev] = CALL_WRITE,
    [__NR_pwrite64] = CALL_WRITE,
    [__NR_pwritev] = CALL_WRITE,
    [__NR_pwritev2] = CALL_WRITE,
    [__NR_sendto] = CALL_WRITE,
    [__NR_sendmsg] = CALL_WRITE,
    [__NR_recvfrom] = CALL_RECVFROM,
    [__NR_recvmsg] = CALL_RECVMSG,
    [__NR_recvmmsg] = CALL_RECVMMSG,
    [__NR_sendmmsg] = CALL_SENDMMSG,
    [__NR_sendfile] = CALL_SENDFILE,
    [__NR_splice] = CALL_SPLICE,
    [__NR_copy_file_range] = CALL_SPLICE,
    [__NR_tee] = CALL_TEE,
    [__NR_vmsplice] = CALL_VMSPLICE,
    [__NR_io_getevents] = CALL_AIO_REAP,
    [__NR_io_pgetevents] = CALL_AIO_REAP,
    [__NR_io_submit] = CALL_AIO_SUBMIT,
    [__NR_fsync] = CALL_SYNC_FILE,
    [__NR_fdatasync] = CALL_SYNC_FILE,
    [__NR_sync_file_range] = CALL_SYNC_FILE,
    [__NR_sync] = CALL_SYNC,
    [__NR_syncfs] = CALL_SYNC,
    [__NR_msync] = CALL_SYNC,
    [__NR_exit_group] = CALL_EXIT_GROUP,
};

void calls_configure(struct iotop_config *config)
{
    memcpy(config->call_kinds[0], native_call_kinds, CALL_NUMBER_LIMIT);
    memcpy(config->call_kinds[1], compat_call_kinds, CALL_NUMBER_LIMIT);
}

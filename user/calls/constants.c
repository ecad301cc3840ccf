#include "calls/constants.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* libc defines O_LARGEFILE as 0 on 64-bit machines. */
#ifdef __aarch64__
#define KERNEL_O_LARGEFILE 0400000
#else
#define KERNEL_O_LARGEFILE 0100000
#endif
#define KERNEL_SIGRTMIN 32

struct name {
    uint32_t value;
    const char *text;
};

/* The bits in `mask` hold one of `values`; with no mask, `values` only names zero. */
struct constant_set {
    uint32_t mask;
    const struct name *values, *flags;
};

#define WHOLE UINT32_MAX
/* clang-format off */
#define N(constant) {constant, #constant}
#define VALUES(...) .values = (const struct name[]){__VA_ARGS__, {0, NULL}}
#define FLAGS(...) .flags = (const struct name[]){__VA_ARGS__, {0, NULL}}

/* Those that glibc 2.28 lacks are given by number. */
static const struct constant_set sets[A_TYPE_COUNT] = {
    [A_OPEN_FLAGS] = {.mask = O_ACCMODE, VALUES(N(O_RDONLY), N(O_WRONLY), N(O_RDWR)),
        FLAGS(N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK), N(O_SYNC),
        N(O_DSYNC), N(O_DIRECT), {KERNEL_O_LARGEFILE, "O_LARGEFILE"}, N(O_NOFOLLOW), N(O_NOATIME),
        N(O_CLOEXEC), N(O_PATH), N(O_TMPFILE), N(O_DIRECTORY), N(O_ASYNC))},
    [A_FD_FLAGS] = {FLAGS(N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC))},
    [A_AT_FLAGS] = {FLAGS(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT),
        N(AT_EMPTY_PATH), N(AT_STATX_FORCE_SYNC), N(AT_STATX_DONT_SYNC))},
    [A_UNLINK_FLAGS] = {FLAGS(N(AT_REMOVEDIR))},
    [A_ACCESS_FLAGS] = {FLAGS(N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH))},
    [A_ACCESS_MODE] = {VALUES(N(F_OK)), FLAGS(N(R_OK), N(W_OK), N(X_OK))},
    [A_RENAME_FLAGS] = {FLAGS(N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT))},
    [A_WHENCE] = {.mask = WHOLE, VALUES(N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA),
        N(SEEK_HOLE))},
    [A_FCNTL] = {.mask = WHOLE, VALUES(N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL),
        N(F_GETLK), N(F_SETLK), N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_OFD_GETLK),
        N(F_OFD_SETLK), N(F_OFD_SETLKW), N(F_SETLEASE), N(F_GETLEASE), N(F_NOTIFY),
        N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ), N(F_GETPIPE_SZ), N(F_ADD_SEALS), N(F_GET_SEALS))},
    [A_FLOCK] = {FLAGS(N(LOCK_SH), N(LOCK_EX), N(LOCK_NB), N(LOCK_UN))},
    [A_IOCTL] = {.mask = WHOLE, VALUES(N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TIOCGWINSZ),
        N(TIOCSWINSZ), N(TIOCGPGRP), N(TIOCSPGRP), N(TIOCSCTTY), N(FIONREAD), N(FIONBIO),
        N(FIOCLEX), N(FIONCLEX))},
    [A_FADVICE] = {.mask = WHOLE, VALUES(N(POSIX_FADV_NORMAL), N(POSIX_FADV_RANDOM),
        N(POSIX_FADV_SEQUENTIAL), N(POSIX_FADV_WILLNEED), N(POSIX_FADV_DONTNEED),
        N(POSIX_FADV_NOREUSE))},
    [A_FALLOCATE] = {FLAGS(N(FALLOC_FL_KEEP_SIZE), N(FALLOC_FL_PUNCH_HOLE),
        N(FALLOC_FL_COLLAPSE_RANGE), N(FALLOC_FL_ZERO_RANGE), N(FALLOC_FL_INSERT_RANGE))},
    [A_SYNC_RANGE] = {FLAGS(N(SYNC_FILE_RANGE_WAIT_BEFORE), N(SYNC_FILE_RANGE_WRITE),
        N(SYNC_FILE_RANGE_WAIT_AFTER))},
    [A_RW_FLAGS] = {FLAGS(N(RWF_HIPRI), N(RWF_DSYNC), N(RWF_SYNC), N(RWF_NOWAIT), N(RWF_APPEND))},
    [A_SPLICE_FLAGS] = {FLAGS(N(SPLICE_F_MOVE), N(SPLICE_F_NONBLOCK), N(SPLICE_F_MORE),
        N(SPLICE_F_GIFT))},
    [A_PROTECTION] = {VALUES(N(PROT_NONE)), FLAGS(N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC),
        N(PROT_GROWSDOWN))},
    [A_MAP_FLAGS] = {.mask = MAP_TYPE, VALUES(N(MAP_SHARED), N(MAP_PRIVATE),
        N(MAP_SHARED_VALIDATE)), FLAGS(N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_NORESERVE),
        N(MAP_POPULATE), N(MAP_NONBLOCK), N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_EXECUTABLE),
        N(MAP_LOCKED), N(MAP_STACK), N(MAP_HUGETLB), N(MAP_SYNC), N(MAP_FIXED_NOREPLACE))},
    [A_REMAP_FLAGS] = {FLAGS(N(MREMAP_MAYMOVE), N(MREMAP_FIXED), {4, "MREMAP_DONTUNMAP"})},
    [A_MSYNC_FLAGS] = {FLAGS(N(MS_ASYNC), N(MS_SYNC), N(MS_INVALIDATE))},
    [A_MADVICE] = {.mask = WHOLE, VALUES(N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL),
        N(MADV_WILLNEED), N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE), N(MADV_DONTFORK),
        N(MADV_DOFORK), N(MADV_HUGEPAGE), N(MADV_NOHUGEPAGE), N(MADV_DONTDUMP), N(MADV_DODUMP),
        {20, "MADV_COLD"}, {21, "MADV_PAGEOUT"}, {22, "MADV_POPULATE_READ"},
        {23, "MADV_POPULATE_WRITE"})},
    [A_FAMILY] = {.mask = WHOLE, VALUES(N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6),
        N(AF_NETLINK), N(AF_PACKET), N(AF_ALG), N(AF_VSOCK), N(AF_XDP))},
    [A_SOCKET_TYPE] = {.mask = 0xf, VALUES(N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW),
        N(SOCK_SEQPACKET)), FLAGS(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK))},
    [A_SOCKET_FLAGS] = {FLAGS(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK))},
    [A_LEVEL] = {.mask = WHOLE, VALUES(N(SOL_IP), N(SOL_SOCKET), N(SOL_TCP), N(SOL_IPV6))},
    [A_SOCKET_OPTION] = {.mask = WHOLE, VALUES(N(SO_REUSEADDR), N(SO_TYPE), N(SO_ERROR),
        N(SO_BROADCAST), N(SO_SNDBUF), N(SO_RCVBUF), N(SO_KEEPALIVE), N(SO_LINGER), N(SO_REUSEPORT),
        N(SO_PASSCRED), N(SO_PEERCRED), N(SO_RCVTIMEO), N(SO_SNDTIMEO), N(SO_BINDTODEVICE))},
    [A_TCP_OPTION] = {.mask = WHOLE, VALUES(N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK),
        N(TCP_KEEPIDLE), N(TCP_KEEPINTVL), N(TCP_KEEPCNT), N(TCP_DEFER_ACCEPT), N(TCP_INFO),
        N(TCP_QUICKACK), N(TCP_CONGESTION), N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN))},
    [A_MESSAGE_FLAGS] = {FLAGS(N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_TRUNC),
        N(MSG_DONTWAIT), N(MSG_EOR), N(MSG_WAITALL), N(MSG_ERRQUEUE), N(MSG_NOSIGNAL), N(MSG_MORE),
        N(MSG_WAITFORONE), N(MSG_ZEROCOPY), N(MSG_FASTOPEN), N(MSG_CMSG_CLOEXEC))},
    [A_SHUTDOWN] = {.mask = WHOLE, VALUES(N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR))},
    [A_CLONE_FLAGS] = {.mask = CSIGNAL, VALUES(N(SIGCHLD)), FLAGS(N(CLONE_VM), N(CLONE_FS),
        N(CLONE_FILES), N(CLONE_SIGHAND), {0x1000, "CLONE_PIDFD"}, N(CLONE_PTRACE), N(CLONE_VFORK),
        N(CLONE_PARENT), N(CLONE_THREAD), N(CLONE_NEWNS), N(CLONE_SYSVSEM), N(CLONE_SETTLS),
        N(CLONE_PARENT_SETTID), N(CLONE_CHILD_CLEARTID), N(CLONE_UNTRACED), N(CLONE_CHILD_SETTID),
        N(CLONE_NEWCGROUP), N(CLONE_NEWUTS), N(CLONE_NEWIPC), N(CLONE_NEWUSER), N(CLONE_NEWPID),
        N(CLONE_NEWNET))},
    [A_WAIT_OPTIONS] = {FLAGS(N(WNOHANG), N(WSTOPPED), N(WEXITED), N(WCONTINUED), N(WNOWAIT),
        N(__WALL), N(__WNOTHREAD))},
    [A_ID_TYPE] = {.mask = WHOLE, VALUES(N(P_ALL), N(P_PID), N(P_PGID), {3, "P_PIDFD"})},
    [A_CLOCK] = {.mask = WHOLE, VALUES(N(CLOCK_REALTIME), N(CLOCK_MONOTONIC),
        N(CLOCK_PROCESS_CPUTIME_ID), N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW),
        N(CLOCK_REALTIME_COARSE), N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_TAI))},
    [A_TIMER_FLAGS] = {FLAGS(N(TIMER_ABSTIME))},
    [A_FUTEX_OP] = {.mask = 0xff, VALUES(N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE),
        N(FUTEX_CMP_REQUEUE), N(FUTEX_WAKE_OP), N(FUTEX_LOCK_PI), N(FUTEX_UNLOCK_PI),
        N(FUTEX_WAIT_BITSET), N(FUTEX_WAKE_BITSET), N(FUTEX_WAIT_PRIVATE), N(FUTEX_WAKE_PRIVATE),
        N(FUTEX_REQUEUE_PRIVATE), N(FUTEX_CMP_REQUEUE_PRIVATE), N(FUTEX_WAKE_OP_PRIVATE),
        N(FUTEX_LOCK_PI_PRIVATE), N(FUTEX_UNLOCK_PI_PRIVATE), N(FUTEX_WAIT_BITSET_PRIVATE),
        N(FUTEX_WAKE_BITSET_PRIVATE)), FLAGS(N(FUTEX_CLOCK_REALTIME))},
    [A_EPOLL_OP] = {.mask = WHOLE, VALUES(N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD))},
    [A_POLL_EVENTS] = {FLAGS(N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP),
        N(POLLRDHUP))},
    [A_MASK_HOW] = {.mask = WHOLE, VALUES(N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK))},
    [A_RESOURCE] = {.mask = WHOLE, VALUES(N(RLIMIT_CPU), N(RLIMIT_FSIZE), N(RLIMIT_DATA),
        N(RLIMIT_STACK), N(RLIMIT_CORE), N(RLIMIT_RSS), N(RLIMIT_NPROC), N(RLIMIT_NOFILE),
        N(RLIMIT_MEMLOCK), N(RLIMIT_AS), N(RLIMIT_LOCKS), N(RLIMIT_SIGPENDING), N(RLIMIT_MSGQUEUE),
        N(RLIMIT_NICE), N(RLIMIT_RTPRIO), N(RLIMIT_RTTIME))},
};
/* clang-format on */

static void write_part(struct out *out, const char *text, bool *is_first)
{
    if (!*is_first)
        out_char(out, '|');
    out_str(out, text);
    *is_first = false;
}

void write_constant(struct out *out, enum arg_type type, uint64_t value)
{
    const struct constant_set *set = &sets[type];
    uint32_t rest = (uint32_t)value, choice = set->mask ? rest & set->mask : rest;
    bool is_first = true;

    for (const struct name *name = set->values; name && name->text && is_first; name++) {
        if (name->value == choice) {
            write_part(out, name->text, &is_first);
            rest &= ~set->mask;
        }
    }
    for (const struct name *name = set->flags; name && name->text; name++) {
        if ((rest & name->value) == name->value) {
            write_part(out, name->text, &is_first);
            rest &= ~name->value;
        }
    }
    if (rest || is_first) {
        write_part(out, rest > 9 ? "0x" : "", &is_first);
        out_hex(out, rest);
    }
}

void write_signal(struct out *out, uint64_t number)
{
    static const char *const names[KERNEL_SIGRTMIN] = {
#include "signal_names.h"
    };

    if (number < KERNEL_SIGRTMIN && names[number])
        out_str(out, names[number]);
    else if (number >= KERNEL_SIGRTMIN && number < NSIG)
        out_printf(out, "SIGRT_%d", (int)number - KERNEL_SIGRTMIN);
    else
        out_i64(out, (int)number);
}

/* A signal has interrupted the call. The program sees EINTR, or the call is made again. */
#define FIRST_RESTART_CODE 512
static const char *const restart_codes[] = {
    "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL, "ERESTART_RESTARTBLOCK",
};

static const char *restart_code(int error)
{
    unsigned at = (unsigned)error - FIRST_RESTART_CODE;

    return at < ARRAY_LEN(restart_codes) ? restart_codes[at] : NULL;
}

const char *errno_name(int error)
{
    static const char *const names[] = {
#include "errno_names.h"
    };

    return (unsigned)error < ARRAY_LEN(names) ? names[error] : restart_code(error);
}

const char *errno_description(int error)
{
    return restart_code(error) ? "Interrupted by a signal" : strerror(error);
}

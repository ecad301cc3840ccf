/* What each syscall's arguments and result are. */
#pragma once

#include <stdbool.h>

#include "bpf/calls/calls.h"

enum arg_type {
    A_END,
    /* Numbers. */
    A_INT,
    A_UINT,
    A_LONG,
    A_SIZE,
    A_HEX,
    A_POINTER,
    A_MODE,
    A_SIGNAL,
    A_OFFSET,      /* 64 bits, in two arguments of a 32-bit caller */
    A_CREATE_MODE, /* shown only if the flags before it create a file */
    /* Descriptors. */
    A_FD,
    A_DIRFD,
    A_SOCKET, /* one whose addresses the call changes */
    /* Memory that the call reads. A length, where there is one, is the next argument. */
    A_PATH,
    A_STRING,
    A_ARGV,
    A_ADDRESS,
    A_TIMESPEC,
    A_TIMESPEC64,
    A_TIMEVAL,
    A_POLLFDS,
    A_SIGSET,
    A_OPEN_HOW,
    A_CLONE_ARGS,
    A_DATA,
    A_VECTOR,
    A_MESSAGE,
    /* Memory that the call fills. These are left out of the arguments, and follow the result. */
    A_OUT_DATA,
    A_OUT_VECTOR,
    A_OUT_MESSAGE,
    A_OUT_TEXT,
    A_OUT_ADDRESS,
    A_OUT_FDS,
    A_OUT_STATUS,
    A_OUT_STAT,
    A_OUT_STATX,
    A_HIDDEN,
    /* Named constants, each with a set in constants.c. */
    A_OPEN_FLAGS,
    A_FD_FLAGS,
    A_AT_FLAGS,
    A_UNLINK_FLAGS,
    A_ACCESS_FLAGS,
    A_ACCESS_MODE,
    A_RENAME_FLAGS,
    A_WHENCE,
    A_FCNTL,
    A_FLOCK,
    A_IOCTL,
    A_FADVICE,
    A_FALLOCATE,
    A_SYNC_RANGE,
    A_RW_FLAGS,
    A_SPLICE_FLAGS,
    A_PROTECTION,
    A_MAP_FLAGS,
    A_REMAP_FLAGS,
    A_MSYNC_FLAGS,
    A_MADVICE,
    A_FAMILY,
    A_SOCKET_TYPE,
    A_SOCKET_FLAGS,
    A_LEVEL,
    A_SOCKET_OPTION,
    A_TCP_OPTION,
    A_MESSAGE_FLAGS,
    A_SHUTDOWN,
    A_CLONE_FLAGS,
    A_WAIT_OPTIONS,
    A_ID_TYPE,
    A_CLOCK,
    A_TIMER_FLAGS,
    A_FUTEX_OP,
    A_EPOLL_OP,
    A_POLL_EVENTS,
    A_MASK_HOW,
    A_RESOURCE,
    A_TYPE_COUNT,
};

#define A_FIRST_OUTPUT A_OUT_DATA
#define A_FIRST_CONSTANT A_OPEN_FLAGS

enum call_trait {
    /* The classes of -e. A call with an A_PATH is in CALL_FILE by itself. */
    CALL_IO = 1 << 0,
    CALL_FILE = 1 << 1,
    CALL_NET = 1 << 2,

    CALL_RETURNS_FD = 1 << 3,
    CALL_RETURNS_ADDRESS = 1 << 4,
    CALL_SYNCS = 1 << 5,
    CALL_FORKS = 1 << 6,
    CALL_EXECS = 1 << 7,
    CALL_SETS_CLOCK = 1 << 8,
    CALL_CLOSES = 1 << 9,
};

struct call_spec {
    const char *name;
    unsigned traits;
    unsigned char args[CALL_ARGS]; /* enum arg_type */
};

/* The spec of the call with this name, or NULL. */
const struct call_spec *call_spec_find(const char *name, bool is_compat);

#include "calls/structs.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "calls/constants.h"
#include "core/escape.h"

void write_endpoint(struct out *out, int family, const void *address, unsigned port)
{
    char text[INET6_ADDRSTRLEN] = "";

    /* A busy server's sockets are named again and again, and inet_ntop() uses sprintf(). */
    for (size_t i = 0; family == AF_INET && i < sizeof(struct in_addr); i++) {
        out_u64(out, ((const uint8_t *)address)[i]);
        out_char(out, i + 1 < sizeof(struct in_addr) ? '.' : ':');
    }
    if (family == AF_INET6 && inet_ntop(family, address, text, sizeof(text)))
        out_printf(out, "[%s]:", text);
    out_u64(out, port);
}

static void write_unix_address(struct out *out, const char *path, size_t size_bytes)
{
    if (!size_bytes) {
        out_str(out, "AF_UNIX");
    } else if (path[0]) {
        escape_quoted(out, path, strnlen(path, size_bytes));
    } else {
        out_char(out, '@');
        escape_quoted(out, path + 1, size_bytes - 1);
    }
}

void write_socket_path(struct out *out, const void *address, size_t size_bytes)
{
    const struct sockaddr_un *local = address;

    if (size_bytes <= sizeof(local->sun_family) || local->sun_family != AF_UNIX)
        return;

    const char *path = (const char *)address + sizeof(local->sun_family);
    size_t is_abstract = !path[0];
    out_str(out, is_abstract ? "@" : "");
    out_bytes(out, path + is_abstract,
              strnlen(path + is_abstract, size_bytes - sizeof(local->sun_family) - is_abstract));
}

static void write_address(struct out *out, const void *data, size_t size_bytes)
{
    const struct sockaddr_in *four = data;
    const struct sockaddr_in6 *six = data;
    const struct sockaddr_un *local = data;

    if (local->sun_family == AF_INET && size_bytes >= sizeof(*four))
        write_endpoint(out, AF_INET, &four->sin_addr, ntohs(four->sin_port));
    else if (local->sun_family == AF_INET6 &&
             size_bytes >= offsetof(struct sockaddr_in6, sin6_scope_id))
        write_endpoint(out, AF_INET6, &six->sin6_addr, ntohs(six->sin6_port));
    else if (local->sun_family == AF_UNIX)
        write_unix_address(out, local->sun_path, size_bytes - sizeof(local->sun_family));
    else
        write_constant(out, A_FAMILY, local->sun_family);
}

static void write_time(struct out *out, const void *data, size_t size_bytes, const char *fraction)
{
    const int32_t *narrow = data;
    const int64_t *wide = data;
    bool is_wide = size_bytes >= 2 * sizeof(*wide);

    out_printf(out, "{tv_sec=%" PRId64 ", %s=%" PRId64 "}", is_wide ? wide[0] : narrow[0], fraction,
               is_wide ? wide[1] : narrow[1]);
}

static void write_signal_set(struct out *out, uint64_t set)
{
    const char *separator = "";

    if (__builtin_popcountll(set) > 32) {
        out_char(out, '~');
        set = ~set;
    }
    out_char(out, '[');
    for (; set; set &= set - 1, separator = " ") {
        out_str(out, separator);
        write_signal(out, (uint64_t)__builtin_ctzll(set) + 1);
    }
    out_char(out, ']');
}

static void write_file_status(struct out *out, unsigned mode, uint64_t size_bytes)
{
    static const char *const kinds[16] = {
        [S_IFIFO >> 12] = "S_IFIFO|",   [S_IFCHR >> 12] = "S_IFCHR|", [S_IFDIR >> 12] = "S_IFDIR|",
        [S_IFBLK >> 12] = "S_IFBLK|",   [S_IFREG >> 12] = "S_IFREG|", [S_IFLNK >> 12] = "S_IFLNK|",
        [S_IFSOCK >> 12] = "S_IFSOCK|",
    };
    const char *kind = kinds[mode >> 12 & 15];

    out_printf(out, "{st_mode=%s%#03o, st_size=%" PRIu64 "}", kind ? kind : "", mode & 07777,
               size_bytes);
}

void write_wait_status(struct out *out, int status)
{
    if (WIFEXITED(status)) {
        out_printf(out, "exited with %d", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        out_str(out, "continued");
    } else {
        out_str(out, WIFSTOPPED(status) ? "stopped by " : "killed by ");
        write_signal(out, (uint64_t)(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)));
    }
}

static void write_flags_struct(struct out *out, enum arg_type type, uint64_t flags)
{
    out_str(out, "{flags=");
    write_constant(out, type, flags);
    out_char(out, '}');
}

static size_t least_bytes(enum arg_type type)
{
    switch (type) {
    case A_ADDRESS:
    case A_OUT_ADDRESS:
        return sizeof(sa_family_t);
    case A_OUT_STATUS:
        return sizeof(int);
    case A_OUT_STAT:
        return sizeof(struct stat);
    case A_OUT_STATX:
        return offsetof(struct statx, stx_blocks);
    default:
        return sizeof(uint64_t);
    }
}

bool write_struct(struct out *out, enum arg_type type, const struct item *item)
{
    const void *data = item_data(item);
    const int *ints = data;
    const uint64_t *words = data;

    if (item->size_bytes < least_bytes(type))
        return false;
    switch (type) {
    case A_ADDRESS:
    case A_OUT_ADDRESS:
        write_address(out, data, item->size_bytes);
        break;
    case A_TIMESPEC:
    case A_TIMESPEC64:
    case A_TIMEVAL:
        write_time(out, data, item->size_bytes, type == A_TIMEVAL ? "tv_usec" : "tv_nsec");
        break;
    case A_POLLFDS:
        out_printf(out, "{fd=%d, events=", ints[0]);
        write_constant(out, A_POLL_EVENTS, (uint16_t)((const struct pollfd *)data)->events);
        out_char(out, '}');
        break;
    case A_SIGSET:
        write_signal_set(out, words[0]);
        break;
    case A_OPEN_HOW:
    case A_CLONE_ARGS:
        write_flags_struct(out, type == A_OPEN_HOW ? A_OPEN_FLAGS : A_CLONE_FLAGS, words[0]);
        break;
    case A_OUT_FDS:
        out_printf(out, "[%d, %d]", ints[0], ints[1]);
        break;
    case A_OUT_STATUS:
        write_wait_status(out, ints[0]);
        break;
    case A_OUT_STAT:
        write_file_status(out, ((const struct stat *)data)->st_mode,
                          (uint64_t)((const struct stat *)data)->st_size);
        break;
    case A_OUT_STATX:
        write_file_status(out, ((const struct statx *)data)->stx_mode,
                          ((const struct statx *)data)->stx_size);
        break;
    default:
        return false;
    }
    return true;
}

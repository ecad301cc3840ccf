#include "core/out.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/digits.h"

/* Large enough to make writes cheap, small enough to stay in the CPU's cache. */
#define FILE_BUFFER_BYTES (256 * KIB)
#define FIRST_MEMORY_BYTES 128

void out_init_fd(struct out *out, int fd, const char *name)
{
    *out = (struct out){.fd = fd, .name = name};
}

static void write_all(struct out *out, const char *data, size_t size_bytes)
{
    while (size_bytes && !out->error) {
        ssize_t written = write(out->fd, data, size_bytes);

        if (written >= 0) {
            data += written;
            size_bytes -= (size_t)written;
        } else if (errno == EAGAIN) {
            /* Another program may have made a shared terminal or pipe non-blocking. */
            poll(&(struct pollfd){.fd = out->fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            out->error = -errno;
        }
    }
}

int out_flush(struct out *out)
{
    if (out->fd >= 0) {
        write_all(out, out->data, out->size_bytes);
        out->size_bytes = 0;
    }
    return out->error;
}

void out_free(struct out *out)
{
    free(out->data);
    out->data = NULL;
    out->size_bytes = out->capacity_bytes = 0;
}

bool out_make_room(struct out *out, size_t size_bytes)
{
    if (out_flush(out))
        return false;
    if (out->capacity_bytes - out->size_bytes > size_bytes)
        return true;

    size_t capacity = max_u64(out->fd < 0 ? FIRST_MEMORY_BYTES : FILE_BUFFER_BYTES,
                              max_u64(out->capacity_bytes * 2, out->size_bytes + size_bytes + 1));
    char *data = realloc(out->data, capacity);
    if (!data) {
        out->error = -ENOMEM;
        return false;
    }
    out->data = data;
    out->capacity_bytes = capacity;
    return true;
}

void out_bytes_slow(struct out *out, const void *data, size_t size_bytes)
{
    if (out->fd >= 0 && size_bytes >= FILE_BUFFER_BYTES) {
        out_flush(out);
        write_all(out, data, size_bytes);
    } else if (size_bytes && out_make_room(out, size_bytes)) {
        memcpy(out->data + out->size_bytes, data, size_bytes);
        out->size_bytes += size_bytes;
    }
}

const char *out_string(struct out *out)
{
    char *end = out_reserve(out, 0);

    if (!end)
        return "";
    *end = '\0';
    return out->data;
}

void out_repeat(struct out *out, char c, size_t count)
{
    char *at = out_reserve(out, count);

    if (at) {
        memset(at, c, count);
        out_commit(out, at + count);
    }
}

void out_u64(struct out *out, uint64_t value)
{
    char *at = out_reserve(out, DIGITS_MAX);

    if (at)
        out_commit(out, put_u64(at, value));
}

void out_i64(struct out *out, int64_t value)
{
    char *at = out_reserve(out, DIGITS_MAX);

    if (at)
        out_commit(out, put_i64(at, value));
}

void out_hex(struct out *out, uint64_t value)
{
    char *at = out_reserve(out, DIGITS_MAX);

    if (at)
        out_commit(out, put_hex(at, value));
}

void out_u64_padded(struct out *out, uint64_t value, unsigned width, char pad)
{
    char *at = out_reserve(out, DIGITS_MAX + (size_t)width);

    if (at)
        out_commit(out, put_u64_padded(at, value, width, pad));
}

void out_printf(struct out *out, const char *format, ...)
{
    for (size_t room = FIRST_MEMORY_BYTES / 2;;) {
        char *at = out_reserve(out, room);
        va_list args;

        if (!at)
            return;
        va_start(args, format);
        int length = vsnprintf(at, room + 1, format, args);
        va_end(args);
        if (length < 0)
            return;
        if ((size_t)length <= room) {
            out_commit(out, at + length);
            return;
        }
        room = (size_t)length;
    }
}

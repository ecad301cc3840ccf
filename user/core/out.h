/*
 * The project's output buffer: to a descriptor, or growing in memory. The first failure sticks in
 * `error` and later output is dropped, so callers check once, at out_flush() or out_close().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/util.h"

struct out {
    char *data;
    size_t size_bytes, capacity_bytes;
    int fd;    /* -1 in memory */
    int error; /* 0, or a negative errno */
    bool owns_fd;
    const char *name; /* for messages; borrowed */
};

#define OUT_MEMORY ((struct out){.fd = -1, .name = "memory"})

void out_init_fd(struct out *out, int fd, const char *name);
int out_flush(struct out *out);
/* Frees without flushing. */
void out_free(struct out *out);
/* What a memory buffer holds, with a NUL after it. Lasts until the next write. */
const char *out_string(struct out *out);

bool out_make_room(struct out *out, size_t size_bytes);
void out_bytes_slow(struct out *out, const void *data, size_t size_bytes);

/* Room for `size_bytes`, or NULL after a failure. Pass the end of what was used to out_commit(). */
static inline char *out_reserve(struct out *out, size_t size_bytes)
{
    if (out->capacity_bytes - out->size_bytes <= size_bytes && !out_make_room(out, size_bytes))
        return NULL;
    return out->data + out->size_bytes;
}

static inline void out_commit(struct out *out, const char *end)
{
    out->size_bytes = (size_t)(end - out->data);
}

static inline void out_bytes(struct out *out, const void *data, size_t size_bytes)
{
    if (out->capacity_bytes - out->size_bytes <= size_bytes) {
        out_bytes_slow(out, data, size_bytes);
    } else if (size_bytes) {
        memcpy(out->data + out->size_bytes, data, size_bytes);
        out->size_bytes += size_bytes;
    }
}

static inline void out_char(struct out *out, char c)
{
    out_bytes(out, &c, 1);
}

static inline void out_str(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text));
}

void out_repeat(struct out *out, char c, size_t count);
void out_u64(struct out *out, uint64_t value);
void out_i64(struct out *out, int64_t value);
/* Lower case, with no "0x". */
void out_hex(struct out *out, uint64_t value);
/* Right-aligned in at least `width` columns, filled with `pad`. */
void out_u64_padded(struct out *out, uint64_t value, unsigned width, char pad);
void out_printf(struct out *out, const char *format, ...) PRINTF_LIKE(2, 3);

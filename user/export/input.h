/* A profile's file, plain or gzip, as lines of UTF-8 or as bytes. Failures are explained on stderr.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/util.h"

struct export_input;

/* It takes `fd`, and borrows `name`. */
struct export_input *export_input_open(int fd, const char *name);
void export_input_close(struct export_input *input);
const char *export_input_name(const struct export_input *input);

bool export_input_is_binary(const struct export_input *input);
/* The start of the file, for telling its kind. Only before anything has been read. */
const char *export_input_peek(const struct export_input *input, size_t *size_bytes);

/*
 * Returns 1 with a line, 0 at the end, or a negative errno. The line has a NUL in place of its
 * ending and no byte order mark. The caller may change it, and it lasts until the next call.
 */
int export_input_line(struct export_input *input, char **line, size_t *length);
/* Says what is wrong with the last line, and returns -EINVAL. */
int export_input_reject(const struct export_input *input, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* The whole of a binary file. Returns 0 or a negative errno; -E2BIG is left to the caller to
 * explain. */
int export_input_all(struct export_input *input, size_t most_bytes, const void **data,
                     size_t *size_bytes);

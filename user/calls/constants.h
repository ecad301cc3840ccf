/* Names for flags, commands, signals and error numbers. */
#pragma once

#include "calls/specs.h"
#include "core/out.h"

/* `type` is A_FIRST_CONSTANT or later. Bits with no name are written in hexadecimal. */
void write_constant(struct out *out, enum arg_type type, uint64_t value);
void write_signal(struct out *out, uint64_t number);
/* "ENOENT", or NULL. It knows the kernel's own ERESTART codes too. */
const char *errno_name(int error);
const char *errno_description(int error);

static inline bool is_error_result(int64_t result)
{
    return result < 0 && result >= -4095;
}

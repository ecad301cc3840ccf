/* Numbers, durations and sizes as people type and read them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each parser takes the whole string and returns 0, -EINVAL or -ERANGE. */
int parse_u64(const char *text, uint64_t *value);
/* "60", "0.5", "250ms", "5m": ns, us, ms, s (the default), m, h, d or w, in either case. */
int parse_duration(const char *text, uint64_t *duration_ns);
/* "4096", "16K", "8MiB", "1.5g": powers of 1024, in either case. */
int parse_size(const char *text, uint64_t *size_bytes);

/* Room for what the functions below write. They return its length, and add a NUL. */
#define UNITS_TEXT_BYTES 24

/* "870 ns", "12.3 us", "143.0 ms", "10.0 s". */
size_t format_duration(char *text, uint64_t duration_ns);
/* "512 B", "4 KiB", "1.5 MiB". */
size_t format_size(char *text, uint64_t size_bytes);

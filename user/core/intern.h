/*
 * Gives each distinct byte string a small number, counted from 1. The set owns its copies, which
 * stay in place until it is freed, end in an extra NUL and are aligned for uint64_t.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct intern;

struct intern *intern_new(void);
void intern_free(struct intern *set);

/* The string's number, or 0 when memory is short. */
uint32_t intern_bytes(struct intern *set, const void *data, size_t size_bytes);
uint32_t intern_string(struct intern *set, const char *text);
/* The string's number, or 0 if it was never added. */
uint32_t intern_find(const struct intern *set, const void *data, size_t size_bytes);
/* Number 0 gives the empty string. `size_bytes` may be NULL. */
const void *intern_get(const struct intern *set, uint32_t id, size_t *size_bytes);

uint32_t intern_count(const struct intern *set);
size_t intern_memory_bytes(const struct intern *set);

/* Matches machine code against text such as "48 83 ec ..", in which "." is any digit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The length of the pattern if the code starts with it, or 0. */
size_t pattern_match(const uint8_t *code, size_t size_bytes, const char *pattern);
/* The same, for the first that matches of a list that ends in NULL. */
size_t pattern_match_any(const uint8_t *code, size_t size_bytes, const char *const *patterns);
/* Where the first of them is, or `size_bytes`. */
size_t pattern_find(const uint8_t *code, size_t size_bytes, const char *const *patterns);

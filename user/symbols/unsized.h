/* Where a function ends whose symbol has no size, as is usual in hand-written assembly. */
#pragma once

#include "symbols/image.h"

/*
 * The bytes up to the first return or jump that no earlier jump passes; 0 if that is not certain.
 * `code` starts at the symbol, and ends where the next one begins.
 */
uint64_t unsized_function_bytes(const struct image *image, struct bytes code);

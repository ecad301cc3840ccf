#pragma once

#include "symbols/image.h"

/* The raw name of the function to which the PLT stub at `address` leads, or NULL. */
const char *plt_target(const struct image *image, uint64_t address);

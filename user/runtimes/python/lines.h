/* CPython's tables of lines, whose format changed in 3.10 and in 3.11. */
#pragma once

#include "runtimes/heap/language.h"

/* `offset` is in bytes before 3.10, and in instructions from then on. 0 if it has no line. */
uint32_t python_find_line(unsigned minor_version, const struct heap_lines *lines, uint32_t offset);

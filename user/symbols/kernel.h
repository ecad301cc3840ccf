/* The names of the kernel's functions, its modules' and its BPF programs'. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_symbols;

/* Reads a file in the format of /proc/kallsyms. NULL if it cannot, or if addresses are hidden. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* NULL if nothing is known to be there. `module` becomes "[kernel]", "[ext4]" or the like. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                const char **module);
/* Whether the address is in the kernel proper, whose code stays where it is. */
bool kernel_symbols_is_fixed(const struct kernel_symbols *symbols, uint64_t address);

/*
 * Shared libraries that are loaded when a subcommand needs them. The HTTP libraries bring dozens of
 * others, which would slow the start of every capture and count against its memory.
 */
#pragma once

#include <stddef.h>

struct library_symbol {
    const char *name;
    void *pointer_address;
};

/* For a struct of function pointers that are named as the functions are. */
#define LIBRARY_POINTER(function) __typeof__(&(function)) function
#define LIBRARY_SYMBOL(pointers, function)                                                         \
    ((struct library_symbol){#function, &(pointers).function})

/* Loads it for good. Returns 0, or names the `package` to install and returns -ENOENT. */
int library_load(const char *soname, const char *package, const struct library_symbol *symbols,
                 size_t count);

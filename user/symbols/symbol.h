/* What is known of a function, and of a place in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct symbol {
    uint64_t address, size_bytes; /* the size is 0 if the file does not give it */
    const char *name;             /* raw: see demangle.h */
    bool is_indirect;             /* an IFUNC: the code only chooses the real function */
};

/* Anything but 0 ends the walk and becomes its result. */
typedef int symbol_visitor(void *context, const struct symbol *symbol);

struct source_line {
    const char *file; /* NULL if it is not known */
    unsigned line;    /* 0 if it is not known */
};

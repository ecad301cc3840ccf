/* The static probes that a file declares in its notes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object;

/* The strings last as long as the object. */
struct usdt_note {
    const char *provider, *name;
    const char *arguments; /* such as "-4@%edi 8@16(%rbp)" */
    uint64_t address, semaphore;
};

/* Anything but 0 ends the walk and becomes its result. */
typedef int usdt_visitor(void *context, const struct usdt_note *note);

/* A probe that is in several places has a note for each. */
int object_each_usdt(const struct object *object, usdt_visitor *visit, void *context);

struct usdt_argument {
    const char *operand; /* in the assembler's words, with no NUL */
    size_t length;
    unsigned size_bytes; /* 1 to 8 */
    bool is_signed, is_float;
};

/* Takes the first of a note's `arguments` off the text. False if there is none. */
bool usdt_next_argument(const char **text, struct usdt_argument *argument);

/* The parameters and the result of a function: their types, and where they are as it begins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct intern;
struct object;
struct symbol;

#define SIGNATURE_MAX_PARAMETERS 12

enum type_kind {
    TYPE_VOID,
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_BOOL,
    TYPE_CHAR,
    TYPE_POINTER,
    TYPE_CHAR_POINTER,
    TYPE_FLOAT,
    TYPE_OTHER, /* a struct, a vector, or a number wider than a register */
};

enum parameter_place {
    PARAMETER_UNKNOWN,
    PARAMETER_IN_REGISTER, /* a general one, whose DWARF number is `at` */
    PARAMETER_ON_STACK,    /* `at` bytes above the stack pointer */
    PARAMETER_IS_RESULT,   /* in the register for results */
    PARAMETER_CONSTANT,    /* the compiler replaced it by `at` */
};

struct enumerator {
    uint64_t value;
    const char *name;
};

struct parameter {
    const char *name; /* may be NULL */
    enum type_kind kind;
    enum parameter_place place;
    uint32_t size_bytes, enumerator_count;
    int64_t at;
    const struct enumerator *enumerators;
};

struct signature {
    struct parameter parameters[SIGNATURE_MAX_PARAMETERS];
    size_t count;
    bool has_more;
    struct parameter result;
};

/* From DWARF, or false. Names and enumerators are kept in `strings`. */
bool object_signature(struct object *object, const struct symbol *symbol, struct intern *strings,
                      struct signature *signature);
/* Gives places to a signature whose types are known, as this machine's C compilers would. */
void signature_place_as_c(struct signature *signature);

/* What the files of this folder share: one process that runs V8, and what has been learnt of it. */
#pragma once

#include "runtimes/memo.h"
#include "runtimes/peek.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/layout.h"

#define V8_WORD UINT64_C(8)
/* An array has its length in its second word, and then its elements. */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_FUNCTION_PAGES 24
#define V8_BUILTIN "[built-in]"

enum v8_table {
    V8_TYPES,     /* a map -> its objects' type */
    V8_FUNCTIONS, /* a SharedFunctionInfo -> struct v8_function */
    V8_BYTECODES, /* a BytecodeArray -> struct v8_bytecode */
    V8_SITES,     /* a pc, and whether it was interrupted -> struct v8_site */
    V8_SCRIPTS,   /* a script's source -> struct v8_script */
    V8_TABLE_COUNT,
};

struct v8 {
    const struct runtime_host *host;
    const struct runtime_target *target;
    struct v8_layout layout;
    struct object_extent builtins; /* empty until a thread is found in them */
    struct v8_bytecode_sizes bytecode_sizes;
    bool sought_bytecode_sizes;
    uint64_t function_pages[V8_FUNCTION_PAGES]; /* of the heap, the last used first */
    uint64_t searched_ns; /* until when searches of them have used up their allowance */
    struct memo memo;
    bool is_walking;
};

/* A frame. The texts are numbers in the memo. */
struct v8_scope {
    uint32_t name, file, line;
};

/* What V8 knows of a function's source, which all of its closures share. */
struct v8_function {
    uint64_t name_or_scope, script; /* the script is 0 for a built-in */
    uint32_t name, file;
};

/* The bytecode of an interpreted frame. */
struct v8_bytecode {
    uint64_t checked_ns, closure, shared;
    struct v8_function function;
    uint32_t last_offset, last_line;
};

struct v8_script {
    uint64_t id;
    uint32_t line_ends; /* in the memo */
};

enum v8_code_kind {
    V8_STUB,
    V8_REGEXP,
    V8_JAVASCRIPT,
};

/* What is known of one address in generated code. */
struct v8_site {
    uint64_t checked_ns, closure;
    uint64_t header, header_word; /* of the object that holds the instructions */
    uint64_t shared, bytecode;    /* optimised code has the first, and baseline code the second */
    uint32_t scopes;              /* innermost first */
    uint8_t kind;
    bool has_frame;
};

static inline bool v8_is_object(uint64_t value)
{
    return value & 1;
}

static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

/* A field of an object, whose address is tagged, and may be marked as weak. */
static inline uint64_t v8_field(struct peek *peek, uint64_t object, uint64_t offset)
{
    return peek_word(peek, (object & ~UINT64_C(3)) + offset);
}

static inline uint64_t v8_element(struct peek *peek, uint64_t array, uint64_t index)
{
    return v8_field(peek, array, V8_ARRAY_DATA + index * V8_WORD);
}

/* objects.c */

#define V8_NO_TYPE UINT32_MAX

/* A string's characters, where they lie in one piece. */
struct v8_characters {
    uint64_t address, count;
    bool is_utf16;
};

uint32_t v8_type_of_map(struct v8 *v8, uint64_t map);
/* V8_NO_TYPE for what is no object. */
uint32_t v8_type_of(struct v8 *v8, uint64_t value);
struct v8_characters v8_characters_of(struct v8 *v8, struct peek *peek, uint64_t string);
bool v8_function_find(struct v8 *v8, uint64_t shared, struct v8_function *function);
/* Whether that is the bytecode of this SharedFunctionInfo. */
bool v8_function_has_bytecode(struct v8 *v8, uint64_t shared, uint64_t bytecode);
/* A closure's SharedFunctionInfo, or 0. The collector may have put another closure in its place. */
uint64_t v8_shared_of(struct v8 *v8, uint64_t closure);

/* positions.c */

struct v8_position {
    int64_t offset,
        inlining; /* in the script, and in the list of inlined calls; either may be -1 */
};

bool v8_is_bytes(struct v8 *v8, uint64_t value);
struct v8_position v8_position_unpack(uint64_t packed);
/* The last that a table of source positions gives at or before a place in the code. */
struct v8_position v8_position_at(struct v8 *v8, struct peek *peek, uint64_t table,
                                  uint64_t code_offset);
/* These give 0 if the line is not known, or not wanted. */
uint32_t v8_line_at(struct v8 *v8, uint64_t script, int64_t offset);
uint32_t v8_bytecode_line(struct v8 *v8, uint64_t script, uint64_t bytecode, uint64_t offset);
uint32_t v8_baseline_line(struct v8 *v8, uint64_t script, uint64_t bytecode, uint64_t table,
                          uint64_t code_offset);

/* maglev.c */

/* The addresses of some code's parts. */
struct v8_maglev {
    uint64_t header, start, exits, end;
};

struct v8_position v8_maglev_call(struct v8 *v8, const struct v8_maglev *code, uint64_t return_pc);
/* Of the checks that a thread passes before and after `pc`. */
void v8_maglev_neighbours(struct v8 *v8, const struct v8_maglev *code, uint64_t pc,
                          struct v8_position *before, struct v8_position *after);

/* sites.c */

/* The slots of a frame that say what it runs. */
struct v8_slots {
    uint64_t context, closure, bytecode, offset, vector;
};

/* `pc` is the next instruction if the code was interrupted, and otherwise lies within a call. */
bool v8_site_find(struct v8 *v8, uint64_t pc, bool was_interrupted, const struct v8_slots *slots,
                  struct v8_site *site);

/* bytecode.c */

/* For an interpreted or baseline frame. NULL if it is neither. Lasts until the next call. */
struct v8_bytecode *v8_bytecode_find(struct v8 *v8, const struct v8_slots *slots);

/* frames.c */

/* The walk is in built-in or generated code. False if it cannot go on. */
bool v8_step(struct v8 *v8, struct unwind_walk *walk, struct runtime_stack *stack);
/* Whether the code is one of V8's built-ins. */
bool v8_is_builtin(struct v8 *v8, const struct code *code);

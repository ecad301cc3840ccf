/* The types, strings and functions on V8's heap. */
#include <errno.h>

#include "runtimes/v8/v8.h"

#define STRING_LENGTH 12
#define STRING_FIRST 16  /* its characters, or the string that it stands on */
#define STRING_SECOND 24 /* another string, an offset, or where external characters are */
#define MAX_STRING_PIECES 64
#define SHARED_DATA 8
#define DEBUG_SCRIPT 24
/* From this many, a scope keeps the names of its variables in a table of their own. */
#define MAX_INLINE_NAMES 75
#define SCOPE_NAME_WORDS 5

/* The bits of a string's type. */
enum {
    SEQUENTIAL,
    CONCATENATED,
    EXTERNAL,
    SLICED,
    FORWARDED = 5,
    SHAPE_MASK = 7,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16,
};

uint32_t v8_type_of_map(struct v8 *v8, uint64_t map)
{
    struct peek peek = {.memory = &v8->target->memory};

    if (map % V8_WORD != 1)
        return V8_NO_TYPE;

    const uint32_t *known = memo_find(&v8->memo, V8_TYPES, map);
    if (known)
        return *known;

    /* A map's map is its own. */
    uint64_t meta = v8_field(&peek, map, 0);
    uint32_t type = (uint32_t)peek_number(&peek, map - 1 + v8->layout.map_type, sizeof(uint16_t));
    if (!peek_expect(&peek, v8_is_object(meta) && v8_field(&peek, meta, 0) == meta))
        return V8_NO_TYPE;
    /* The maps of the program's own objects come and go. */
    if (type < v8->layout.function_type / 4 || type == v8->layout.function_type)
        memo_put(&v8->memo, V8_TYPES, map, &type, sizeof(type));
    return type;
}

uint32_t v8_type_of(struct v8 *v8, uint64_t value)
{
    struct peek peek = {.memory = &v8->target->memory};
    uint64_t map = v8_is_object(value) ? v8_field(&peek, value, 0) : 0;

    /* What the collector has copied is left as it was, but for the copy's address in this word. */
    if (map && map % V8_WORD == 0)
        map = v8_field(&peek, map, 0);
    return v8_type_of_map(v8, map);
}

static bool is_string(struct v8 *v8, uint64_t value)
{
    return v8_type_of(v8, value) < v8->layout.first_non_string_type;
}

static uint64_t length_of(struct peek *peek, uint64_t string)
{
    return peek_number(peek, string - 1 + STRING_LENGTH, sizeof(uint32_t));
}

struct v8_characters v8_characters_of(struct v8 *v8, struct peek *peek, uint64_t string)
{
    uint64_t count = length_of(peek, string), skipped = 0;

    for (int i = 0; i < MAX_STRING_PIECES && peek_expect(peek, is_string(v8, string)); i++) {
        uint32_t type = v8_type_of(v8, string), shape = type & SHAPE_MASK;
        bool is_utf16 = !(type & IS_ONE_BYTE);

        if (shape == SEQUENTIAL || shape == EXTERNAL) {
            uint64_t address = shape == EXTERNAL ? v8_field(peek, string, STRING_SECOND)
                                                 : string - 1 + STRING_FIRST;

            if (!peek_expect(peek,
                             !(type & IS_UNCACHED) && skipped + count <= length_of(peek, string)))
                break;
            return (struct v8_characters){address + (skipped << is_utf16), count, is_utf16};
        }
        if (shape == SLICED)
            skipped += (uint32_t)v8_integer(v8_field(peek, string, STRING_SECOND));
        string = v8_field(peek, string, STRING_FIRST);
    }
    peek_expect(peek, false);
    return (struct v8_characters){0};
}

static uint32_t keep_string(struct v8 *v8, struct peek *peek, uint64_t string)
{
    uint64_t waiting[MAX_STRING_PIECES + 1] = {string};
    struct out text = OUT_MEMORY;
    size_t count = 1;

    for (int i = 0; count && i < MAX_STRING_PIECES && text.size_bytes < PEEK_TEXT_CHARACTERS; i++) {
        string = waiting[--count];
        if (is_string(v8, string) && (v8_type_of(v8, string) & SHAPE_MASK) == CONCATENATED) {
            waiting[count++] = v8_field(peek, string, STRING_SECOND);
            waiting[count++] = v8_field(peek, string, STRING_FIRST);
            continue;
        }

        struct v8_characters piece = v8_characters_of(v8, peek, string);
        peek_characters(peek, piece.address, piece.count, piece.is_utf16, &text);
    }

    uint32_t number = text.size_bytes ? intern_string(v8->memo.kept, out_string(&text)) : 0;
    out_free(&text);
    return number;
}

/*
 * After a scope's variables come the function's name and the one that the parser inferred, among
 * integers that depend on flags that V8 does not describe. Any other object ends them.
 */
static uint32_t name_in_scope(struct v8 *v8, struct peek *peek, uint64_t scope)
{
    const struct v8_layout *layout = &v8->layout;
    uint64_t locals =
        (uint32_t)v8_integer(v8_field(peek, scope, (1 + layout->scope_local_count) * V8_WORD));
    uint64_t first = 1 + layout->scope_first_local + locals;
    uint32_t name = 0;

    first += locals < MAX_INLINE_NAMES ? locals : 1;
    for (uint64_t at = first; at < first + SCOPE_NAME_WORDS && !name; at++) {
        uint64_t value = v8_field(peek, scope, at * V8_WORD);

        if (v8_is_object(value) && !is_string(v8, value))
            break;
        if (v8_is_object(value))
            name = keep_string(v8, peek, value);
    }
    return name;
}

static void read_names(struct v8 *v8, struct peek *peek, struct v8_function *function)
{
    uint64_t name = function->name_or_scope;
    uint64_t file = function->script ? v8_field(peek, function->script, v8->layout.script_name) : 0;

    if (v8_type_of(v8, name) == v8->layout.scope_type)
        function->name = name_in_scope(v8, peek, name);
    else if (v8_is_object(name))
        function->name = keep_string(v8, peek, name);
    if (!function->name)
        function->name =
            intern_string(v8->memo.kept, function->script ? "<anonymous>" : V8_BUILTIN);
    if (is_string(v8, file))
        function->file = keep_string(v8, peek, file);
    if (function->script && !function->file)
        function->file = intern_string(v8->memo.kept, "<eval>");
}

bool v8_function_find(struct v8 *v8, uint64_t shared, struct v8_function *function)
{
    const struct v8_layout *layout = &v8->layout;
    const struct v8_function *known = memo_find(&v8->memo, V8_FUNCTIONS, shared | 2);
    struct peek peek = {.memory = &v8->target->memory};

    *function = (struct v8_function){.name_or_scope = v8_field(&peek, shared, layout->shared_name),
                                     .script = v8_field(&peek, shared, layout->shared_script)};
    if (known && (peek.error == -ESRCH || (known->name_or_scope == function->name_or_scope &&
                                           known->script == function->script))) {
        *function = *known;
        return true;
    }
    if (v8_type_of(v8, shared) != layout->shared_type)
        return false;

    uint32_t type = v8_type_of(v8, function->script);
    if (type == layout->debug_type)
        function->script = v8_field(&peek, function->script, DEBUG_SCRIPT);
    else if (peek_expect(&peek, type != V8_NO_TYPE) && type != layout->script_type)
        function->script = 0;
    read_names(v8, &peek, function);
    return !peek.error &&
           memo_put(&v8->memo, V8_FUNCTIONS, shared | 2, function, sizeof(*function));
}

bool v8_function_has_bytecode(struct v8 *v8, uint64_t shared, uint64_t bytecode)
{
    struct peek peek = {.memory = &v8->target->memory};
    uint64_t data = shared ? v8_field(&peek, shared, SHARED_DATA) : 0;

    if (data != bytecode && v8_type_of(v8, data) == v8->layout.code_type)
        data = v8_field(&peek, data, v8->layout.code_deopt);
    /* With --interpreted-frames-native-stack it is one step further. */
    if (data != bytecode && v8_is_object(data))
        data = v8_field(&peek, data, V8_WORD);
    return v8_is_object(data) && data == bytecode;
}

uint64_t v8_shared_of(struct v8 *v8, uint64_t closure)
{
    struct peek peek = {.memory = &v8->target->memory};
    uint64_t shared =
        v8_is_object(closure) ? v8_field(&peek, closure, v8->layout.function_shared) : 0;

    return v8_is_object(shared) ? shared : 0;
}

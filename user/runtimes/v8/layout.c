#include "runtimes/v8/layout.h"

#include <stdio.h>
#include <string.h>

#include "core/util.h"

#define OLDEST_MAJOR 10
#define NEWEST_MAJOR 14
/* No other code without unwind rules comes near this size. */
#define LEAST_BUILTINS_BYTES (512 * KIB)
#define MOST_BUILTINS_BYTES (16 * MIB)
#define PROBE_BYTES UINT64_C(256)
#define MAX_BYTECODES ((size_t)256)

static bool read_constant(struct object *object, const char *names, uint32_t *value)
{
    char name[128];

    for (size_t length; (length = strcspn(names, " ")); names += length + !!names[length]) {
        snprintf(name, sizeof(name), "v8dbg_%.*s", (int)length, names);
        if (object_read_export(object, name, value, sizeof(*value)))
            return true;
    }
    return false;
}

bool v8_is_in(struct object *object)
{
    return object_find_export(object, "_ZN2v82V810GetVersionEv");
}

const char *v8_layout_read(struct v8_layout *layout, struct object *object)
{
    bool is_whole = object_read_export(object, "_ZN2v88internal7Version6major_E", &layout->major,
                                       sizeof(layout->major));

#define NEED(member, names) is_whole &= read_constant(object, names, &layout->member);
#define OTHER(member, names, usual)                                                                \
    layout->member = usual;                                                                        \
    read_constant(object, names, &layout->member);
    V8_CONSTANTS(NEED, OTHER)

    /* V8 12 put the pointers to its trusted objects first. */
    layout->code_deopt = layout->major < 12 ? 16 : 8;
    layout->code_positions = layout->code_deopt + 8;
    layout->bytecode_positions = layout->major < 12 ? 32 : 24;
    /* Kinds of code begin with handlers, those for tests, and built-ins. */
    layout->regexp_kind = layout->major < 14 ? 3 : 4;

    if (object_machine(object) != EM_X86_64)
        return "it is not for x86-64";
    if (layout->major && (layout->major < OLDEST_MAJOR || layout->major > NEWEST_MAJOR))
        return layout->major < OLDEST_MAJOR ? "its V8 is too old" : "its V8 is too new";
    if (!is_whole)
        return "it does not export V8's constants for debuggers";
    return layout->tagged_bytes == sizeof(uint64_t) ? NULL : "its V8 compresses pointers";
}

static bool lacks_rules(struct object *object, uint64_t address)
{
    struct object_extent function;

    return object_code(object, address, 1) && !object_function_extent(object, address, &function);
}

static uint64_t run_bytes(struct object *object, uint64_t address, int64_t direction)
{
    uint64_t size_bytes = 0;

    for (uint64_t stride = PROBE_BYTES; stride; stride /= 2)
        while (size_bytes < MOST_BUILTINS_BYTES &&
               lacks_rules(object, address + (size_bytes + stride) * (uint64_t)direction))
            size_bytes += stride;
    return size_bytes;
}

bool v8_find_builtins(struct object *object, uint64_t address, struct object_extent *builtins)
{
    if (!lacks_rules(object, address))
        return false;

    struct object_extent run = {address - run_bytes(object, address, -1),
                                address + run_bytes(object, address, 1) + 1};
    if (run.end - run.start < LEAST_BUILTINS_BYTES)
        return false;
    *builtins = run;
    return true;
}

/* Newer builds do not export the table. Each row starts with the prefixes and the breakpoints. */
struct v8_bytecode_sizes v8_find_bytecode_sizes(struct object *object)
{
    static const uint8_t narrow[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
    static const uint8_t wide[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++) {
        bool is_constant = header.p_type == PT_LOAD && !(header.p_flags & PF_W);
        const uint8_t *data =
            is_constant ? object_data(object, header.p_vaddr, header.p_filesz) : NULL;
        const uint8_t *first =
            data && header.p_filesz > 3 * MAX_BYTECODES
                ? memmem(data, header.p_filesz - 3 * MAX_BYTECODES, narrow, sizeof(narrow))
                : NULL;
        const uint8_t *second = first ? memmem(first, MAX_BYTECODES, wide, sizeof(wide)) : NULL;

        if (second)
            return (struct v8_bytecode_sizes){first, (size_t)(second - first)};
    }
    return (struct v8_bytecode_sizes){0};
}

/* What a HotSpot JVM says of its own structures, in the tables that it exports for debuggers. */
#pragma once

#include "runtimes/peek.h"
#include "symbols/object.h"

/* An offset, or a static field's address. A JVM that lacks the field gives a size of 0. */
struct hotspot_field {
    uint64_t at;
    uint32_t size_bytes;
};

struct vmstructs;

bool vmstructs_are_in(struct object *object);
/* NULL if they cannot be read. */
struct vmstructs *vmstructs_read(struct peek *peek, struct object *object, uint64_t bias);
void vmstructs_free(struct vmstructs *structs);

/*
 * `names` is "Type::field", a type for its size, or a constant for its value. Others may follow
 * after a space, for what has moved between versions.
 */
struct hotspot_field vmstructs_find(const struct vmstructs *structs, const char *names);
/* For listing them: the name of entry `number`, counted from 1, or NULL after the last. */
const char *vmstructs_name(const struct vmstructs *structs, uint32_t number);
/* The command line would not do: flags also come from the environment, files and JNI. */
bool vmstructs_flag_is_set(const struct vmstructs *structs, struct peek *peek, const char *wanted);

/* A field of 4 bytes is signed. `base` is 0 for a static one. */
static inline uint64_t hotspot_get(struct peek *peek, uint64_t base, struct hotspot_field field)
{
    uint64_t value = field.size_bytes ? peek_number(peek, base + field.at, field.size_bytes) : 0;

    return field.size_bytes == sizeof(int32_t) ? (uint64_t)(int64_t)(int32_t)value : value;
}

/* Versions differ in which places they keep as addresses, and which as offsets from `origin`. */
static inline uint64_t hotspot_address(struct peek *peek, uint64_t blob, struct hotspot_field field,
                                       uint64_t origin)
{
    return hotspot_get(peek, blob, field) + (field.size_bytes < sizeof(uint64_t) ? origin : 0);
}

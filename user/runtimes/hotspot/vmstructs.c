#include "runtimes/hotspot/vmstructs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"

#define MAX_ROWS 8192
#define NAME_BYTES 96

struct vmstructs {
    struct intern *names;
    struct hotspot_field *fields; /* by the name's number */
    size_t capacity;
};

/* One of the exported arrays. */
struct vmstructs_table {
    struct peek *peek;
    struct object *object;
    uint64_t bias;
    const char *name;
};

static uint64_t exported(const struct vmstructs_table *table, const char *suffix)
{
    char name[NAME_BYTES];

    snprintf(name, sizeof(name), "gHotSpotVM%s%s", table->name, suffix);

    uint64_t address = object_find_export(table->object, name);
    return peek_word(table->peek, address ? address + table->bias : 0);
}

/* Empty for a null pointer, as in the row that ends a table. */
static const char *text_at(struct peek *peek, uint64_t pointer_address, char text[NAME_BYTES])
{
    uint64_t address = peek_word(peek, pointer_address);

    text[0] = '\0';
    return address ? peek_string(peek, address, text, NAME_BYTES) : text;
}

static void add(struct vmstructs *structs, struct peek *peek, const char *name, uint64_t at,
                uint64_t size_bytes)
{
    uint32_t number = intern_string(structs->names, name);

    if (!number || ARRAY_RESERVE(structs->fields, structs->capacity, number + 1) ||
        !structs->fields)
        peek->error = -ENOMEM;
    else
        structs->fields[number] = (struct hotspot_field){at, (uint32_t)size_bytes};
}

static struct hotspot_field find_one(const struct vmstructs *structs, const char *name,
                                     size_t length)
{
    uint32_t number = intern_find(structs->names, name, length);

    return number && number < structs->capacity && structs->fields ? structs->fields[number]
                                                                   : (struct hotspot_field){0};
}

static void read_values(struct vmstructs *structs, const struct vmstructs_table *table,
                        const char *name_column, const char *value_column)
{
    uint64_t row = exported(table, "s"), stride = exported(table, "EntryArrayStride");
    uint64_t name_at = exported(table, name_column), value_at = exported(table, value_column);
    char name[NAME_BYTES];

    for (int i = 0; i < MAX_ROWS && *text_at(table->peek, row + name_at, name); i++, row += stride)
        add(structs, table->peek, name,
            hotspot_get(table->peek, row, (struct hotspot_field){value_at, sizeof(int32_t)}), 1);
}

static void read_fields(struct vmstructs *structs, const struct vmstructs_table *table)
{
    uint64_t row = exported(table, "s"), stride = exported(table, "EntryArrayStride");
    uint64_t owner_at = exported(table, "EntryTypeNameOffset");
    uint64_t name_at = exported(table, "EntryFieldNameOffset");
    uint64_t type_at = exported(table, "EntryTypeStringOffset");
    uint64_t is_static_at = exported(table, "EntryIsStaticOffset");
    uint64_t offset_at = exported(table, "EntryOffsetOffset");
    uint64_t address_at = exported(table, "EntryAddressOffset");
    char owner[NAME_BYTES], text[NAME_BYTES], name[2 * NAME_BYTES + 2];
    struct peek *peek = table->peek;

    for (int i = 0; i < MAX_ROWS && *text_at(peek, row + owner_at, owner); i++, row += stride) {
        snprintf(name, sizeof(name), "%s::%s", owner, text_at(peek, row + name_at, text));
        text_at(peek, row + type_at, text);

        uint64_t size_bytes = find_one(structs, text, strlen(text)).at;
        bool is_static = peek_number(peek, row + is_static_at, sizeof(int32_t));
        add(structs, peek, name, peek_word(peek, row + (is_static ? address_at : offset_at)),
            size_bytes ? min_u64(size_bytes, sizeof(uint64_t)) : sizeof(uint64_t));
    }
}

bool vmstructs_are_in(struct object *object)
{
    return object_find_export(object, "gHotSpotVMStructs");
}

struct vmstructs *vmstructs_read(struct peek *peek, struct object *object, uint64_t bias)
{
    struct vmstructs *structs = calloc(1, sizeof(*structs));

    if (!structs || !(structs->names = intern_new())) {
        free(structs);
        return NULL;
    }
    read_values(structs, &(struct vmstructs_table){peek, object, bias, "Type"},
                "EntryTypeNameOffset", "EntrySizeOffset");
    read_values(structs, &(struct vmstructs_table){peek, object, bias, "IntConstant"},
                "EntryNameOffset", "EntryValueOffset");
    read_fields(structs, &(struct vmstructs_table){peek, object, bias, "Struct"});
    if (!peek->error)
        return structs;
    vmstructs_free(structs);
    return NULL;
}

void vmstructs_free(struct vmstructs *structs)
{
    if (!structs)
        return;
    intern_free(structs->names);
    free(structs->fields);
    free(structs);
}

struct hotspot_field vmstructs_find(const struct vmstructs *structs, const char *names)
{
    for (;;) {
        size_t length = strcspn(names, " ");
        struct hotspot_field field = find_one(structs, names, length);

        if (field.size_bytes || !names[length])
            return field;
        names += length + 1;
    }
}

const char *vmstructs_name(const struct vmstructs *structs, uint32_t number)
{
    return number <= intern_count(structs->names) ? intern_get(structs->names, number, NULL) : NULL;
}

bool vmstructs_flag_is_set(const struct vmstructs *structs, struct peek *peek, const char *wanted)
{
    uint64_t flag = hotspot_get(peek, 0, vmstructs_find(structs, "JVMFlag::flags Flag::flags"));
    uint64_t count =
        hotspot_get(peek, 0, vmstructs_find(structs, "JVMFlag::numFlags Flag::numFlags"));
    uint64_t stride = vmstructs_find(structs, "JVMFlag Flag").at;
    uint64_t name_at = vmstructs_find(structs, "JVMFlag::_name Flag::_name").at;
    uint64_t value_at = vmstructs_find(structs, "JVMFlag::_addr Flag::_addr").at;
    char name[NAME_BYTES];

    for (uint64_t i = 0; i < min_u64(count, MAX_ROWS); i++, flag += stride)
        if (!strcmp(text_at(peek, flag + name_at, name), wanted))
            return peek_number(peek, peek_word(peek, flag + value_at), 1);
    return false;
}

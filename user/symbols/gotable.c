#include "symbols/gotable.h"

#define MAGIC_1_2 0xfffffffbU
#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define WORD_BYTES UINT64_C(8)
/* Where the address of Go's code is kept: in the table's header, or from Go 1.26 in the module. */
#define HEADER_TEXT_OFFSET 24
#define MODULE_TEXT_OFFSET 176

/* Little-endian. What lies outside the bytes reads as 0. */
static uint64_t number_at(struct bytes bytes, uint64_t offset, size_t size_bytes)
{
    uint64_t value = 0;

    if (offset < bytes.size_bytes && size_bytes <= bytes.size_bytes - offset)
        memcpy(&value, bytes.data + offset, size_bytes);
    return value;
}

static struct bytes from(struct bytes bytes, uint64_t offset)
{
    if (offset >= bytes.size_bytes)
        return (struct bytes){0};
    return (struct bytes){bytes.data + offset, bytes.size_bytes - offset};
}

static uint64_t header_word(struct bytes bytes, unsigned index)
{
    return number_at(bytes, WORD_BYTES * (1 + index), WORD_BYTES);
}

bool gotable_parse(struct gotable *table, struct bytes bytes)
{
    uint64_t magic = number_at(bytes, 0, 6), count = header_word(bytes, 0);
    bool is_relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;
    struct gotable found = {.instruction_bytes = (unsigned)number_at(bytes, 6, 1),
                            .field_bytes = is_relative ? 4 : WORD_BYTES};

    *table = (struct gotable){0};
    if (number_at(bytes, 7, 1) != WORD_BYTES || !found.instruction_bytes)
        return false;
    if (magic == MAGIC_1_2) {
        found.records = found.names = found.programs = bytes;
        found.functions = from(bytes, 2 * WORD_BYTES);
    } else if (magic == MAGIC_1_16 || is_relative) {
        unsigned first_offset = is_relative ? 3 : 2;

        found.names = from(bytes, header_word(bytes, first_offset));
        found.programs = from(bytes, header_word(bytes, first_offset + 3));
        found.records = found.functions = from(bytes, header_word(bytes, first_offset + 4));
    }
    if (!count || count > found.functions.size_bytes / found.field_bytes / 2)
        return false;
    found.count = count;
    *table = found;
    return true;
}

/* A section, or the rest of one. */
struct loaded {
    struct bytes bytes;
    uint64_t address;
};

static struct loaded load(const struct image *image, const char *section)
{
    GElf_Shdr header = {0};
    struct bytes bytes = image_section(image, section, &header);

    return (struct loaded){bytes, header.sh_addr};
}

/* Some linkers leave a pointer at 0, and put its value in the relocation alone. */
static uint64_t pointer_at(const struct image *image, struct loaded data, uint64_t offset)
{
    struct bytes relocations = image_section(image, ".rela.dyn", NULL);
    uint64_t value = number_at(data.bytes, offset, WORD_BYTES);

    if (value || !data.bytes.data)
        return value;
    for (size_t at = 0; at < relocations.size_bytes; at += sizeof(Elf64_Rela))
        if (number_at(relocations, at, WORD_BYTES) == data.address + offset)
            return number_at(relocations, at + offsetof(Elf64_Rela, r_addend), WORD_BYTES);
    return 0;
}

static bool parse_any(struct gotable *table, const struct image *image, struct loaded *place)
{
    static const char *const own_sections[] = {".gopclntab", ".data.rel.ro.gopclntab"};

    for (size_t i = 0; i < sizeof(own_sections) / sizeof(*own_sections); i++) {
        *place = load(image, own_sections[i]);
        if (gotable_parse(table, place->bytes))
            return true;
    }
    if (!image_section(image, ".go.buildinfo", NULL).data)
        return false;

    /* An external linker merges the table into other data. */
    for (*place = load(image, ".data.rel.ro"); place->bytes.data; place->address += WORD_BYTES) {
        if (number_at(place->bytes, 1, 5) == 0xffffff && gotable_parse(table, place->bytes))
            return true;
        place->bytes = from(place->bytes, WORD_BYTES);
    }
    return false;
}

bool gotable_find_in(struct gotable *table, const struct image *image)
{
    struct loaded place;

    if (!parse_any(table, image, &place))
        return false;
    if (table->field_bytes == WORD_BYTES)
        return true;
    /* The start of .text will not do: C code may come first, and every name would be wrong. */
    table->text_address = pointer_at(image, place, HEADER_TEXT_OFFSET);
    if (!table->text_address)
        table->text_address = pointer_at(image, load(image, ".go.module"), MODULE_TEXT_OFFSET);
    if (!table->text_address)
        *table = (struct gotable){0};
    return table->count;
}

static uint64_t field_of(const struct gotable *table, size_t index, unsigned field)
{
    return number_at(table->functions, (index * 2 + field) * table->field_bytes,
                     table->field_bytes);
}

static uint64_t address_of(const struct gotable *table, size_t index)
{
    return table->text_address + field_of(table, index, 0);
}

bool gotable_function(const struct gotable *table, size_t index, struct go_function *function)
{
    /* After its entry point, a record has 32 bits each for name, arguments, defer and frame. */
    struct bytes record = from(from(table->records, field_of(table, index, 1)), table->field_bytes);
    uint64_t end = address_of(table, index + 1);

    function->address = address_of(table, index);
    function->size_bytes = end - function->address;
    function->name = bytes_string(table->names, number_at(record, 0, 4));
    function->frame_program = (uint32_t)number_at(record, 12, 4);
    return record.data && end > function->address && function->name && function->name[0];
}

bool gotable_lookup(const struct gotable *table, uint64_t address, struct go_function *function)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (address_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && gotable_function(table, low - 1, function) &&
           address - function->address < function->size_bytes;
}

static uint32_t take_varint(struct bytes *bytes)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32 && bytes->size_bytes; shift += 7) {
        uint8_t byte = bytes->data[0];

        *bytes = from(*bytes, 1);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/* The program is pairs of a zigzag change of the value, and how many instructions it holds for. */
int64_t gotable_frame_bytes(const struct gotable *table, const struct go_function *function,
                            uint64_t address)
{
    struct bytes program = from(table->programs, function->frame_program);
    uint64_t end = function->address;
    int64_t value = -1;

    while (function->frame_program && program.size_bytes) {
        uint32_t change = take_varint(&program), instructions = take_varint(&program);

        if (!instructions || (!change && end != function->address))
            break;
        value += change & 1 ? -(int64_t)(change >> 1) - 1 : (int64_t)(change >> 1);
        end += (uint64_t)instructions * table->instruction_bytes;
        if (address < end)
            return value < 0 ? -1 : value;
    }
    return -1;
}

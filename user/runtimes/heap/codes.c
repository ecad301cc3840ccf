#include "runtimes/heap/codes.h"

#include <stdlib.h>

#include "core/intern.h"
#include "core/table.h"
#include "core/utf8.h"

#define GENERATION_CODES 24000
#define GENERATION_BYTES (3 * MIB)
#define MAX_TABLE_BYTES (256 * KIB)

struct code_generation {
    struct table *codes;
    struct intern *texts;
};

struct heap_codes {
    const struct heap_language *language;
    struct code_generation newer, older;
    struct out texts[HEAP_TABLE], name;
};

static void end_generation(struct code_generation *generation)
{
    table_free(generation->codes);
    intern_free(generation->texts);
}

static bool begin_generation(struct heap_codes *codes)
{
    struct code_generation fresh = {table_new(sizeof(uint64_t), sizeof(struct known_code)),
                                    intern_new()};

    if (!fresh.codes || !fresh.texts) {
        end_generation(&fresh);
        return false;
    }
    end_generation(&codes->older);
    codes->older = codes->newer;
    codes->newer = fresh;
    return true;
}

struct heap_codes *heap_codes_new(const struct heap_language *language)
{
    struct heap_codes *codes = malloc(sizeof(*codes));

    if (codes)
        *codes = (struct heap_codes){.language = language,
                                     .texts = {OUT_MEMORY, OUT_MEMORY, OUT_MEMORY},
                                     .name = OUT_MEMORY};
    if (codes && begin_generation(codes))
        return codes;
    free(codes);
    return NULL;
}

void heap_codes_free(struct heap_codes *codes)
{
    if (!codes)
        return;
    end_generation(&codes->newer);
    end_generation(&codes->older);
    for (size_t i = 0; i < ARRAY_LEN(codes->texts); i++)
        out_free(&codes->texts[i]);
    out_free(&codes->name);
    free(codes);
}

bool heap_codes_make_room(struct heap_codes *codes)
{
    return (table_count(codes->newer.codes) >= GENERATION_CODES ||
            intern_memory_bytes(codes->newer.texts) >= GENERATION_BYTES) &&
           begin_generation(codes);
}

static const void *keep(struct heap_codes *codes, const void *data, size_t size_bytes)
{
    uint32_t id = intern_bytes(codes->newer.texts, data, size_bytes);

    return id ? intern_get(codes->newer.texts, id, NULL) : NULL;
}

/* As a C string in UTF-8. A name that was cut ends in dots; of a path, only the end is shown. */
static const char *decode(struct heap_codes *codes, const struct heap_code *code,
                          enum heap_text_role role, const char *bytes, size_t most_bytes)
{
    const struct heap_text *text = &code->texts[role];
    size_t size_bytes = min_u64(text->size_bytes, most_bytes);
    size_t unit_bytes = min_u64(text->unit_bytes, sizeof(uint32_t));
    struct out *out = &codes->texts[role];

    out->size_bytes = 0;
    if (!unit_bytes)
        out_bytes(out, bytes, size_bytes);
    for (size_t at = 0; unit_bytes && at + unit_bytes <= size_bytes; at += unit_bytes) {
        uint32_t point = 0;
        char encoded[UTF8_MAX_BYTES];

        memcpy(&point, bytes + at, unit_bytes);
        out_bytes(out, encoded, utf8_encode(encoded, point));
    }
    if (text->size_bytes > most_bytes && role != HEAP_FILE)
        out_str(out, "...");
    return out_string(out);
}

static bool keep_names(struct heap_codes *codes, const struct heap_code_record *record,
                       struct known_code *known)
{
    const struct heap_code *code = &record->code;
    struct heap_function function = {
        .kind = code->kind,
        .scope = decode(codes, code, HEAP_SCOPE, record->scope, sizeof(record->scope)),
        .name = decode(codes, code, HEAP_NAME, record->name, sizeof(record->name)),
        .file = decode(codes, code, HEAP_FILE, record->file, sizeof(record->file))};

    codes->name.size_bytes = 0;
    codes->language->put_name(&function, &codes->name);
    if (!codes->name.size_bytes)
        return !codes->name.error;
    known->function = keep(codes, codes->name.data, codes->name.size_bytes);
    known->file = *function.file ? keep(codes, function.file, strlen(function.file)) : NULL;
    return known->function;
}

static void keep_lines(struct heap_codes *codes, struct known_code *code, const void *table)
{
    size_t size_bytes = code->source.texts[HEAP_TABLE].size_bytes;

    code->lines.table = keep(codes, table, size_bytes);
    code->lines.size_bytes = code->lines.table ? size_bytes : 0;
}

struct known_code *heap_codes_add(struct heap_codes *codes, const struct heap_code_record *record)
{
    size_t table_bytes = record->code.texts[HEAP_TABLE].size_bytes;
    struct known_code code = {.lines.first_line = record->code.first_line,
                              .lacks_names = record->has_failed,
                              .lacks_lines = table_bytes > sizeof(record->table),
                              .source = record->code};

    if (!code.lacks_names && !keep_names(codes, record, &code))
        return NULL;
    if (!code.lacks_names && !code.lacks_lines && table_bytes)
        keep_lines(codes, &code, record->table);

    struct known_code *known = table_insert(codes->newer.codes, &record->identity);
    if (known)
        *known = code;
    return known;
}

struct known_code *heap_codes_find(const struct heap_codes *codes, uint64_t identity)
{
    struct known_code *code = table_find(codes->newer.codes, &identity);

    return code || !codes->older.codes ? code : table_find(codes->older.codes, &identity);
}

void heap_codes_read_lines(struct heap_codes *codes, struct known_code *code,
                           const struct process_memory *memory)
{
    const struct heap_text *text = &code->source.texts[HEAP_TABLE];
    void *table = text->size_bytes <= MAX_TABLE_BYTES ? malloc(text->size_bytes) : NULL;

    code->lacks_lines = false;
    if (table && !process_memory_read(memory, text->address, table, text->size_bytes))
        keep_lines(codes, code, table);
    free(table);
}

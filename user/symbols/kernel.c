#include "symbols/kernel.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/out.h"

/* The file gives no sizes. Outside the kernel proper, the last symbol of a module gets this one. */
#define LAST_SYMBOL_BYTES 4096
#define ANY_SYMBOL_MOST_BYTES (64 * KIB)
#define READ_BYTES (64 * KIB)

struct entry {
    uint64_t address;
    uint32_t name, module; /* offsets in `text` */
};

struct kernel_symbols {
    struct entry *entries;
    size_t count, capacity;
    struct out text;
    uint32_t last_module;
    uint64_t text_start, text_end;
};

static uint32_t keep(struct kernel_symbols *symbols, const char *text)
{
    uint32_t offset = (uint32_t)symbols->text.size_bytes;

    out_bytes(&symbols->text, text, strlen(text) + 1);
    return offset;
}

/* "ffffffffc0001000 t name\t[module]" */
static void add_line(struct kernel_symbols *symbols, char *line)
{
    char *at;
    uint64_t address = strtoull(line, &at, 16);

    if (!address || at[0] != ' ' || !at[1] || !strchr("tTwW", at[1]) || at[2] != ' ')
        return;

    char *rest = at + 3;
    const char *name = strsep(&rest, "\t\n"), *module = rest ? strsep(&rest, "\n") : "";
    if (!strcmp(name, "_stext"))
        symbols->text_start = address;
    if (!strcmp(name, "_etext"))
        symbols->text_end = address;
    /* Padding before each function, and arm64's markers for code and data. */
    if (!strncmp(name, "__pfx_", 6) || name[0] == '$' || symbols->text.error ||
        ARRAY_RESERVE(symbols->entries, symbols->capacity, symbols->count + 1))
        return;
    if (module[0] && strcmp(module, symbols->text.data + symbols->last_module) != 0)
        symbols->last_module = keep(symbols, module);
    symbols->entries[symbols->count++] =
        (struct entry){address, keep(symbols, name), module[0] ? symbols->last_module : 0};
}

/* Of the names at one address the file's first is the best, so it sorts last. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : compare_u64(b->name, a->name);
}

struct kernel_symbols *kernel_symbols_read(const char *path)
{
    FILE *file = fopen(path, "re");
    struct kernel_symbols *symbols = file ? calloc(1, sizeof(*symbols)) : NULL;
    char line[1024], buffer[READ_BYTES];

    if (symbols) {
        symbols->text = OUT_MEMORY;
        keep(symbols, "[kernel]");
        setvbuf(file, buffer, _IOFBF, sizeof(buffer));
        while (fgets_unlocked(line, sizeof(line), file))
            add_line(symbols, line);
    }
    if (file)
        fclose(file);
    if (!symbols || !symbols->count || symbols->text.error) {
        kernel_symbols_free(symbols);
        return NULL;
    }
    qsort(symbols->entries, symbols->count, sizeof(*symbols->entries), compare_entries);
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    free(symbols->entries);
    out_free(&symbols->text);
    free(symbols);
}

bool kernel_symbols_is_fixed(const struct kernel_symbols *symbols, uint64_t address)
{
    return address >= symbols->text_start && address < symbols->text_end;
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                const char **module)
{
    size_t low = 0, high = symbols->count;

    *module = symbols->text.data;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols->entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;

    const struct entry *entry = &symbols->entries[low - 1];
    bool is_last = low == symbols->count || entry[1].module != entry->module ||
                   entry[1].address - entry->address > ANY_SYMBOL_MOST_BYTES;
    if (!kernel_symbols_is_fixed(symbols, address) && is_last &&
        address - entry->address >= LAST_SYMBOL_BYTES)
        return NULL;
    *module = symbols->text.data + entry->module;
    return symbols->text.data + entry->name;
}

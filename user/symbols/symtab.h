/* The function symbols of several ELF files, by address. Names stay in the files. */
#pragma once

#include "symbols/image.h"
#include "symbols/symbol.h"

struct symtab;

/* Borrows the images, of which any may be NULL. */
struct symtab *symtab_new(const struct image *const *images, size_t image_count);
void symtab_free(struct symtab *symtab);

bool symtab_lookup(const struct symtab *symtab, uint64_t address, struct symbol *symbol);
/*
 * The symbol with no size that comes last before an address, if no other follows it there. Its size
 * is set to the room that it has: up to the next symbol, or the end of its section.
 */
bool symtab_lookup_unsized(const struct symtab *symtab, uint64_t address, struct symbol *symbol);
/* Whether local functions have symbols too. */
bool symtab_is_complete(const struct symtab *symtab);
int symtab_each(const struct symtab *symtab, symbol_visitor *visit, void *context);
size_t symtab_memory_bytes(const struct symtab *symtab);

/* The address of an exported symbol of any type, or 0. It searches from end to end. */
uint64_t symtab_find_export(const struct image *image, const char *name);
bool symtab_has_import(const struct image *image, const char *name);
uint64_t symtab_find_variable(const struct image *image, const char *name);

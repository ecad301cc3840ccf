/* The function symbols of several ELF files, by address. Names stay in the files. */
#pragma once

#include "symbols/image.h"
#include "symbols/object.h"

struct symtab;

/* Borrows the images, of which any may be NULL. */
struct symtab *symtab_new(const struct image *const *images, size_t image_count);
void symtab_free(struct symtab *symtab);

bool symtab_lookup(const struct symtab *symtab, uint64_t address, struct symbol *symbol);
int symtab_each(const struct symtab *symtab, symbol_visitor *visit, void *context);
size_t symtab_memory_bytes(const struct symtab *symtab);

/* The address of an exported symbol of any type, or 0. It searches from end to end. */
uint64_t symtab_find_export(const struct image *image, const char *name);

/*
 * An executable or a library, with its debug files. Any of them may be corrupt, or change under
 * us; that costs answers and nothing else. Addresses are the file's own, as nm prints them.
 *
 * Opening is cheap: symbols and DWARF are read when they are first asked for. One thread may use
 * the functions under "Names" while another uses the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols/build_id.h"
#include "symbols/symbol.h"

struct cfi;
struct debuginfo;
struct image;
struct object;

/*
 * `fd` comes from maps.h or foreign.h, and stays the caller's. Debug files are looked for near
 * `path` and by build ID, under `root_fd` unless it is negative, and under our own root. NULL if
 * the file is not ELF.
 */
struct object *object_open(int fd, const char *path, int root_fd);
/* The vDSO, which all 64-bit processes share with us. */
struct object *object_open_vdso(void);
void object_free(struct object *object);

const char *object_path(const struct object *object);
const struct build_id *object_build_id(const struct object *object);
/* EM_X86_64 and the like. */
unsigned object_machine(const struct object *object);
bool object_is_go(const struct object *object);
/* Whether the file was overwritten in place since it was opened. */
bool object_has_changed(const struct object *object);

/* These two are false outside the executable segments. */
bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset);
bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address);
/* The code at an address, or NULL unless all of it is in the file. Lasts as long as the object. */
const uint8_t *object_code(const struct object *object, uint64_t address, uint64_t size_bytes);
/* For this module's other files. */
const struct image *object_image(const struct object *object);
/* The rules for unwinding. The object owns them. */
struct cfi *object_cfi(const struct object *object);

/* Names. Strings last until object_forget_names(). */

/*
 * Visits the functions of .symtab, .dynsym, the debug file and MiniDebugInfo by rising address, and
 * then those that only Go's table has. Aliases are visited one by one. May return -ENOMEM.
 */
int object_each_function(struct object *object, symbol_visitor *visit, void *context);
/* The function that holds an address, by the best of its names. Never a neighbour. */
bool object_find_function(struct object *object, uint64_t address, struct symbol *symbol);
/* The raw name of the function to which the PLT stub at an address leads, or NULL. */
const char *object_plt_target(struct object *object, uint64_t address);
/* The address of an exported function or variable, or 0. */
uint64_t object_find_export(struct object *object, const char *name);
/* The address of a variable, exported or not; 0 if several have the name. */
uint64_t object_find_variable(struct object *object, const char *name);
/* Whether it takes a function or variable from another file. */
bool object_has_import(struct object *object, const char *name);
/* The raw names of the calls that were inlined at an address, outermost first. */
size_t object_inlined(struct object *object, uint64_t address, const char **names, size_t capacity);
/*
 * The same, with `capacity` + 1 lines: the first is where the function itself is at, and the others
 * belong to the names. Its first call ends earlier inlined names.
 */
size_t object_inlined_at(struct object *object, uint64_t address, const char **names,
                         struct source_line *lines, size_t capacity);
/* The file in which a function was written, or NULL. Its first call ends earlier inlined names. */
const char *object_source_file(struct object *object, uint64_t address);
/* For this module's other files. A new enum debuginfo_part ends earlier inlined names. */
struct debuginfo *object_debuginfo(struct object *object, unsigned parts);

/*
 * Asks debuginfod for the DWARF that the object lacks, if DEBUGINFOD_URLS is set. Only the first
 * call waits. True once the file has come, which ends earlier names.
 */
bool object_fetch_debug_file(struct object *object, uint64_t patience_ns);

/* Compressed DWARF that would take more heap than this is not used. The default is 1 GiB. */
void object_limit_dwarf(struct object *object, uint64_t most_bytes);
/* Whether that limit has cost an answer. */
bool object_dwarf_is_too_large(const struct object *object);
/* The heap that object_forget_names() would give back. */
size_t object_names_bytes(const struct object *object);
void object_forget_names(struct object *object);

/* Takes the mapped pages of all objects out of our resident set. Any thread may call it. */
void objects_drop_pages(void);

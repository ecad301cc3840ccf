/*
 * An ELF file, mapped. Its owner may truncate it at any time: what is gone then reads as zeroes,
 * and does not raise SIGBUS. For use inside this module; others use object.h.
 */
#pragma once

#include <gelf.h>
#include <stddef.h>

#include "symbols/build_id.h"

struct bytes {
    const uint8_t *data;
    size_t size_bytes;
};

struct image {
    Elf *elf;
    GElf_Ehdr header;
    struct bytes file;
    struct build_id build_id;
    uint64_t fingerprint;
    void *heap_copy;
    struct inflated_section *inflated;
    struct object_extent *extents; /* see frame_index_make() */
    size_t extent_count;
    int fd; /* kept only if there is DWARF; else -1 */
    struct image *next, *previous;
};

/* These give NULL for what is not an ELF file of our byte order. The caller keeps `fd`. */
struct image *image_open(int fd);
/* Takes `data`, which came from malloc, even on failure. */
struct image *image_adopt(void *data, size_t size_bytes);
/*
 * Another mapping of an image that has DWARF, or NULL. libelf keeps the sections that it inflates
 * until their image is freed, and lets only one thread use an image. libdw inflates every section
 * that it sees, so the view hides all of DWARF but `sections`: "info" and the like, and a NULL.
 */
struct image *image_view(const struct image *image, const char *const *sections);
/* The heap that opening the image's DWARF takes, since compressed sections are inflated whole. */
uint64_t image_inflated_bytes(const struct image *image);
/* Before libdw is given a view: inflates its zstd sections, which libelf may not know. */
void image_inflate(struct image *view);
void image_free(struct image *image);

/* Empty if the range is not wholly in the file. */
struct bytes image_range(const struct image *image, uint64_t offset, uint64_t size_bytes);
/* The bytes of a section as they are stored, or nothing. `image` and `header` may be NULL. */
struct bytes image_section(const struct image *image, const char *name, GElf_Shdr *header);
/* As object_segment() and object_data(), and for 32-bit files too. */
bool image_segment(const struct image *image, size_t index, Elf64_Phdr *header);
const uint8_t *image_data(const struct image *image, uint64_t address, uint64_t size_bytes);
bool image_has_dwarf(const struct image *image);
/* Whether the file was overwritten since it was opened. */
bool image_has_changed(const struct image *image);

/* Takes pages out of our resident set. They come back from the page cache when they are read. */
void image_drop_pages(const struct image *image);
void images_drop_pages(void);

/* The string at `offset`, or NULL if it does not end within the bytes. */
const char *bytes_string(struct bytes bytes, uint64_t offset);

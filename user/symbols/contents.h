/*
 * What a 64-bit object holds even when it is stripped: its segments, the first values of its
 * variables and the extent of its functions. Any thread may ask.
 */
#pragma once

#include <elf.h>

#include "symbols/frame_index.h"
#include "symbols/object.h"

/* The program header at `index`. False past the last. */
bool object_segment(const struct object *object, size_t index, Elf64_Phdr *header);
/* The bytes at an address, or NULL unless all are in the file. They last as long as the object. */
const uint8_t *object_data(const struct object *object, uint64_t address, uint64_t size_bytes);
/* These two are false for address 0. */
bool object_copy_data(const struct object *object, uint64_t address, void *data, size_t size_bytes);
bool object_data_offset(const struct object *object, uint64_t address, uint64_t *offset);
/* Copies the first value of an exported variable. False if there is none. */
bool object_read_export(struct object *object, const char *name, void *data, size_t size_bytes);
/* The function, or the cold part of one, that holds an address, by .eh_frame. 32-bit too. */
bool object_function_extent(const struct object *object, uint64_t address,
                            struct object_extent *extent);

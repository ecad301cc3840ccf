/* Finds the files that hold what was stripped from an object. Each function may give NULL. */
#pragma once

#include "symbols/image.h"

struct debug_search {
    const char *path; /* the object's, under the root */
    int root_fd;      /* negative to search our own root alone */
    uid_t owner;      /* the object's: another user's file serves only if anyone may read it */
};

struct debug_file {
    struct image *image;
    bool needs_checksum; /* nothing but debugfile_verify() can tell that it is the right one */
    uint32_t checksum;
};

/* By build ID, then by .gnu_debuglink. */
struct debug_file debugfile_find(const struct image *image, const struct debug_search *search);
struct image *debugfile_find_by_id(const struct build_id *id, const struct debug_search *search);
/* The .dwo file at a path. Its unit's ID tells whether it is the right one. */
struct image *debugfile_open_split(const char *path, const struct debug_search *search);
/* It may read the whole file. Any thread may call it. */
bool debugfile_verify(const struct debug_file *file);
/* The file into which dwz moved what several debug files have in common. */
struct image *debugfile_find_shared(const struct image *image, const struct debug_search *search);
/* The build ID of that file; false if there is no link to one. */
bool debugfile_shared_id(const struct image *image, struct build_id *id);
/* MiniDebugInfo: a compressed symbol table in .gnu_debugdata. */
struct image *debugfile_unpack_mini(const struct image *image);

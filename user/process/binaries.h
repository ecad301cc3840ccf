/* The executables and libraries in use. Each file is read once, whatever paths lead to it. */
#pragma once

#include "symbols/object.h"

struct binary_key {
    uint64_t device, inode, size_bytes, modified_ns;
};

struct binary {
    struct object *object; /* NULL if the file is not ELF, or could not be opened */
    struct binary_key key;
    struct binaries *registry;
    unsigned references;
    char path[];
};

struct binaries_options {
    void *context;
    /* If it is set, it takes a binary after its last release, and sees to binary_free(). */
    void (*unused)(void *context, struct binary *binary);
};

struct binaries *binaries_new(const struct binaries_options *options);
/* After the last release. */
void binaries_free(struct binaries *binaries);

/* These three give a reference, or NULL when memory is short. Arguments are object_open()'s. */
struct binary *binaries_open(struct binaries *binaries, int fd, const char *path, int root_fd);
struct binary *binaries_open_vdso(struct binaries *binaries);
/* Stands in for a file that is not open. */
struct binary *binaries_add_unread(struct binaries *binaries, const char *path);

void binary_hold(struct binary *binary);
/* NULL is allowed. */
void binary_release(struct binary *binary);
void binary_free(struct binary *binary);

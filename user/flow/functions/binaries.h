/* The executables and libraries of the targets, held open so that they cannot be swapped. */
#pragma once

#include "core/launch.h"
#include "flow/functions/family.h"
#include "symbols/object.h"

struct binary {
    int fd;
    char fd_path[32]; /* what to give the kernel */
    struct object *object;
    uint64_t device, inode;
    bool is_executable;
    struct binary *next;
};

/* Start it as zeroes. Functions that return an int explain a failure on stderr. */
struct binaries {
    struct binary *first, *last;
    pid_t namespace_pid; /* whose root a path is tried in first; or 0 */
};

int binaries_add_family(struct binaries *binaries, const struct family *family);
/* The program that CMD will run, which for a script is its interpreter, and its libraries. */
int binaries_add_command(struct binaries *binaries, const char *path, const char *user);
/* NULL after a failure. */
struct binary *binaries_add_path(struct binaries *binaries, const char *path);
/* The binary that exports `name`. If none does, says that the target is not `language`. */
const struct binary *binaries_find_interpreter(const struct binaries *binaries, const char *name,
                                               const char *language);
void binaries_clear(struct binaries *binaries);

const char *binary_path(const struct binary *binary);
/* The last part of the path. */
const char *binary_name(const struct binary *binary);
/* Where an address of any segment lies in the file. */
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);
/* Copies the bytes of an exported constant. */
bool binary_read_constant(const struct binary *binary, const char *name, void *data,
                          size_t size_bytes);

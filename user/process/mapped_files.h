/* Finds the binary behind each mapping, and lets it go soon after its last user. */
#pragma once

#include "process/binaries.h"
#include "symbols/maps.h"

struct mapped_files;
struct mapped_file;

struct mapped_files *mapped_files_new(struct binaries *binaries);
void mapped_files_free(struct mapped_files *files);

/* Takes a reference. NULL if the mapping holds generated code, or when memory is short. */
struct mapped_file *mapped_files_get(struct mapped_files *files, const struct mapping *mapping);
void mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* Where to look for a file: in a process that maps it, and then under these others' roots. */
struct file_user {
    pid_t tid;
    uint64_t start, end;
    pid_t relatives[4];
};

/* Opens the file unless it is open and unchanged. Returns 0 or a negative errno. */
int mapped_files_open(struct mapped_files *files, struct mapped_file *file,
                      const struct file_user *user);
/* Whether mapped_files_open() is worth calling before the file is used. */
bool mapped_file_wants_opening(const struct mapped_file *file, uint64_t now_ns);
/* NULL if the file turned out to hold generated code. */
struct binary *mapped_file_binary(const struct mapped_file *file);

/* About once a second. */
void mapped_files_sweep(struct mapped_files *files);

/* The executables and libraries of the targets, held open so that they cannot be swapped. */
#pragma once

#include "core/launch.h"
#include "probes/family.h"
#include "process/binaries.h"

struct probe_file {
    int fd;
    char fd_path[32]; /* what to give the kernel */
    struct binary *binary;
    struct object *object; /* the binary's */
    bool is_executable;
    struct probe_file *next;
};

/* Start it as zeroes. Functions that return an int explain a failure on stderr. */
struct probe_files {
    struct binaries *registry;
    struct probe_file *first, *last;
    pid_t namespace_pid; /* whose root a path is tried in first; or 0 */
};

/* Adds those that it does not have yet, at the end. This one alone is silent. */
int probe_files_add_process(struct probe_files *files, pid_t pid);
int probe_files_add_family(struct probe_files *files, const struct family *family);
/* The program that CMD will run, which for a script is its interpreter, and its libraries. */
int probe_files_add_command(struct probe_files *files, const char *path, const char *user);
/* NULL after a failure. */
struct probe_file *probe_files_add_path(struct probe_files *files, const char *path);
/* The file that exports `name`. If none does, says that the target is not `language`. */
const struct probe_file *probe_files_find_interpreter(const struct probe_files *files,
                                                      const char *name, const char *language);
/* The file that was at the path of a process's program, if that is another file now; or NULL. */
const struct probe_file *probe_files_find_replaced(const struct probe_files *files, pid_t pid);
/* Closes the others. No set may use them. */
void probe_files_keep_if(struct probe_files *files, bool (*is_wanted)(const struct probe_file *));
void probe_files_clear(struct probe_files *files);

const char *probe_file_path(const struct probe_file *file);
/* The last part of the path. */
const char *probe_file_name(const struct probe_file *file);

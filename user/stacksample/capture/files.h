/* The files that processes have mapped. Each is opened once, and let go soon after its last user.
 */
#pragma once

#include "stacksample/capture/queue.h"
#include "symbols/maps.h"

struct files;
struct mapped_file;

struct files *files_new(struct queue *queue);
/* Announces every binary as gone. */
void files_free(struct files *files);

/* Takes a reference. NULL if the mapping holds generated code, or when memory is short. */
struct mapped_file *files_get(struct files *files, const struct mapping *mapping);
void mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* Where to look for a file: in a process that maps it, and then under these others' roots. */
struct file_user {
    pid_t tid;
    uint64_t start, end;
    pid_t relatives[4];
};

/* Opens the file unless it is open and unchanged. */
void files_open(struct files *files, struct mapped_file *file, const struct file_user *user);
/* Whether files_open() is worth calling before the file is used. */
bool mapped_file_wants_opening(const struct mapped_file *file, uint64_t now_ns);
/* NULL if the file turned out to hold generated code. */
struct binary *mapped_file_binary(const struct mapped_file *file);

/* About once a second. */
void files_sweep(struct files *files);

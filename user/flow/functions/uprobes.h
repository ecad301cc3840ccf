/* Puts probes on a file's instructions, for one process or for all, and takes them off. */
#pragma once

#include "flow/functions/binaries.h"

struct bpf_link;
struct bpf_program;

#define EVERY_PROCESS (-1)

/* One program on some instructions of one file. It owns the arrays. */
struct probe_set {
    const struct binary *binary;
    struct bpf_program *program;
    const char *usdt; /* or else a USDT probe of Python's, by name */
    uint64_t *offsets, *cookies;
    uint64_t semaphore_offset; /* of a USDT semaphore to raise, or 0 */
    size_t count, offset_capacity, cookie_capacity;
    bool is_file_wide;
};

/* The probes that are in place for one process. Start it as zeroes. */
struct attachment {
    struct attached {
        struct bpf_link *link;
        int fd; /* if there is no `link` */
    } * list;
    size_t count, capacity;
};

/* Returns 0, -ENOMEM, or -EINVAL for an address that is not in the file's code. */
int probe_set_add(struct probe_set *set, uint64_t address, uint64_t cookie);
void probe_set_clear(struct probe_set *set);

/* Before the load: readies a program for one link per file, if this kernel does those right. */
void uprobes_prepare(struct bpf_program *program);
/* Returns 0 or a negative errno, and says nothing. */
int uprobes_attach(struct attachment *attachment, const struct probe_set *set, pid_t pid);
/* Takes the probes off in a thread, so that the trace is not held up. */
void uprobes_detach_later(struct attachment *attachment);
/* Waits for those threads, and shows progress if they are slow. */
void uprobes_finish_detaching(void);

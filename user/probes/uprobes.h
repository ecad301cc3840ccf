/* Puts probes on a file's instructions, for one process or for all, and takes them off. */
#pragma once

#include <stdatomic.h>

#include "probes/files.h"

struct bpf_link;
struct bpf_program;

#define EVERY_PROCESS (-1)
#define NO_PROBE UINT64_MAX

struct uprobe {
    uint64_t offset, cookie;
    uint64_t semaphore_offset; /* of a USDT semaphore to raise, or 0 */
    uint32_t owner;
    bool is_return; /* a uretprobe */
};

/* One program on some instructions of one file. It owns the array. */
struct probe_set {
    const struct probe_file *file;
    struct bpf_program *program;
    struct uprobe *probes;
    size_t count, capacity;
    uint32_t owner;      /* of the probes that are added next: those of one owner go off together */
    uint32_t generation; /* how often it has lost probes */
    const char *usdt_provider, *usdt_name; /* of a static probe, whose cookie is the one probe's */
    bool is_file_wide;
};

/* Probes that are in place. Start it as zeroes. */
struct attachment {
    struct attached {
        struct bpf_link *link;
        int fd; /* if there is no `link`: of a link with many probes */
        uint32_t owner;
        const struct probe_set *set;
    } * list;
    size_t count, capacity;
};

/* These return 0, -ENOMEM, or -EINVAL for an address that is not in the file's code. */
int probe_set_add(struct probe_set *set, uint64_t address, uint64_t cookie);
int probe_set_add_uretprobe(struct probe_set *set, uint64_t address, uint64_t cookie);
/* `semaphore` is an address, or 0. */
int probe_set_add_raising(struct probe_set *set, uint64_t address, uint64_t semaphore,
                          uint64_t cookie);
/* libbpf places this one, so that the program can use bpf_usdt_arg(). It fills the set. */
int probe_set_add_usdt(struct probe_set *set, const char *provider, const char *name,
                       uint64_t cookie);
/*
 * Probes the first instruction of an exported function and each of its returns, with no uretprobe;
 * either cookie may be NO_PROBE. A tail call gets none. Returns NULL, or the reason why it cannot.
 */
const char *probe_set_add_export(struct probe_set *set, const char *name, uint64_t entry_cookie,
                                 uint64_t return_cookie);

/*
 * Before the load: readies a program for one link per file, if this kernel does those right. Such
 * a link cannot enter a process whose main thread has ended.
 */
void uprobes_prepare(struct bpf_program *program);
/* Whether a set's probes share links, so that the set must be attached anew to drop one. */
bool uprobes_share_links(const struct probe_set *set);

/* For a kernel that places probes one by one. */
struct attach_control {
    const atomic_bool *is_cancelled; /* may be NULL */
    bool shows_progress;
};

/* `tid` is any living thread of the process. Returns 0 or a negative errno, and does not say why.
 */
int uprobes_attach(struct attachment *attachment, const struct probe_set *set, pid_t tid,
                   struct attach_control control);
/* Takes the probes off in a thread, so that the trace is not held up. */
void uprobes_detach_later(struct attachment *attachment);
/* Waits for those threads, and shows progress if they are slow. */
void uprobes_finish_detaching(void);

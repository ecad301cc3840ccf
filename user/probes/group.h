/*
 * The probes of one trace, and the processes that have them. Any thread may call any function after
 * probe_group_new(), and none writes to stderr unless it is asked to show progress.
 */
#pragma once

#include "probes/uprobes.h"

struct probe_group;

struct probe_group *probe_group_new(void);
/* Waits until the probes are off. */
void probe_group_free(struct probe_group *group);

/* An empty set, to be filled before the next attach. It lasts as long as the group. */
struct probe_set *probe_group_add_set(struct probe_group *group, const struct probe_file *file,
                                      struct bpf_program *program);
/*
 * Once the sets are filled. The kernel wants all probes on an instruction to name the same
 * semaphore, and a function's probe may be on the nop of a static one.
 */
void probe_group_share_semaphores(struct probe_group *group);
/* Whether some set has to be put in each process. */
bool probe_group_is_per_process(struct probe_group *group);

/*
 * Places the sets that a process lacks; for EVERY_PROCESS, the file-wide ones. A process that has
 * ended is no failure. Returns 0 or a negative errno.
 */
int probe_group_attach(struct probe_group *group, pid_t pid, bool shows_progress);
/* Always true after probe_group_detach(), which forgets them all. */
bool probe_group_has_process(struct probe_group *group, pid_t pid);
/* A file whose probes a process will not hit, since it runs a copy of that code; or NULL. */
const struct probe_file *probe_group_find_copied(struct probe_group *group, pid_t pid);
/* After a process has ended. */
void probe_group_forget(struct probe_group *group, pid_t pid);
/*
 * After a thread has ended and its process has not. The kernel drops probes that were placed one
 * by one along with the thread that was named for them. Returns whether they had to be placed anew.
 */
bool probe_group_outlive(struct probe_group *group, pid_t pid, pid_t tid);

/*
 * Takes off the probes of some owners. The others stay in place throughout; if they share a link,
 * their program must ask site_hit() of bpf/probes/sites.bpf.h. Returns 0 or a negative errno.
 */
int probe_group_remove(struct probe_group *group, const uint32_t *owners, size_t owner_count);
/* Begins to take all the probes off, and places no more. */
void probe_group_detach(struct probe_group *group);

#include "core/targets.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/cgroup_search.h"
#include "core/file.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/pidfd.h"
#include "core/pipeline.h"
#include "core/process_names.h"

/* The kernel's PROC_PID_INIT_INO. */
#define ROOT_PID_NAMESPACE_INODE 0xEFFFFFFCU
#define ROOT_CGROUP_NAMESPACE_INODE 0xEFFFFFFBU
#define RESTART_CHECK_NS (250 * NS_PER_MS)
#define MAX_SEED_PASSES 32

struct targets {
    const struct target_options *options;
    pid_t readers[PIPELINE_MAX_READERS];
    size_t reader_count;
    struct name_glob name;
    uint64_t cgroup_id;
    char cgroup_path[PATH_MAX]; /* of a unit or a container */

    volatile struct core_state *state;
    struct bpf_link *fork_link, *restart_link, *scan_link;
    int marks_fd;

    int epoll_fd;
    int watched_fd; /* one living target's pidfd, the cgroup's events file, or a timer */
    bool have_ended, awaits_restart;
};

static int check_proc(void)
{
    char link[32] = "";

    if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid())
        return 0;
    log_error(
        "/proc does not belong to this PID namespace; mount it, as unshare --mount-proc does");
    return -ENOENT;
}

static int check_pid(pid_t *pid)
{
    char status[4096];
    ssize_t length = proc_read_text(*pid, "status", status, sizeof(status));

    if (length == -ENOENT || length == -ESRCH) {
        log_error("there is no process %d; check the PID with ps", *pid);
        return -ESRCH;
    }
    if (length < 0) {
        log_error("cannot read /proc/%d/status: %s", *pid, strerror((int)-length));
        return (int)length;
    }
    if (strstr(status, "\nState:\tZ") && proc_field(status, "Threads") <= 1) {
        log_error("process %d has already exited; its parent has yet to collect it", *pid);
        return -ESRCH;
    }

    pid_t process = (pid_t)proc_field(status, "Tgid");
    if (process == getpid()) {
        log_error("process %d is this tool, which never traces itself", *pid);
        return -EINVAL;
    }
    if (process != *pid)
        log_status("%d is a thread; tracing its process, %d", *pid, process);
    *pid = process;
    return 0;
}

static void watch(struct targets *targets, int fd, uint32_t events)
{
    if (targets->watched_fd >= 0) {
        epoll_ctl(targets->epoll_fd, EPOLL_CTL_DEL, targets->watched_fd, NULL);
        close(targets->watched_fd);
    }
    targets->watched_fd = fd;
    if (fd >= 0)
        epoll_ctl(targets->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events});
}

static int open_cgroup(struct targets *targets)
{
    int directory = cgroup_open(targets->options->cgroup, &targets->cgroup_id);

    if (directory < 0)
        return directory;

    /* The root cgroup has no such file, and never empties. */
    int events = openat(directory, "cgroup.events", O_RDONLY | O_CLOEXEC);
    close(directory);
    if (events >= 0 && !cgroup_is_populated(events))
        log_status("the cgroup %s is empty; waiting for a process", targets->options->cgroup);
    watch(targets, events, EPOLLPRI);
    return 0;
}

static const char *name_of_cgroup(const struct target_options *options)
{
    return options->unit ? options->unit : options->container;
}

static int find_by_name(struct targets *targets, struct target_options *options)
{
    if (options->name) {
        name_glob_compile(&targets->name, options->name);
        return process_names_find(options, &targets->name);
    }
    if (!name_of_cgroup(options))
        return 0;
    options->cgroup = targets->cgroup_path;
    return cgroup_search(options, targets->cgroup_path, true);
}

struct targets *targets_new(struct target_options *options)
{
    struct targets *targets = calloc(1, sizeof(*targets));

    if (!targets) {
        log_no_memory();
        return NULL;
    }
    targets->options = options;
    targets->watched_fd = -1;
    targets->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

    int error = targets->epoll_fd < 0 ? loader_explain("wait for events", -errno) : check_proc();
    for (size_t i = 0; !error && i < options->pid_count; i++)
        error = check_pid(&options->pids[i]);
    if (!error)
        error = find_by_name(targets, options);
    if (!error && options->cgroup)
        error = open_cgroup(targets);
    if (error) {
        targets_free(targets);
        return NULL;
    }
    return targets;
}

void targets_detach(struct targets *targets)
{
    bpf_link__destroy(targets->fork_link);
    bpf_link__destroy(targets->restart_link);
    targets->fork_link = targets->restart_link = NULL;
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    targets_detach(targets);
    bpf_link__destroy(targets->scan_link);
    watch(targets, -1, 0);
    if (targets->epoll_fd >= 0)
        close(targets->epoll_fd);
    free(targets);
}

void targets_ignore_readers(struct targets *targets)
{
    if (!targets->options->command)
        targets->reader_count = pipeline_find_readers(targets->readers);
}

static bool names_processes(const struct targets *targets)
{
    return targets->options->pid_count || targets->options->command;
}

static bool is_in_root_namespace(const char *path, ino_t root_inode)
{
    struct stat namespace;

    return stat(path, &namespace) || namespace.st_ino == root_inode;
}

static void choose_program(struct bpf_object *object, const char *name, bool is_loaded)
{
    struct bpf_program *program = bpf_object__find_program_by_name(object, name);

    bpf_program__set_autoload(program, is_loaded);
    bpf_program__set_autoattach(program, false);
}

void targets_configure(struct targets *targets, struct bpf_object *object,
                       struct core_config *config)
{
    const struct target_options *options = targets->options;
    size_t path_length = strlen(targets->cgroup_path);
    bool follows_path = path_length && path_length < CGROUP_PATH_BYTES;

    config->target_mode = names_processes(targets) ? TARGET_PROCESSES
                          : options->cgroup        ? TARGET_CGROUP
                                                   : TARGET_NAMESPACE;
    config->name = targets->name;
    if (follows_path) {
        memcpy(config->cgroup_path.text, targets->cgroup_path, path_length);
        config->cgroup_path.length = (__u32)path_length;
        config->cgroup_path.is_whole =
            is_in_root_namespace("/proc/self/ns/cgroup", ROOT_CGROUP_NAMESPACE_INODE);
    }
    config->follows_children = names_processes(targets) && !options->no_children;
    config->in_root_pid_namespace =
        is_in_root_namespace("/proc/self/ns/pid", ROOT_PID_NAMESPACE_INODE);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "target_roots"),
                             (__u32)(options->pid_count + targets->reader_count + 1));
    choose_program(object, "target_fork", true);
    choose_program(object, "target_rename", options->name);
    choose_program(object, "target_mkdir", follows_path);
    bpf_map__set_autocreate(bpf_object__find_map_by_name(object, "target_scratch"), follows_path);
}

static int add_roots(int map_fd, const pid_t *pids, size_t count, __u8 mark)
{
    int error = 0;

    for (size_t i = 0; !error && i < count; i++)
        error = bpf_map_update_elem(map_fd, &pids[i], &mark, BPF_ANY);
    return error;
}

int targets_attach(struct targets *targets, struct bpf_object *object, struct core_state *state)
{
    int roots_fd = bpf_object__find_map_fd_by_name(object, "target_roots");
    int error = add_roots(roots_fd, targets->readers, targets->reader_count, MARK_IGNORED);

    if (!error && !targets->options->name)
        error =
            add_roots(roots_fd, targets->options->pids, targets->options->pid_count, MARK_TARGET);
    if (error)
        return loader_explain("name the targets", error);
    targets->state = state;
    state->cgroup_id = targets->cgroup_id;

    const struct bpf_program *restarts = bpf_object__find_program_by_name(
        object, targets->options->name ? "target_rename" : "target_mkdir");
    if (bpf_program__autoload(restarts) && !(targets->restart_link = bpf_program__attach(restarts)))
        return loader_explain("follow restarts", -errno);
    targets->marks_fd = bpf_object__find_map_fd_by_name(object, "target_marks");
    targets->fork_link =
        bpf_program__attach(bpf_object__find_program_by_name(object, "target_fork"));
    if (targets->fork_link)
        targets->scan_link =
            bpf_program__attach_iter(bpf_object__find_program_by_name(object, "target_scan"), NULL);
    return targets->scan_link ? 0 : loader_explain("follow processes", -errno);
}

/* Returns 1 if a process became a target meanwhile, so that the scan may have missed it. */
static int scan(struct targets *targets)
{
    __u32 marks_before = targets->state->marks_made;

    targets->state->living_pid = 0;

    int error = loader_run_iterator(targets->scan_link, NULL);
    return error ? error : targets->state->marks_made != marks_before;
}

/* One living target is enough to know that the trace goes on, so no hook on exits is needed. */
static int watch_a_living_target(struct targets *targets)
{
    for (;;) {
        int changed = scan(targets);
        pid_t pid = (pid_t)targets->state->living_pid;

        if (changed < 0)
            return changed;
        if (!pid && !changed) {
            targets->have_ended = true;
            watch(targets, -1, 0);
            return 0;
        }

        int fd = pid ? pid_fd_open(pid) : -1;
        if (fd >= 0) {
            watch(targets, fd, EPOLLIN);
            return 0;
        }
        /* All three mean that it was reaped since the scan; kernels differ. */
        if (pid && errno != ESRCH && errno != EINVAL && errno != ENOENT)
            return -errno;
    }
}

/* The child marks itself through shared memory, so its execve is the first call to be traced. */
static int fork_command(struct targets *targets, struct launch *launch)
{
    void *marks = mmap(NULL, MARKS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, targets->marks_fd, 0);

    if (marks == MAP_FAILED)
        return loader_explain("share the table of targets", -errno);
    launch_set_flag(launch, marks, MARK_TARGET);
    targets->state->is_launching = true;

    int error = launch_fork(launch);
    targets->state->is_launching = false;
    munmap(marks, MARKS_BYTES);
    if (error)
        return error;

    int fd = pid_fd_open(launch_pid(launch));
    watch(targets, fd, EPOLLIN);
    return fd < 0 ? loader_explain("watch the command", -errno) : 0;
}

int targets_seed(struct targets *targets, struct launch *launch)
{
    int outcome = 1;

    /* A child may come before its parent in a scan, so repeat until one marks nothing new. */
    targets->state->is_seeding = true;
    for (int pass = 0; outcome > 0 && pass < MAX_SEED_PASSES; pass++)
        outcome = scan(targets);
    targets->state->is_seeding = false;
    if (outcome >= 0 && targets->options->pid_count && !targets->options->name)
        outcome = watch_a_living_target(targets);
    if (outcome < 0)
        return loader_explain("list the processes", outcome);
    return launch ? fork_command(targets, launch) : 0;
}

int targets_release(struct targets *targets, struct launch *launch)
{
    if (!targets->state->launched_tgid) {
        log_error("the kernel did not report the start of the command; try again");
        return -EIO;
    }
    return launch_release(launch, targets->state->launched_tgid);
}

int targets_fd(const struct targets *targets)
{
    return targets->epoll_fd;
}

static int await_restart(struct targets *targets)
{
    struct itimerspec soon = {.it_value.tv_nsec = RESTART_CHECK_NS};
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

    targets->awaits_restart = true;
    watch(targets, timer, EPOLLIN);
    return timer < 0 || timerfd_settime(timer, 0, &soon, NULL)
               ? loader_explain("wait for a restart", -errno)
               : 0;
}

/* The kernel follows a cgroup that is made anew at its path. This finds one that is elsewhere. */
static int follow_restarts(struct targets *targets)
{
    const char *name = name_of_cgroup(targets->options);
    char path[PATH_MAX];
    uint64_t id = 0;

    if (!targets->awaits_restart && cgroup_is_populated(targets->watched_fd))
        return 0;

    int events = cgroup_search(targets->options, path, false) ? -1 : cgroup_open_events(path, &id);
    if (!cgroup_is_populated(events)) {
        if (events >= 0)
            close(events);
        if (!targets->awaits_restart)
            log_status("%s has stopped; waiting for it to start again", name);
        return await_restart(targets);
    }
    if (id == targets->state->cgroup_id)
        log_status("%s runs again", name);
    else
        log_warning("%s runs again in a new cgroup, %s; its first moments are missing", name, path);
    targets->state->cgroup_id = id;
    targets->awaits_restart = false;
    watch(targets, events, EPOLLPRI);
    return 0;
}

int targets_update(struct targets *targets)
{
    if (name_of_cgroup(targets->options))
        return follow_restarts(targets);
    if (targets->options->cgroup) {
        targets->have_ended = !cgroup_is_populated(targets->watched_fd);
        return 0;
    }

    int error = watch_a_living_target(targets);
    return error ? loader_explain("list the processes", error) : 0;
}

bool targets_have_ended(const struct targets *targets)
{
    return targets->have_ended;
}

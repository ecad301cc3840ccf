#include "symbols/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "symbols/foreign.h"
#include "symbols/hotspot.h"
#include "symbols/jitmap.h"
#include "symbols/jvm.h"
#include "symbols/maps.h"

#define LEAST_PAUSE_NS (50 * NS_PER_MS)
#define MOST_PAUSE_NS (30 * NS_PER_SEC)
/* So refreshing takes a hundredth of the time, once the process's first seconds are over. */
#define PAUSE_PER_COST 100
#define FILE_TIME_SLACK_NS (2 * (int64_t)NS_PER_SEC)
#define FAILURES_BEFORE_WARNING 3
#define STARTUP_NS (5 * NS_PER_SEC)

struct jit {
    struct jit_process process;
    const struct jit_options *options;
    char file_name[32];
    int tmp_fd;
    struct jvm *jvm;
    struct jitmap *map;
    ino_t map_inode;
    bool is_hotspot, owns_file;
    unsigned failures;
    uint64_t created_ns, refreshed_ns, next_refresh_ns;
};

PRINTF_LIKE(3, 4)
static void report(const struct jit *jit, enum jit_problem problem, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    jit->options->problem(jit->options->context, problem, text);
}

/* The process's own /tmp. If it is gone and was in no container, ours is the best guess. */
static int open_tmp(const struct jit_process *process, bool *is_alive)
{
    int root_fd = foreign_root(process->pid);

    *is_alive = maps_is_same_program(process->pid, process->start_stack);
    if (!*is_alive || root_fd < 0) {
        if (root_fd >= 0)
            close(root_fd);
        root_fd = process->pid == process->own_pid ? foreign_root(0) : -ESRCH;
    }
    if (root_fd < 0)
        return root_fd;

    int fd = foreign_locate(root_fd, "/tmp", FOREIGN_LINKS_IN_ROOT);
    close(root_fd);
    return fd;
}

static void look_for_jvm(struct jit *jit)
{
    const struct jit_process *process = &jit->process;
    struct hotspot_flags flags;

    jit->is_hotspot = hotspot_read_flags(process->pid, &flags);
    if (!jit->is_hotspot)
        return;
    if (!flags.preserves_frame_pointer)
        report(jit, JIT_NO_FRAME_POINTERS,
               "the JVM with PID %d runs without -XX:+PreserveFramePointer, so its Java stacks are "
               "truncated or lack frames; restart it with that flag",
               process->pid);
    if (!jit->options->may_attach)
        return;
    if (!flags.allows_attach || !flags.has_perfmap) {
        report(jit, JIT_NO_ATTACH, "cannot ask the JVM with PID %d for method names: %s",
               process->pid,
               flags.has_perfmap ? "it runs with -XX:+DisableAttachMechanism"
                                 : "that needs JDK 16 or later");
        return;
    }
    jit->jvm = jvm_new(process->pid, process->own_pid, process->uid, jit->tmp_fd);
    /* Its pidfd is now open, so this check holds for any later signal. */
    if (!maps_is_same_program(process->pid, process->start_stack)) {
        jvm_free(jit->jvm);
        jit->jvm = NULL;
    }
}

struct jit *jit_new(const struct jit_process *process, const struct jit_options *options)
{
    struct jit *jit = calloc(1, sizeof(*jit));
    bool is_alive;

    if (!jit)
        return NULL;
    jit->process = *process;
    jit->options = options;
    jit->created_ns = clock_kernel_ns();
    snprintf(jit->file_name, sizeof(jit->file_name), "perf-%d.map", process->own_pid);
    jit->tmp_fd = open_tmp(process, &is_alive);
    if (is_alive && jit->tmp_fd >= 0)
        look_for_jvm(jit);
    return jit;
}

void jit_free(struct jit *jit)
{
    if (!jit)
        return;
    if (jit->owns_file)
        unlinkat(jit->tmp_fd, jit->file_name, 0);
    jvm_free(jit->jvm);
    jitmap_free(jit->map);
    if (jit->tmp_fd >= 0)
        close(jit->tmp_fd);
    free(jit);
}

/* Anyone can put a name in /tmp, and a hard link there would show us another user's file. */
static bool is_own_file(const struct jit *jit, const struct stat *status)
{
    if (S_ISREG(status->st_mode) && status->st_nlink <= 1 &&
        (status->st_uid == jit->process.uid || (!status->st_uid && status->st_mode & S_IROTH)))
        return true;
    report(jit, JIT_UNSAFE_FILE,
           "ignoring /tmp/%s of PID %d: it is not a plain file that belongs to the process's user",
           jit->file_name, jit->process.pid);
    return false;
}

static bool look_at_file(const struct jit *jit, struct stat *status)
{
    return !fstatat(jit->tmp_fd, jit->file_name, status, AT_SYMLINK_NOFOLLOW);
}

static bool open_map(struct jit *jit)
{
    int fd = foreign_open(jit->tmp_fd, jit->file_name, FOREIGN_NO_LINKS);
    struct stat status;

    if (fd < 0)
        return false;
    if (fstat(fd, &status) || !is_own_file(jit, &status) ||
        status.st_mtim.tv_sec <
            (jit->process.start_unix_ns - FILE_TIME_SLACK_NS) / (int64_t)NS_PER_SEC) {
        close(fd);
        return false;
    }
    jitmap_free(jit->map);
    jit->map = jitmap_new(fd);
    jit->map_inode = status.st_ino;
    return jit->map && jitmap_update(jit->map);
}

static bool refresh_from_file(struct jit *jit)
{
    struct stat status;

    if (look_at_file(jit, &status) && !(jit->map && status.st_ino == jit->map_inode))
        return is_own_file(jit, &status) && open_map(jit);
    return jit->map && jitmap_update(jit->map);
}

static bool refresh_from_jvm(struct jit *jit)
{
    struct stat status;
    bool exists = look_at_file(jit, &status);

    /* The JVM would follow a link, and overwrite what it leads to. */
    if (exists && !is_own_file(jit, &status))
        return false;

    int error = jvm_write_map(jit->jvm);
    jit->owns_file |= !exists && (!error || error == -ETIMEDOUT);
    if (error == -ESRCH) {
        jvm_free(jit->jvm);
        jit->jvm = NULL;
    } else if (error && (error != -EAGAIN || clock_kernel_ns() > jit->created_ns + STARTUP_NS) &&
               ++jit->failures == FAILURES_BEFORE_WARNING) {
        report(jit, JIT_NO_ATTACH, "cannot ask the JVM with PID %d for method names: %s",
               jit->process.pid, error == -EAGAIN ? "it is not ready" : strerror(-error));
    }
    if (error)
        return false;
    jit->failures = 0;

    bool has_changed = open_map(jit);
    if (jit->owns_file)
        unlinkat(jit->tmp_fd, jit->file_name, 0);
    jit->owns_file = false;
    return has_changed;
}

bool jit_refresh(struct jit *jit)
{
    uint64_t start_ns = clock_kernel_ns();
    bool has_changed =
        jit->tmp_fd >= 0 && (jit->jvm ? refresh_from_jvm(jit) : refresh_from_file(jit));
    uint64_t end_ns = clock_kernel_ns(), cost_ns = end_ns - start_ns;
    /* A process compiles most when it is new, and may not live long. */
    uint64_t pause_ns = min_u64(PAUSE_PER_COST * cost_ns, (end_ns - jit->created_ns) / 3);

    jit->refreshed_ns = start_ns;
    jit->next_refresh_ns = end_ns + min_u64(max_u64(pause_ns, LEAST_PAUSE_NS), MOST_PAUSE_NS);
    return has_changed;
}

uint64_t jit_refreshed_ns(const struct jit *jit)
{
    return jit->refreshed_ns;
}

uint64_t jit_next_refresh_ns(const struct jit *jit)
{
    return jit->next_refresh_ns;
}

bool jit_has_source(const struct jit *jit)
{
    return jit->jvm || jit->map;
}

bool jit_find(const struct jit *jit, uint64_t address, char name[NAME_MAX_BYTES])
{
    if (!jit->map || !jitmap_find(jit->map, address, name))
        return false;
    if (jit->is_hotspot)
        jvm_shorten_name(name);
    return true;
}

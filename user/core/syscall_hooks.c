#include "core/syscall_hooks.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/file.h"
#include "core/kernel_types.h"
#include "core/log.h"

static const struct hook {
    const char *event, *btf_program, *classic_program;
} hooks[] = {
    {"sys_exit", "sys_exit_btf", "sys_exit_classic"},
    {"sys_enter", "sys_enter_btf", "sys_enter_classic"},
};

/* Mounted nowhere, so nobody else sees it and it goes with the descriptor. */
static int mount_detached_tracefs(void)
{
    int context = (int)syscall(__NR_fsopen, "tracefs", FSOPEN_CLOEXEC), root = -1;

    if (context < 0)
        return -1;
    if (!syscall(__NR_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        root = (int)syscall(__NR_fsmount, context, FSMOUNT_CLOEXEC, 0);
    close(context);
    return root;
}

/* The tracepoint's id, or a negative errno. */
static long tracepoint_id(const char *event)
{
    char path[128], text[32];

    snprintf(path, sizeof(path), "/sys/kernel/tracing/events/raw_syscalls/%s/id", event);
    if (file_read_text(path, text, sizeof(text)) > 0)
        return strtol(text, NULL, 10);

    int root = mount_detached_tracefs();
    if (root < 0)
        return -errno;
    snprintf(path, sizeof(path), "/proc/self/fd/%d/events/raw_syscalls/%s/id", root, event);

    ssize_t length = file_read_text(path, text, sizeof(text));
    close(root);
    return length < 0 ? length : strtol(text, NULL, 10);
}

/* In doubt it says yes: the classic hooks are only slower. */
static bool kernel_preempts(void)
{
    struct utsname system;
    char command_line[4096];

    if (uname(&system) || !strstr(system.version, "PREEMPT"))
        return false;
    if (!strstr(system.version, "PREEMPT_DYNAMIC"))
        return true;
    file_read_text("/proc/cmdline", command_line, sizeof(command_line));
    return !strstr(command_line, "preempt=none") && !strstr(command_line, "preempt=voluntary");
}

static bool needs_classic(void)
{
    const char *forced = getenv("TRACEKIT_SYSCALL_HOOKS");

    if (forced && *forced)
        return !strcmp(forced, "classic");
    if (!kernel_preempts() || !kernel_types_have("trace_call_bpf_faultable", BTF_KIND_FUNC))
        return false;
    if (tracepoint_id(hooks[0].event) >= 0)
        return true;
    log_warning("without tracefs this kernel may skip syscalls, which are counted as skipped; "
                "mount it on /sys/kernel/tracing");
    return false;
}

static void set_loaded(struct bpf_object *object, const char *prefix, const char *ending,
                       bool is_loaded)
{
    char name[64];

    snprintf(name, sizeof(name), "%s%s", prefix, ending);

    struct bpf_program *program = bpf_object__find_program_by_name(object, name);
    if (program)
        bpf_program__set_autoload(program, is_loaded);
}

void syscall_hooks_choose_named(struct bpf_object *object, const char *prefix, bool are_wanted)
{
    bool is_classic = are_wanted && needs_classic();

    if (are_wanted)
        log_debug("using the %s syscall hooks", is_classic ? "classic" : "BTF");
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
        set_loaded(object, prefix, hooks[i].btf_program, are_wanted && !is_classic);
        set_loaded(object, prefix, hooks[i].classic_program, is_classic);
    }
}

void syscall_hooks_choose(struct bpf_object *object, bool are_wanted)
{
    syscall_hooks_choose_named(object, "", are_wanted);
}

static const struct hook *classic_hook_of(const struct bpf_program *program)
{
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        if (strstr(bpf_program__name(program), hooks[i].classic_program))
            return &hooks[i];
    return NULL;
}

bool syscall_hooks_is_classic(const struct bpf_program *program)
{
    return classic_hook_of(program);
}

struct bpf_link *syscall_hooks_attach_classic(const struct bpf_program *program)
{
    long id = tracepoint_id(classic_hook_of(program)->event);

    if (id < 0) {
        errno = (int)-id;
        return NULL;
    }

    /* The program runs on every CPU, whichever one the event is opened on. */
    struct perf_event_attr event = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event), .config = (__u64)id};
    int fd =
        (int)syscall(SYS_perf_event_open, &event, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;

    struct bpf_link *link = bpf_program__attach_perf_event(program, fd);
    int error = errno;
    if (link)
        ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    else
        close(fd);
    errno = error;
    return link;
}

#include "core/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/core/core.h"
#include "core/file.h"
#include "core/kernel_types.h"
#include "core/log.h"
#include "core/shortage.h"
#include "core/verification.h"

#define ITERATOR_READ_BYTES (32 * KIB)
#define SPARE_DESCRIPTORS 3
#define BACKUP_SUFFIX "_backup"

PRINTF_LIKE(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
    return log_is_verbose() && level != LIBBPF_DEBUG ? vfprintf(stderr, format, args) : 0;
}

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & (1U << capability % 32);
}

static struct rlimit first_descriptor_limit;

/* Rings and probes take descriptors by the hundred. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        first_descriptor_limit = limit;
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int loader_prepare(void)
{
    libbpf_set_print(print_libbpf);
    shortage_explain_crashes();
    if (!has_capability(CAP_SYS_ADMIN) &&
        !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
        log_error("tracing needs root, or CAP_BPF and CAP_PERFMON; run it with sudo");
        return -EPERM;
    }
    if (access(KERNEL_TYPES_PATH, R_OK) && !kernel_types()) {
        log_error("the kernel has no BTF (" KERNEL_TYPES_PATH "); mount /sys, or use a kernel "
                  "built with CONFIG_DEBUG_INFO_BTF=y");
        return -ENOENT;
    }
    raise_descriptor_limit();
    return 0;
}

static bool has_descriptors(unsigned count)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t fd = 0; count && fd < limit.rlim_cur; fd++)
        count -= fcntl((int)fd, F_GETFD) < 0;
    return !count;
}

/* libbpf reports a file that it could not open as a feature that is missing, so this asks first. */
static int check_descriptors(struct bpf_object *object)
{
    unsigned count = SPARE_DESCRIPTORS;
    struct bpf_program *program;
    struct bpf_map *map;

    bpf_object__for_each_program (program, object)
        count += bpf_program__autoload(program);
    bpf_object__for_each_map (map, object)
        count += bpf_map__autocreate(map);
    return has_descriptors(count) ? 0 : -EMFILE;
}

int loader_explain(const char *action, int error)
{
    const char *remedy =
        "this needs a kernel with the BPF tracing of Linux 5.15; --verbose says more";

    if (error == -EMFILE || !has_descriptors(SPARE_DESCRIPTORS)) {
        error = -EMFILE;
        remedy = "raise the limit with ulimit -n";
    } else if (error == -ENOMEM || memory_is_short()) {
        log_error(
            "cannot %s: out of memory; free some, raise ulimit -v, or ask for smaller buffers",
            action);
        return -ENOMEM;
    } else if (error == -EPERM) {
        remedy = "run it as root, outside a user namespace, and check for lockdown or seccomp";
    }
    log_error("cannot %s: %s; %s", action, strerror(-error), remedy);
    return error;
}

static void start_anew_with_whole_types(void)
{
    struct out words = OUT_MEMORY;
    char path[PATH_MAX];
    size_t most_bytes = (size_t)sysconf(_SC_ARG_MAX), count = 0;
    char *text = out_reserve(&words, most_bytes);
    ssize_t length = text ? file_read_text("/proc/self/cmdline", text, most_bytes) : 0;
    char **argv = length > 0 ? calloc((size_t)length + 1, sizeof(*argv)) : NULL;

    for (ssize_t at = 0; argv && at < length; at += (ssize_t)strlen(text + at) + 1)
        argv[count++] = text + at;
    if (argv && !setenv(KERNEL_TYPES_CHOICE, "whole", true)) {
        log_debug("the load failed; trying again with all of the kernel's types");
        setrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
        /* By its own path, from which a process takes its name. */
        execv(realpath("/proc/self/exe", path) ? path : "/proc/self/exe", argv);
    }
    free((void *)argv);
    out_free(&words);
}

/* Before 6.1 a program that allocates may deadlock the kernel, which warns of it in its log. */
static void preallocate_where_needed(struct bpf_object *object)
{
    struct bpf_map *map;

    bpf_object__for_each_map (map, object) {
        enum bpf_map_type type = bpf_map__type(map);
        uint32_t flags = bpf_map__map_flags(map);

        if ((type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_PERCPU_HASH) &&
            flags & BPF_F_NO_PREALLOC && bpf_map__autocreate(map) &&
            !kernel_types_have("bpf_mem_alloc", BTF_KIND_STRUCT))
            bpf_map__set_map_flags(map, flags & ~(uint32_t)BPF_F_NO_PREALLOC);
    }
}

int loader_load(struct bpf_object_skeleton *skeleton, struct core_config *config)
{
    struct bpf_object *object = *skeleton->obj;
    int error = kernel_types_prepare(object);

    if (error)
        return loader_explain("read the kernel's types", error);

    const char *hook = kernel_types_missing_hook(object);
    if (hook) {
        log_error("this kernel lacks the BPF hook '%s', which these options need", hook);
        return -ENOENT;
    }
    config->kiocb_type_id = kernel_types_cast().kiocb_id;
    preallocate_where_needed(object);
    error = check_descriptors(object);
    if (!error)
        error = verification_finish(bpf_object__load_skeleton(skeleton));
    if (error && error != -EPERM && error != -EMFILE && error != -ENOMEM && !memory_is_short() &&
        kernel_types_are_cut())
        start_anew_with_whole_types();
    /* CMD is not to inherit it. */
    unsetenv(KERNEL_TYPES_CHOICE);
    return error ? loader_explain("load the BPF programs", error) : 0;
}

int loader_run_iterator(struct bpf_link *link, struct out *output)
{
    int fd = bpf_iter_create(bpf_link__fd(link));
    char buffer[ITERATOR_READ_BYTES];
    ssize_t got;

    if (fd < 0)
        return fd;
    /* EAGAIN means that many objects in a row gave no output. */
    while ((got = read(fd, buffer, sizeof(buffer))) > 0 ||
           (got < 0 && (errno == EAGAIN || errno == EINTR)))
        if (got > 0 && output)
            out_bytes(output, buffer, (size_t)got);

    int error = got < 0 ? -errno : output ? output->error : 0;
    close(fd);
    return error;
}

static uint64_t misses_of(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 size_bytes = sizeof(info);

    if (bpf_program__fd(program) < 0 ||
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size_bytes))
        return 0;
    return info.recursion_misses;
}

/* A program with a twin named NAME_backup misses an event only if both were skipped. */
uint64_t loader_count_skipped(struct bpf_object *object)
{
    struct bpf_program *program;
    uint64_t total = 0;

    bpf_object__for_each_program (program, object) {
        const char *name = bpf_program__name(program);
        char backup_name[128];

        if (!bpf_program__autoload(program) || strstr(name, BACKUP_SUFFIX))
            continue;
        snprintf(backup_name, sizeof(backup_name), "%s" BACKUP_SUFFIX, name);

        const struct bpf_program *backup = bpf_object__find_program_by_name(object, backup_name);
        total += backup ? min_u64(misses_of(program), misses_of(backup)) : misses_of(program);
    }
    return total;
}

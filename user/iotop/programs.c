#include "iotop/programs.h"

#include <bpf/btf.h>
#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/syscall_hooks.h"
#include "iotop/calls.h"

#include "iotop.skel.h"

/* The tracepoint's prototype, whose first parameter is the kernel's own; or NULL. */
static const struct btf_type *tracepoint(const struct btf *types, const char *type_name)
{
    int id = btf__find_by_name_kind(types, type_name, BTF_KIND_TYPEDEF);

    if (id <= 0)
        return NULL;

    const struct btf_type *pointer = btf__type_by_id(types, btf__type_by_id(types, id)->type);
    return btf__type_by_id(types, pointer->type);
}

static bool is_pointer(const struct btf *types, const struct btf_type *prototype, int argument)
{
    return prototype && argument + 1 < btf_vlen(prototype) &&
           btf_is_ptr(btf__type_by_id(types, btf_params(prototype)[argument + 1].type));
}

static void choose_uring(struct iotop_bpf *skeleton, const struct btf *types)
{
    const struct btf_type *complete = tracepoint(types, "btf_trace_io_uring_complete");
    bool names_request = is_pointer(types, complete, 1);
    bool has_new_submit = names_request && tracepoint(types, "btf_trace_io_uring_submit_req");

    if (complete && !names_request)
        log_warning("this kernel is too old to count io_uring's logical I/O; disk I/O is counted");
    skeleton->rodata->config.uring_passes_cqe = names_request && is_pointer(types, complete, 2);
    bpf_program__set_autoload(skeleton->progs.on_uring_complete, names_request);
    bpf_program__set_autoload(skeleton->progs.on_uring_submit, has_new_submit);
    bpf_program__set_autoload(
        skeleton->progs.on_uring_submit_sqe,
        names_request && !has_new_submit &&
            is_pointer(types, tracepoint(types, "btf_trace_io_uring_submit_sqe"), 0));
    bpf_program__set_autoload(skeleton->progs.on_uring_overflow,
                              names_request &&
                                  tracepoint(types, "btf_trace_io_uring_cqe_overflow"));
}

static void choose_files(struct iotop_bpf *skeleton, const struct btf *types,
                         const struct program_needs *needs)
{
    bool has_folios = needs->files && tracepoint(types, "btf_trace_writeback_dirty_folio");

    skeleton->rodata->config.has_files = needs->files;
    skeleton->rodata->config.has_paths = needs->paths;
    bpf_program__set_autoload(skeleton->progs.on_dirty_folio, has_folios);
    bpf_program__set_autoload(skeleton->progs.on_dirty_page, needs->files && !has_folios);
    bpf_program__set_autoload(skeleton->progs.on_bio, needs->files);
}

int programs_choose(struct iotop_bpf *skeleton, const struct program_needs *needs)
{
    struct iotop_config *config = &skeleton->rodata->config;
    struct btf *types = btf__load_vmlinux_btf();

    if (!types)
        return loader_explain("read the kernel's types", -errno);
    choose_uring(skeleton, types);
    choose_files(skeleton, types, needs);
    btf__free(types);

    if (access("/proc/self/io", F_OK))
        log_warning("this kernel lacks CONFIG_TASK_IO_ACCOUNTING, so disk bytes will read 0");
    calls_configure(config);
    config->started_ns = clock_kernel_ns();
    config->page_shift = (__u8)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
    config->has_titles = needs->titles;
    bpf_program__set_autoload(skeleton->progs.on_exec, needs->titles);
    bpf_program__set_autoload(skeleton->progs.on_signal, needs->titles);
    bpf_program__set_autoload(skeleton->progs.on_fork, needs->forks);
    syscall_hooks_choose(skeleton->obj, true);
    return 0;
}

#include "iotop/programs.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/kernel_types.h"
#include "core/loader.h"
#include "core/syscall_hooks.h"
#include "iotop/calls.h"

#include "iotop.skel.h"

enum kernel_feature {
    TRACE_URING_COMPLETE,
    TRACE_URING_SUBMIT,
    TRACE_URING_SUBMIT_SQE,
    TRACE_URING_OVERFLOW,
    TRACE_DIRTY_FOLIO,
    TRACE_PROCESS_EXIT,
    KERNEL_FEATURE_COUNT,
};

struct kernel_features {
    const struct btf *types;
    int ids[KERNEL_FEATURE_COUNT]; /* 0 for what the kernel lacks */
};

/* In one pass, since each search of the kernel's types takes most of a millisecond. */
static void find_features(struct kernel_features *kernel)
{
    static const char *const wanted[KERNEL_FEATURE_COUNT] = {
        "btf_trace_io_uring_complete",     "btf_trace_io_uring_submit_req",
        "btf_trace_io_uring_submit_sqe",   "btf_trace_io_uring_cqe_overflow",
        "btf_trace_writeback_dirty_folio", "btf_trace_sched_process_exit",
    };

    for (__u32 id = 1, count = btf__type_cnt(kernel->types); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(kernel->types, id);

        for (size_t i = 0; btf_is_typedef(type) && i < ARRAY_LEN(wanted); i++)
            if (!strcmp(btf__name_by_offset(kernel->types, type->name_off), wanted[i]))
                kernel->ids[i] = (int)id;
    }
}

/* The tracepoint's prototype, whose first parameter is the kernel's own; or NULL. */
static const struct btf_type *tracepoint(const struct kernel_features *kernel,
                                         enum kernel_feature feature)
{
    const struct btf *types = kernel->types;
    int id = kernel->ids[feature];

    return id ? btf__type_by_id(types,
                                btf__type_by_id(types, btf__type_by_id(types, id)->type)->type)
              : NULL;
}

static bool is_pointer(const struct btf *types, const struct btf_type *prototype, int argument)
{
    return prototype && argument + 1 < btf_vlen(prototype) &&
           btf_is_ptr(btf__type_by_id(types, btf_params(prototype)[argument + 1].type));
}

static void choose_uring(struct iotop_bpf *skeleton, const struct kernel_features *kernel)
{
    const struct btf_type *complete = tracepoint(kernel, TRACE_URING_COMPLETE);
    bool names_request =
        is_pointer(kernel->types, complete, 1) && kernel_types_have("io_kiocb", BTF_KIND_STRUCT);
    bool has_new_submit = names_request && tracepoint(kernel, TRACE_URING_SUBMIT);

    bpf_program__set_autoload(skeleton->progs.on_uring_use, complete && !names_request);
    skeleton->rodata->config.uring_passes_cqe =
        names_request && is_pointer(kernel->types, complete, 2);
    bpf_program__set_autoload(skeleton->progs.on_uring_complete, names_request);
    bpf_program__set_autoload(skeleton->progs.on_uring_submit, has_new_submit);
    bpf_program__set_autoload(
        skeleton->progs.on_uring_submit_sqe,
        names_request && !has_new_submit &&
            is_pointer(kernel->types, tracepoint(kernel, TRACE_URING_SUBMIT_SQE), 0));
    bpf_program__set_autoload(skeleton->progs.on_uring_overflow,
                              names_request && tracepoint(kernel, TRACE_URING_OVERFLOW));
}

static void choose_files(struct iotop_bpf *skeleton, const struct kernel_features *kernel,
                         const struct program_needs *needs)
{
    bool has_folios = needs->files && tracepoint(kernel, TRACE_DIRTY_FOLIO);

    skeleton->rodata->config.has_files = needs->files;
    skeleton->rodata->config.has_paths = needs->paths;
    bpf_program__set_autoload(skeleton->progs.on_dirty_folio, has_folios);
    bpf_program__set_autoload(skeleton->progs.on_dirty_page, needs->files && !has_folios);
    bpf_program__set_autoload(skeleton->progs.on_bio, needs->files);
}

/* From 6.16 a process still has its memory at sched_process_exit, which gained an argument then. */
static void choose_titles(struct iotop_bpf *skeleton, const struct kernel_features *kernel,
                          const struct program_needs *needs)
{
    const struct btf_type *at_exit = tracepoint(kernel, TRACE_PROCESS_EXIT);
    bool must_ask_early = needs->titles && (!at_exit || btf_vlen(at_exit) < 3);

    skeleton->rodata->config.has_titles = needs->titles;
    bpf_program__set_autoload(skeleton->progs.on_exec, must_ask_early || needs->execs);
    bpf_program__set_autoload(skeleton->progs.on_signal, must_ask_early);
    if (!must_ask_early) {
        bpf_program__set_autoload(skeleton->progs.sys_enter_btf, false);
        bpf_program__set_autoload(skeleton->progs.sys_enter_classic, false);
    }
}

int iotop_choose_programs(struct iotop_bpf *skeleton, const struct program_needs *needs)
{
    struct iotop_config *config = &skeleton->rodata->config;
    struct kernel_features kernel = {.types = kernel_types()};

    if (!kernel.types)
        return loader_explain("read the kernel's types", -errno);
    find_features(&kernel);
    syscall_hooks_choose(skeleton->obj, true);
    choose_titles(skeleton, &kernel, needs);
    choose_uring(skeleton, &kernel);
    choose_files(skeleton, &kernel, needs);
    calls_configure(config);
    config->page_shift = (__u8)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
    return 0;
}

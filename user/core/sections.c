#include "core/sections.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "bpf/core/core.h"
#include "core/kernel_types.h"
#include "core/util.h"
#include "core/verification.h"

static const struct section {
    const char *pattern;
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    __u32 flags;
} sections[] = {
    {"tp_btf+", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, 0},
    {"iter+", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, 0},
    {"iter.s+", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, BPF_F_SLEEPABLE},
    {"tracepoint", BPF_PROG_TYPE_TRACEPOINT, 0, 0},
    {"perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, 0},
};

/*
 * Not left to libbpf as a weak symbol: 5.15 refuses one even in dead code, and libbpf 1.1 goes on
 * to search the modules for it, which needs CAP_SYS_ADMIN.
 */
static void link_casts(struct bpf_program *program, __u32 function_id)
{
    struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);

    for (size_t i = 0; function_id && i < bpf_program__insn_cnt(program); i++) {
        if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
            code[i].imm == CAST_PLACEHOLDER) {
            code[i].src_reg = BPF_PSEUDO_KFUNC_CALL;
            code[i].imm = (__s32)function_id;
        }
    }
}

static int finish_program(struct bpf_program *program, struct bpf_prog_load_opts *options,
                          long section)
{
    options->prog_flags |= sections[section].flags;
    options->attach_prog_fd = 0;
    options->attach_btf_id = kernel_types_hook_id(program);
    link_casts(program, kernel_types_cast().function_id);
    /* A second try is left to libbpf, which shows why a program was refused. */
    return kernel_types_are_cut() ? verification_defer(program, options) : 0;
}

static int attach_tracepoint(const struct bpf_program *program, long section,
                             struct bpf_link **link)
{
    (void)section;
    *link = bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

const struct bpf_object_open_opts *sections_open_options(void)
{
    static struct bpf_object_open_opts options = {.sz = sizeof(options)};
    static bool is_registered;

    for (size_t i = 0; !is_registered && i < ARRAY_LEN(sections); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)i,
                    .prog_prepare_load_fn = finish_program,
                    .prog_attach_fn =
                        sections[i].attach_type == BPF_TRACE_RAW_TP ? attach_tracepoint : NULL);

        libbpf_register_prog_handler(sections[i].pattern, sections[i].type, sections[i].attach_type,
                                     &handler);
    }
    is_registered = true;
    options.btf_custom_path = kernel_types_subset_path();
    return &options;
}

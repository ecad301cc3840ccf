#include "flow/programs.h"

#include <bpf/bpf.h>

#include "core/syscall_hooks.h"
#include "flow.skel.h"

static void choose_block(struct flow_bpf *bpf, bool is_wanted)
{
    bpf_program__set_autoload(bpf->progs.block_made, is_wanted);
    bpf_program__set_autoload(bpf->progs.block_merged, is_wanted);
    bpf_program__set_autoload(bpf->progs.block_issued, is_wanted);
    bpf_program__set_autoload(bpf->progs.block_done, is_wanted);
    bpf_program__set_autoload(bpf->progs.block_done_backup, is_wanted);
    bpf_program__set_autoload(bpf->progs.block_sweep, is_wanted);
    bpf_map__set_autocreate(bpf->maps.block_owners, is_wanted);
    bpf_map__set_autocreate(bpf->maps.block_requests, is_wanted);
}

static void choose_io_wait(struct flow_bpf *bpf, bool is_wanted)
{
    bpf_program__set_autoload(bpf->progs.io_wait_begins, is_wanted);
    bpf_program__set_autoload(bpf->progs.io_wait_ends, is_wanted);
    bpf_map__set_autocreate(bpf->maps.io_wait_starts, is_wanted);
}

static void choose_probes(struct flow_bpf *bpf, const struct flow_options *options)
{
    bool is_python = options->language == LANGUAGE_PYTHON;

    bpf_program__set_autoload(bpf->progs.function_probe, options->pattern_count > 0);
    bpf_program__set_autoload(bpf->progs.perl_probe, options->language == LANGUAGE_PERL);
    bpf_program__set_autoload(bpf->progs.python_switch, is_python);
    bpf_program__set_autoload(bpf->progs.python_entry, is_python);
    bpf_program__set_autoload(bpf->progs.python_return, is_python);
    bpf_map__set_autocreate(bpf->maps.__bpf_usdt_specs, is_python);
    bpf_map__set_autocreate(bpf->maps.__bpf_usdt_ip_to_spec_id, is_python);
    bpf->rodata->calls_config.wants_stack_point = options->pattern_count > 0;
}

void programs_choose(struct flow_bpf *bpf, const struct flow_options *options)
{
    bool shows_calls = options->report != REPORT_BY_PROCESS;

    syscall_hooks_choose(bpf->obj, shows_calls && call_selection_has_syscalls(&options->selection));
    calls_plan(&bpf->rodata->calls_config, &options->selection,
               options->report == REPORT_EVENTS ? CALL_DETAIL_ARGUMENTS : CALL_DETAIL_NONE,
               options->data_bytes);
    choose_block(bpf, shows_calls && call_selection_has_block(&options->selection));
    choose_io_wait(bpf, !shows_calls);
    choose_probes(bpf, options);
    bpf_program__set_autoload(bpf->progs.calls_signal, options->report == REPORT_EVENTS);
}

void programs_count_missed(struct flow_bpf *bpf)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);

    if (bpf_program__autoload(bpf->progs.block_sweep))
        bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.block_sweep), &run);
}

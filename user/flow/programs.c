#include "flow/programs.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "core/loader.h"
#include "core/log.h"
#include "core/syscall_hooks.h"
#include "flow.skel.h"
#include "flow/path_filter.h"
#include "waits/programs.h"

/* Longer calls are sent even if --min is longer still, which bounds how long other records wait. */
#define LONGEST_DEFERRAL_NS (100 * NS_PER_MS)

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
    bpf_program__set_autoload(bpf->progs.list_processes, is_wanted);
    bpf_map__set_autocreate(bpf->maps.io_wait_starts, is_wanted);
}

static void choose_deferral(struct flow_bpf *bpf, const struct flow_options *options)
{
    bool is_table = options->report == REPORT_BY_CALL;
    bool has_functions = options->pattern_count || options->language;
    struct call_deferral deferral = {
        .send_ns = options->least_ns,
        .sum_ns = options->least_ns,
        .wants_sums = is_table && !options->path_count,
        .wants_failures_only = options->wants_failures_only,
    };

    /* A function's self time needs each syscall under it. */
    if ((is_table && has_functions) ||
        !(deferral.send_ns || deferral.wants_sums || deferral.wants_failures_only))
        return;
    if (deferral.wants_sums)
        deferral.send_ns = options->wants_why ? flow_least_explained_ns(options) : UINT64_MAX;
    /* With -Z no entry is shown, so nothing waits for one. */
    if (!deferral.wants_failures_only)
        deferral.send_ns = min_u64(deferral.send_ns, LONGEST_DEFERRAL_NS);
    calls_defer(&bpf->rodata->calls_config, deferral);
}

static void choose_explanations(struct flow_bpf *bpf, const struct flow_options *options)
{
    struct explain_config *config = &bpf->rodata->explain_config;
    struct waits_config *waits = &bpf->rodata->waits_config;

    config->is_on = true;
    config->least_ns = flow_least_explained_ns(options);
    config->wants_failures_only = options->wants_failures_only;
    path_filter_compile(&config->paths, options->paths, options->path_count);
    if (!options->wants_why)
        return;
    config->only_syscalls =
        !options->pattern_count && !options->language && !options->wants_requests;
    /* A slow syscall is mostly one sleep, and a slow function often several. */
    waits->stack_ns = config->least_ns / (options->pattern_count || options->language ? 10 : 2);
    waits->sleep_ns = config->least_ns / 20;
    waits_configure(bpf->obj, waits);
}

void programs_choose(struct flow_bpf *bpf, const struct flow_options *options)
{
    const struct call_deferral *deferral = &bpf->rodata->calls_config.deferral;
    bool shows_calls = options->report != REPORT_BY_PROCESS;
    bool has_syscalls = shows_calls && call_selection_has_syscalls(&options->selection);
    bool has_block = shows_calls && call_selection_has_block(&options->selection);

    syscall_hooks_choose(bpf->obj, has_syscalls && !flow_explains_calls(options));
    syscall_hooks_choose_named(bpf->obj, "explained_",
                               has_syscalls && flow_explains_calls(options));
    if (flow_explains_calls(options))
        choose_explanations(bpf, options);
    calls_plan(&bpf->rodata->calls_config, &options->selection,
               options->report == REPORT_EVENTS || options->path_count ? CALL_DETAIL_ARGUMENTS
                                                                       : CALL_DETAIL_NONE,
               options->data_bytes);
    /* A scan cannot tell which goroutine a thread is running. */
    if (has_syscalls && !bpf->rodata->calls_config.follows_goroutines)
        choose_deferral(bpf, options);
    bpf_map__set_autocreate(bpf->maps.call_sums, deferral->wants_sums);
    bpf_program__set_autoload(bpf->progs.deferred_request,
                              has_block && programs_defer_entries(bpf));
    bpf_program__set_autoload(bpf->progs.find_open_calls,
                              has_syscalls && !options->wants_failures_only &&
                                  (deferral->is_on || !options->targets.command));
    choose_block(bpf, has_block);
    choose_io_wait(bpf, !shows_calls);
    bpf_program__set_autoload(bpf->progs.calls_signal, options->report == REPORT_EVENTS);
}

bool programs_defer_entries(const struct flow_bpf *bpf)
{
    const struct call_deferral *deferral = &bpf->rodata->calls_config.deferral;

    return deferral->is_on && !deferral->wants_failures_only;
}

void programs_count_missed(struct flow_bpf *bpf)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);

    if (bpf_program__autoload(bpf->progs.block_sweep))
        bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.block_sweep), &run);
}

/* Room for one value of a per-CPU map. */
static void *new_values(size_t value_bytes, size_t *cpu_count)
{
    int count = libbpf_num_possible_cpus();

    *cpu_count = count > 0 ? (size_t)count : 1;
    return calloc(*cpu_count, value_bytes);
}

int programs_count_unsent(const struct flow_bpf *bpf, uint64_t *count)
{
    size_t cpu_count;
    struct unsent_calls *values = new_values(sizeof(*values), &cpu_count);

    if (!values)
        return log_no_memory();

    int error = bpf_map_lookup_elem(bpf_map__fd(bpf->maps.unsent_calls), &(uint32_t){0}, values);
    *count = 0;
    for (size_t cpu = 0; cpu < cpu_count; cpu++)
        *count += (uint64_t)(values[cpu].on_entry + values[cpu].on_exit);
    free(values);
    return error ? loader_explain("read the counts of calls", error) : 0;
}

int programs_read_sums(const struct flow_bpf *bpf, struct writer *table)
{
    if (!bpf->rodata->calls_config.deferral.wants_sums)
        return 0;

    size_t cpu_count;
    struct call_sum *values = new_values(sizeof(*values), &cpu_count);
    if (!values)
        return log_no_memory();

    int fd = bpf_map__fd(bpf->maps.call_sums), error = 0;
    struct call_sum_key key;
    for (void *previous = NULL; !error && !bpf_map_get_next_key(fd, previous, &key);
         previous = &key) {
        error = bpf_map_lookup_elem(fd, &key, values);
        for (size_t cpu = 0; !error && cpu < cpu_count; cpu++)
            call_table_add_sum(table, syscall_at(key.index)->name, &values[cpu]);
    }
    free(values);
    return error ? loader_explain("read the sums of calls", error) : 0;
}

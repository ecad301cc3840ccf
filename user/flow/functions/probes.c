#include "flow/functions/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "core/loader.h"
#include "core/log.h"
#include "flow/functions/choice.h"
#include "flow/functions/overhead.h"
#include "flow.skel.h"
#include "probes/cost.h"

/* The kernel's ENOTSUPP, which libc has no text for. */
#define INSTRUCTION_REFUSED 524

struct probes {
    struct probe_choice choice;
    struct probe_site *sites; /* the kernel's table */
    struct overhead *overhead;
    bool is_per_process, has_told_of_forks, has_told_of_upgrade, has_told_of_trap;
};

bool probes_are_wanted(const struct flow_options *options)
{
    return options->pattern_count || options->language || options->functions.usdt_count;
}

void probes_choose_programs(struct flow_bpf *bpf, const struct flow_options *options)
{
    bool is_python = options->language == LANGUAGE_PYTHON, has_usdt = options->functions.usdt_count;
    bool is_wanted = probes_are_wanted(options);

    bpf_program__set_autoload(bpf->progs.function_probe, options->pattern_count > 0);
    bpf_program__set_autoload(bpf->progs.static_probe, has_usdt);
    bpf_program__set_autoload(bpf->progs.idle_probe, is_wanted);
    bpf_program__set_autoload(bpf->progs.mark_probes_off,
                              options->functions.max_overhead_percent > 0);
    bpf_program__set_autoload(bpf->progs.perl_probe, options->language == LANGUAGE_PERL);
    bpf_program__set_autoload(bpf->progs.python_switch, false);
    bpf_program__set_autoload(bpf->progs.python_resume, false);
    bpf_program__set_autoload(bpf->progs.python_entry, is_python);
    bpf_program__set_autoload(bpf->progs.python_return, is_python);
    bpf_map__set_autocreate(bpf->maps.probe_sites, is_wanted);
    bpf_map__set_autocreate(bpf->maps.probe_captures, is_wanted);
    bpf_map__set_autocreate(bpf->maps.probe_last_cookies, is_wanted);
    bpf_map__set_autocreate(bpf->maps.python_threads, is_python);
    bpf_map__set_autocreate(bpf->maps.__bpf_usdt_specs, is_python);
    bpf_map__set_autocreate(bpf->maps.__bpf_usdt_ip_to_spec_id, is_python);
    bpf->rodata->calls_config.wants_stack_point = options->pattern_count > 0;
}

struct probes *probes_new(const struct flow_options *options, struct flow_bpf *bpf,
                          const struct launch *launch)
{
    struct probes *probes = malloc(sizeof(*probes));

    if (!probes) {
        log_no_memory();
        return NULL;
    }
    *probes = (struct probes){.choice = {.options = options, .bpf = bpf, .launch = launch}};
    if (probe_choice_make(&probes->choice)) {
        probes_free(probes);
        return NULL;
    }
    return probes;
}

void probes_detach(struct probes *probes)
{
    probe_group_detach(probes->choice.group);
}

static size_t sites_bytes(const struct probes *probes)
{
    return probes->choice.catalog.site_count * sizeof(*probes->sites);
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    overhead_stop(probes->overhead);
    if (probes->sites)
        munmap(probes->sites, sites_bytes(probes));
    probe_choice_clear(&probes->choice);
    free(probes);
}

static int store_tables(struct probes *probes, const struct probe_costs *costs)
{
    struct catalog *catalog = &probes->choice.catalog;
    struct flow_bpf *bpf = probes->choice.bpf;
    void *table = mmap(NULL, sites_bytes(probes), PROT_READ | PROT_WRITE, MAP_SHARED,
                       bpf_map__fd(bpf->maps.probe_sites), 0);
    int error = 0;

    if (table == MAP_FAILED)
        return -errno;
    probes->sites = table;
    for (size_t i = 0; i < catalog->site_count; i++) {
        probes->sites[i] = catalog->sites[i].probe;
        probes->sites[i].trap_ns = costs->trap_ns[catalog->sites[i].trap];
    }
    /* A call in Perl is three hits, of which one is on a return. */
    if (probes->choice.options->language == LANGUAGE_PERL)
        probes->sites[0].trap_ns =
            (2 * costs->trap_ns[TRAP_EMULATED] + costs->trap_ns[TRAP_STEPPED]) / 3;
    for (uint32_t i = 1; !error && i < catalog->capture_count; i++)
        error = bpf_map_update_elem(bpf_map__fd(bpf->maps.probe_captures), &i,
                                    &catalog->captures[i], BPF_ANY);
    return error;
}

static void warn_of_copies(const struct probe_choice *choice)
{
    const struct probe_file *file = NULL;

    for (size_t i = 0; !file && i < choice->family.count; i++)
        if ((file = probe_group_find_copied(choice->group, choice->family.pids[i])))
            log_warning("process %d runs a copy of the code of %s, as for huge pages; calls there "
                        "cannot be seen",
                        choice->family.pids[i], probe_file_path(file));
}

static int place(struct probes *probes)
{
    struct probe_choice *choice = &probes->choice;
    int error = probe_group_attach(choice->group, EVERY_PROCESS, true);

    if (!error && choice->launch)
        error = probe_group_attach(choice->group, launch_pid(choice->launch), true);
    /* Again, because forks are reported only from now on. */
    if (!error)
        error = family_find(&choice->family, &choice->options->targets);
    for (size_t i = 0; !error && i < choice->family.count; i++)
        error = probe_group_attach(choice->group, choice->family.pids[i], true);
    if (!error)
        warn_of_copies(choice);
    return error;
}

static int explain_failure(int error)
{
    if (error == -EINTR)
        log_error("interrupted while placing the probes");
    else if (error == -INSTRUCTION_REFUSED)
        log_error("the kernel refuses to probe one of these functions; use a narrower pattern");
    else if (error == -EINVAL)
        log_error("the kernel refuses one of these probes; another tracer may have a probe of "
                  "another kind on that instruction");
    else if (error == -EACCES)
        log_error("cannot place the probes: %s; that needs root, or CAP_SYS_ADMIN",
                  strerror(-error));
    else
        loader_explain("place the probes", error);
    return error;
}

int probes_attach(struct probes *probes)
{
    struct probe_choice *choice = &probes->choice;
    struct probe_costs costs = {0};
    int error = probe_costs_measure(choice->bpf->progs.idle_probe, &costs);

    log_debug("a hit costs %u ns, %u ns with a single step, and %u ns in a uretprobe",
              costs.trap_ns[TRAP_EMULATED], costs.trap_ns[TRAP_STEPPED],
              costs.trap_ns[TRAP_URETPROBE]);
    if (!error)
        error = store_tables(probes, &costs);
    if (error)
        return explain_failure(error);
    probes->is_per_process = probe_group_is_per_process(choice->group);
    probes->overhead = overhead_start(&(struct overhead_options){
        .catalog = &choice->catalog,
        .sites = probes->sites,
        .group = choice->group,
        .limit_percent = choice->options->functions.max_overhead_percent,
        .mark_program_fd = bpf_program__fd(choice->bpf->progs.mark_probes_off)});
    if (!probes->overhead)
        return -EAGAIN;
    error = place(probes);
    return error ? explain_failure(error) : 0;
}

static void follow_new_process(struct probes *probes, pid_t pid)
{
    int error = probe_group_attach(probes->choice.group, pid, false);

    if (!probes->has_told_of_forks)
        log_warning("process %d and other new ones are probed only once they are seen, so their "
                    "first function calls may be missing",
                    pid);
    probes->has_told_of_forks = true;
    if (error && error != -EINTR)
        log_warning("the functions of process %d are not traced: %s", pid, strerror(-error));
}

/* A restart of a target by name, unit or container shows only as an exec. */
static void follow_exec(struct probes *probes, pid_t pid)
{
    const struct probe_file *replaced =
        probes->has_told_of_upgrade ? NULL : probe_files_find_replaced(&probes->choice.files, pid);

    if (replaced) {
        probes->has_told_of_upgrade = true;
        log_warning("%s has been replaced, and the new file has no probes; run flow again",
                    probe_file_path(replaced));
    }
    if (probes->is_per_process && !probe_group_has_process(probes->choice.group, pid))
        follow_new_process(probes, pid);
}

static void explain_trap(struct probes *probes, const struct record *exit)
{
    int status = (int)exit->detail;

    if (probes->has_told_of_trap || !WIFSIGNALED(status) || WTERMSIG(status) != SIGTRAP)
        return;
    probes->has_told_of_trap = true;
    log_warning(
        "process %u died of SIGTRAP. If it copies its code as it starts, as for huge pages, "
        "it copied our probes too: do not start it while they are in place",
        exit->pid);
}

void probes_take(struct probes *probes, const struct record *record, size_t size_bytes)
{
    struct probe_group *group = probes->choice.group;

    if (record->type == RECORD_EXEC)
        follow_exec(probes, (pid_t)record->pid);
    if (record->type == RECORD_THREAD_EXIT)
        explain_trap(probes, record);
    if (!probes->is_per_process)
        return;
    if (record->type == RECORD_FORK && !probes->choice.options->targets.no_children)
        follow_new_process(probes, (pid_t)record->detail);
    if (record->type != RECORD_THREAD_EXIT || size_bytes < sizeof(struct thread_exit))
        return;
    if (((const struct thread_exit *)record)->is_last)
        probe_group_forget(group, (pid_t)record->pid);
    else if (probe_group_outlive(group, (pid_t)record->pid, (pid_t)record->tid))
        log_warning("the probes in process %u ended with its thread %u and were placed anew; "
                    "calls in between may be missing",
                    record->pid, record->tid);
}

const struct function *probes_functions(const struct probes *probes, size_t *count)
{
    *count = probes->choice.catalog.function_count;
    return probes->choice.catalog.functions;
}

struct catalog *probes_catalog(struct probes *probes)
{
    return &probes->choice.catalog;
}

void probes_report(struct probes *probes)
{
    overhead_stop(probes->overhead);
    probes->overhead = NULL;

    uint64_t hits = 0;
    for (size_t i = 0; probes->sites && i < probes->choice.catalog.site_count; i++)
        hits += probes->sites[i].hits;
    log_debug("the probes were hit %" PRIu64 " times", hits);
}

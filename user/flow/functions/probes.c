#include "flow/functions/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/table.h"
#include "flow/functions/catalog.h"
#include "flow/functions/interpreters.h"
#include "flow.skel.h"

/* The kernel's ENOTSUPP, which libc has no text for. */
#define INSTRUCTION_REFUSED 524

struct probes {
    const struct flow_options *options;
    struct flow_bpf *bpf;
    const struct launch *launch;
    struct family family;
    struct binaries binaries;
    struct catalog catalog;
    struct probe_set *sets;
    size_t set_count, set_capacity;
    pthread_mutex_t lock;      /* of the next two */
    struct table *attachments; /* pid, or EVERY_PROCESS -> struct attachment */
    bool is_detached;
    bool follows_forks, has_told_of_forks;
};

static struct probe_set *add_set(struct probes *probes, const struct binary *binary,
                                 struct bpf_program *program)
{
    if (ARRAY_RESERVE(probes->sets, probes->set_capacity, probes->set_count + 1)) {
        log_no_memory();
        return NULL;
    }
    probes->sets[probes->set_count] = (struct probe_set){.binary = binary, .program = program};
    return &probes->sets[probes->set_count++];
}

static bool may_be_file_wide(const struct probes *probes, const struct binary *binary)
{
    const struct target_options *targets = &probes->options->targets;

    if (!targets->command && !targets->pid_count)
        return true;
    return !targets->no_children && binary->is_executable &&
           !family_shares_executable(&probes->family, binary->fd);
}

static bool is_covered(const struct pattern *patterns, size_t count, const struct binary *binary)
{
    while (count--)
        if (pattern_covers(&patterns[count], binary))
            return true;
    return false;
}

static int match_patterns(struct probes *probes, struct instruction_decoder *decoder,
                          struct pattern *patterns)
{
    size_t count = probes->options->pattern_count;

    for (size_t i = 0; i < count; i++) {
        pattern_parse(&patterns[i], probes->options->patterns[i]);
        if (strchr(patterns[i].object, '/') &&
            !(patterns[i].binary = binaries_add_path(&probes->binaries, patterns[i].object)))
            return -ENOENT;
    }
    for (const struct binary *binary = probes->binaries.first; binary; binary = binary->next) {
        if (!is_covered(patterns, count, binary))
            continue;

        struct probe_set *set = add_set(probes, binary, probes->bpf->progs.function_probe);
        if (!set || catalog_add(&probes->catalog, decoder, patterns, count, set))
            return -EINVAL;
        if (set->count)
            set->is_file_wide = may_be_file_wide(probes, binary);
        else
            probe_set_clear(&probes->sets[--probes->set_count]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!patterns[i].has_matched) {
            pattern_explain_failure(&patterns[i], &probes->binaries);
            return -ENOENT;
        }
    }
    return 0;
}

static int choose_functions(struct probes *probes, struct instruction_decoder *decoder)
{
    const struct catalog *catalog = &probes->catalog;
    struct pattern *patterns = calloc(probes->options->pattern_count, sizeof(*patterns));
    int error = patterns ? match_patterns(probes, decoder, patterns) : log_no_memory();

    free(patterns);
    if (error)
        return error;
    if (!catalog->function_count) {
        log_error("-f: none of the matching functions can be probed safely; try their callers");
        return -ENOTSUP;
    }
    log_debug("%zu probes on %zu functions", catalog->site_count, catalog->function_count);
    probes->bpf->rodata->calls_config.follows_goroutines = catalog->has_go;
    uprobes_prepare(probes->bpf->progs.function_probe);
    return bpf_map__set_max_entries(probes->bpf->maps.probe_sites, (__u32)catalog->site_count);
}

static int add_usdt(struct probes *probes, const struct binary *binary, struct bpf_program *program,
                    const char *name)
{
    struct probe_set *set = add_set(probes, binary, program);

    if (set)
        set->usdt = name;
    return set ? 0 : -ENOMEM;
}

static int choose_python(struct probes *probes)
{
    struct probe_set *set = add_set(probes, NULL, probes->bpf->progs.python_switch);

    if (!set || python_find(&probes->binaries, set))
        return -ENOTSUP;

    const struct binary *python = set->binary;
    int error = add_usdt(probes, python, probes->bpf->progs.python_return, "function__return");
    return error ? error
                 : add_usdt(probes, python, probes->bpf->progs.python_entry, "function__entry");
}

static int choose_perl(struct probes *probes, struct instruction_decoder *decoder)
{
    struct probe_set *set = add_set(probes, NULL, probes->bpf->progs.perl_probe);

    uprobes_prepare(probes->bpf->progs.perl_probe);
    return set ? perl_find(&probes->binaries, decoder, set, &probes->bpf->rodata->perl) : -ENOMEM;
}

static int choose(struct probes *probes)
{
    const struct flow_options *options = probes->options;

    probes->attachments = table_new(sizeof(pid_t), sizeof(struct attachment));
    if (!probes->attachments || family_find(&probes->family, &options->targets))
        return log_no_memory();

    int error = probes->launch
                    ? binaries_add_command(&probes->binaries, launch_path(probes->launch),
                                           options->targets.run_as)
                    : binaries_add_family(&probes->binaries, &probes->family);
    struct instruction_decoder *decoder = error ? NULL : instruction_decoder_new();
    if (!decoder)
        return -EINVAL;
    if (options->language)
        error = options->language == LANGUAGE_PERL ? choose_perl(probes, decoder)
                                                   : choose_python(probes);
    if (!error && options->pattern_count)
        error = choose_functions(probes, decoder);
    instruction_decoder_free(decoder);
    return error;
}

struct probes *probes_new(const struct flow_options *options, struct flow_bpf *bpf,
                          const struct launch *launch)
{
    struct probes *probes = malloc(sizeof(*probes));

    if (!probes) {
        log_no_memory();
        return NULL;
    }
    *probes = (struct probes){
        .options = options, .bpf = bpf, .launch = launch, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (choose(probes)) {
        probes_free(probes);
        return NULL;
    }
    return probes;
}

void probes_detach(struct probes *probes)
{
    pthread_mutex_lock(&probes->lock);
    probes->is_detached = true;
    for (struct table_cursor at = {0}; probes->attachments && table_next(probes->attachments, &at);)
        uprobes_detach_later(at.value);
    pthread_mutex_unlock(&probes->lock);
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    probes_detach(probes);
    uprobes_finish_detaching();
    table_free(probes->attachments);
    for (size_t i = 0; i < probes->set_count; i++)
        probe_set_clear(&probes->sets[i]);
    free(probes->sets);
    catalog_clear(&probes->catalog);
    binaries_clear(&probes->binaries);
    free(probes->family.pids);
    free(probes);
}

static int attach_to(struct probes *probes, pid_t pid)
{
    if (table_find(probes->attachments, &pid))
        return 0;

    struct attachment *attachment = table_insert(probes->attachments, &pid);
    int error = attachment ? 0 : -ENOMEM;
    for (size_t i = 0; !error && i < probes->set_count; i++)
        if (probes->sets[i].is_file_wide == (pid == EVERY_PROCESS))
            error = uprobes_attach(attachment, &probes->sets[i], pid);
    /* The process has ended, and needs no probes. */
    return error == -ESRCH ? 0 : error;
}

static int store_sites(const struct probes *probes)
{
    int fd = bpf_map__fd(probes->bpf->maps.probe_sites), error = 0;

    for (uint32_t i = 0; !error && i < probes->catalog.site_count; i++)
        error = bpf_map_update_elem(fd, &i, &probes->catalog.sites[i], BPF_ANY);
    return error;
}

int probes_attach(struct probes *probes)
{
    int error = store_sites(probes);

    for (size_t i = 0; i < probes->set_count; i++)
        probes->follows_forks |=
            !probes->sets[i].is_file_wide && !probes->options->targets.no_children;
    if (!error)
        error = attach_to(probes, EVERY_PROCESS);
    if (!error && probes->launch)
        error = attach_to(probes, launch_pid(probes->launch));
    /* Again, because forks are reported only from now on. */
    if (!error)
        error = family_find(&probes->family, &probes->options->targets);
    for (size_t i = 0; !error && i < probes->family.count; i++)
        error = attach_to(probes, probes->family.pids[i]);
    if (error == -EINTR)
        log_error("interrupted while placing the probes");
    else if (error == -INSTRUCTION_REFUSED)
        log_error("the kernel refuses to probe one of these functions; use a narrower pattern");
    else if (error == -EACCES)
        log_error("cannot place the probes: %s; that needs root, or CAP_SYS_ADMIN",
                  strerror(-error));
    else if (error)
        loader_explain("place the probes", error);
    return error;
}

static void follow_fork(struct probes *probes, pid_t child)
{
    if (!probes->has_told_of_forks)
        log_warning("process %d and other new children are probed only once their fork is seen, so "
                    "their first function calls may be missing",
                    child);
    probes->has_told_of_forks = true;

    pthread_mutex_lock(&probes->lock);

    int error = probes->is_detached ? 0 : attach_to(probes, child);
    pthread_mutex_unlock(&probes->lock);
    if (error && error != -EINTR)
        log_warning("the functions of process %d are not traced: %s", child, strerror(-error));
}

void probes_take(struct probes *probes, const struct record *record, size_t size_bytes)
{
    if (!probes->follows_forks)
        return;
    if (record->type == RECORD_FORK) {
        follow_fork(probes, (pid_t)record->detail);
    } else if (record->type == RECORD_THREAD_EXIT && size_bytes >= sizeof(struct thread_exit) &&
               ((const struct thread_exit *)record)->is_last) {
        pthread_mutex_lock(&probes->lock);

        struct attachment *attachment = table_find(probes->attachments, &record->pid);
        if (attachment)
            uprobes_detach_later(attachment);
        table_remove(probes->attachments, &record->pid);
        pthread_mutex_unlock(&probes->lock);
    }
}

const struct function *probes_functions(const struct probes *probes, size_t *count)
{
    *count = probes->catalog.function_count;
    return probes->catalog.functions;
}

struct catalog *probes_catalog(struct probes *probes)
{
    return &probes->catalog;
}

void probes_report(struct probes *probes)
{
    (void)probes;
}

bool probes_are_wanted(const struct flow_options *options)
{
    return options->pattern_count || options->language;
}

void probes_choose_programs(struct flow_bpf *bpf, const struct flow_options *options)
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

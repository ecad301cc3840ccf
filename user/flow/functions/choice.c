#include "flow/functions/choice.h"

#include <errno.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "flow/functions/interpreters.h"
#include "flow/functions/python.h"
#include "flow/functions/selection.h"
#include "flow.skel.h"
#include "probes/returns.h"
#include "symbols/debug_server.h"

/* For a string that a type on the command line asks for, with no -s. */
#define DEFAULT_TEXT_BYTES 256

static struct probe_set *add_set(struct probe_choice *choice, const struct probe_file *file,
                                 struct bpf_program *program)
{
    struct probe_set *set = probe_group_add_set(choice->group, file, program);

    if (!set)
        log_no_memory();
    return set;
}

static bool may_be_file_wide(const struct probe_choice *choice, const struct probe_file *file)
{
    const struct target_options *targets = &choice->options->targets;

    /* Nothing tells when a process is moved into a plain cgroup. */
    if (!targets->command &&
        (!choice->family.count || (targets->cgroup && !targets->unit && !targets->container)))
        return true;
    return !targets->no_children && file->is_executable &&
           !family_shares_executable(&choice->family, file->fd);
}

static void prepare(const struct probe_choice *choice, struct bpf_program *program)
{
    for (size_t i = 0; i < choice->family.count; i++)
        if (family_living_thread(choice->family.pids[i], 0) != choice->family.pids[i])
            return;
    uprobes_prepare(program);
}

static bool is_covered(const struct function_search *search, const struct probe_file *file)
{
    for (size_t i = 0; i < search->pattern_count; i++)
        if (pattern_covers(&search->patterns[i], file))
            return true;
    return false;
}

static int match_patterns(struct probe_choice *choice, struct function_search *search)
{
    struct pattern *patterns = search->patterns;
    unsigned freedom = search->freedom;

    for (size_t i = 0; i < search->pattern_count; i++) {
        if (pattern_parse(&patterns[i], choice->options->patterns[i], choice->catalog.names))
            return -EINVAL;
        if (strchr(patterns[i].object, '/') &&
            !(patterns[i].binary = probe_files_add_path(&choice->files, patterns[i].object)))
            return -ENOENT;
    }
    for (const struct probe_file *file = choice->files.first; file; file = file->next) {
        if (!is_covered(search, file))
            continue;
        search->freedom = freedom;
        if (returns_meet_handlers_in_file(file, &choice->files))
            search->freedom &= ~(unsigned)SITES_SAFE_URETPROBE;

        struct probe_set *set = add_set(choice, file, choice->bpf->progs.function_probe);
        if (!set || select_functions(search, set))
            return -EINVAL;
        set->is_file_wide = set->count && may_be_file_wide(choice, file);
    }
    for (size_t i = 0; i < search->pattern_count; i++) {
        if (!patterns[i].has_matched) {
            pattern_explain_failure(&patterns[i], &choice->files);
            return -ENOENT;
        }
    }
    return 0;
}

static unsigned site_freedom(const struct probe_choice *choice)
{
    /* This is how a command would turn its shadow stack on. */
    const char *tunables = choice->launch ? getenv("GLIBC_TUNABLES") : NULL;
    bool is_shadowed = tunables && strstr(tunables, "SHSTK"), has_handlers = false;

    for (size_t i = 0; i < choice->family.count; i++) {
        is_shadowed |= returns_are_shadowed(choice->family.pids[i]);
        has_handlers |= returns_meet_handlers_in_process(choice->family.pids[i]);
    }

    /* The entry probe could be moved to a call. */
    unsigned moves = is_shadowed ? SITES_MOVE_RETURNS : SITES_MOVE_ENTRY | SITES_MOVE_RETURNS;
    /* A stack that is taken at a uretprobe lacks the function. */
    if (flow_explains_calls(choice->options)) {
        if (choice->options->functions.has_fast_returns)
            log_warning("--returns fast is ignored, since stacks need the real return addresses");
        return moves;
    }
    if (choice->options->functions.has_fast_returns)
        return moves | SITES_UNSAFE_URETPROBE;
    return is_shadowed || has_handlers || returns_can_be_filtered() ? moves
                                                                    : moves | SITES_SAFE_URETPROBE;
}

static int choose_functions(struct probe_choice *choice)
{
    const struct flow_options *options = choice->options;
    size_t count_before = choice->catalog.function_count;
    struct function_search search = {
        .catalog = &choice->catalog,
        .decoder = instruction_decoder_new(),
        .patterns = calloc(options->pattern_count, sizeof(struct pattern)),
        .pattern_count = options->pattern_count,
        .freedom = site_freedom(choice),
        .wants_args = options->functions.wants_args,
        .wants_texts = options->data_bytes > 0,
        .fetch_end_ns = clock_kernel_ns() + debug_server_patience_ns(),
    };
    int error = !search.decoder   ? -ENOMEM
                : search.patterns ? match_patterns(choice, &search)
                                  : log_no_memory();

    free(search.patterns);
    instruction_decoder_free(search.decoder);
    if (error)
        return error;
    if (choice->catalog.function_count == count_before) {
        log_error("-f: none of the matching functions can be probed safely; try their callers");
        return -ENOTSUP;
    }
    if (search.untyped_count)
        log_warning("--args: %zu function%s no debug information; install it, or give the types, "
                    "as in -f 'NAME(int fd, str)=long'",
                    search.untyped_count, search.untyped_count == 1 ? " has" : "s have");
    choice->bpf->rodata->calls_config.follows_goroutines = search.has_go;
    prepare(choice, choice->bpf->progs.function_probe);
    return 0;
}

static struct probe_set *new_static_set(void *context, const struct probe_file *file)
{
    struct probe_choice *choice = context;
    struct probe_set *set = add_set(choice, file, choice->bpf->progs.static_probe);

    if (set)
        set->is_file_wide = may_be_file_wide(choice, file);
    return set;
}

static int add_python_probe(struct probe_choice *choice, const struct probe_file *python,
                            struct bpf_program *program, const char *name)
{
    struct probe_set *set = add_set(choice, python, program);

    return set ? probe_set_add_usdt(set, "python", name, 0) : -ENOMEM;
}

/* All of an interpreter's probes count as the first site, of the first function. */
static int choose_interpreter(struct probe_choice *choice)
{
    struct flow_bpf *bpf = choice->bpf;
    bool is_perl = choice->options->language == LANGUAGE_PERL;
    struct probe_set *set =
        add_set(choice, NULL, is_perl ? bpf->progs.perl_probe : bpf->progs.python_switch);

    if (!set ||
        (is_perl ? perl_find(&choice->files, set, &bpf->rodata->perl)
                 : python_choose_probes(&choice->files, set, &bpf->rodata->python_probes_resume)))
        return -ENOTSUP;
    if (catalog_add_function(&choice->catalog, is_perl ? "Perl's subs" : "Python's functions",
                             probe_file_path(set->file), set) ||
        catalog_add_site(&choice->catalog, (struct site){.trap = TRAP_EMULATED}))
        return log_no_memory();
    choice->catalog.has_interpreter = true;
    if (is_perl) {
        prepare(choice, bpf->progs.perl_probe);
        return 0;
    }
    if (bpf->rodata->python_probes_resume)
        set->program = bpf->progs.python_resume;
    bpf_program__set_autoload(set->program, true);

    int error = add_python_probe(choice, set->file, bpf->progs.python_return, "function__return");
    return error ? error
                 : add_python_probe(choice, set->file, bpf->progs.python_entry, "function__entry");
}

static int configure(struct probe_choice *choice)
{
    const struct catalog *catalog = &choice->catalog;
    const struct flow_options *options = choice->options;
    struct flow_bpf *bpf = choice->bpf;

    log_debug("%zu probes on %zu functions", catalog->site_count, catalog->function_count);
    /* With room for one byte more, to tell a cut, and for a NUL. */
    bpf->rodata->probes_config = (struct probes_config){
        .text_bytes = (__u32)(options->data_bytes ? options->data_bytes : DEFAULT_TEXT_BYTES) + 2,
        .text_count = catalog->most_texts,
        .has_captures = catalog->capture_count > 1,
        .replaces_links = options->functions.max_overhead_percent > 0};
    uprobes_prepare(bpf->progs.idle_probe);

    int error = bpf_map__set_max_entries(bpf->maps.probe_sites, (__u32)catalog->site_count);
    return error
               ? error
               : bpf_map__set_max_entries(bpf->maps.probe_captures, (__u32)catalog->capture_count);
}

int probe_choice_make(struct probe_choice *choice)
{
    const struct flow_options *options = choice->options;
    struct static_search statics = {&choice->catalog, &choice->files, options->data_bytes > 0,
                                    new_static_set, choice};

    choice->group = probe_group_new();
    if (catalog_init(&choice->catalog) || !choice->group ||
        family_find(&choice->family, &options->targets))
        return log_no_memory();

    int error = choice->launch
                    ? probe_files_add_command(&choice->files, launch_path(choice->launch),
                                              options->targets.run_as)
                    : probe_files_add_family(&choice->files, &choice->family);
    if (!error && options->language)
        error = choose_interpreter(choice);
    for (size_t i = 0; !error && i < options->functions.usdt_count; i++)
        error = select_static_probes(&statics, options->functions.usdt[i]);
    if (!error && options->functions.usdt_count)
        prepare(choice, choice->bpf->progs.static_probe);
    if (!error && options->pattern_count)
        error = choose_functions(choice);
    if (error)
        return error;
    probe_group_share_semaphores(choice->group);
    return configure(choice);
}

void probe_choice_clear(struct probe_choice *choice)
{
    probe_group_free(choice->group);
    catalog_clear(&choice->catalog);
    probe_files_clear(&choice->files);
    free(choice->family.pids);
}

#include <errno.h>

#include "core/log.h"
#include "flow/functions/interpreters.h"
#include "symbols/contents.h"

static bool is_known_perl(const struct probe_file *perl, const struct perl_build *known)
{
    struct perl_build found = {0};

    if (!known) {
        log_error("this flow was built without the headers of a threaded Perl 5.36 or later; "
                  "install libperl-dev and build it again");
        return false;
    }
    object_read_export(perl->object, "PL_revision", &found.revision, sizeof(found.revision));
    object_read_export(perl->object, "PL_version", &found.version, sizeof(found.version));
    object_read_export(perl->object, "PL_interp_size", &found.interpreter_bytes,
                       sizeof(found.interpreter_bytes));
    if (found.revision == known->revision && found.version == known->version &&
        found.interpreter_bytes == known->interpreter_bytes)
        return true;
    log_error(
        "%s is Perl %u.%u with a %u-byte interpreter, and this flow knows only Perl %u.%u with a "
        "%u-byte one; build flow against that Perl's headers (make PERL_CORE=DIR), or use -f "
        "'Perl_pp_*'",
        probe_file_path(perl), found.revision, found.version, found.interpreter_bytes,
        known->revision, known->version, known->interpreter_bytes);
    return false;
}

static const struct perl_hook {
    const char *function;
    enum perl_site on_entry;
    uint64_t on_return; /* an enum perl_site, or NO_PROBE */
} perl_hooks[] = {
    {"Perl_pp_leavesub", PERL_LEAVE, NO_PROBE},
    {"Perl_pp_leavesublv", PERL_LEAVE, NO_PROBE},
    {"Perl_die_unwind", PERL_DIE, NO_PROBE},
    {"Perl_pp_entersub", PERL_BEFORE_CALL, PERL_AFTER_CALL},
    {"Perl_pp_goto", PERL_BEFORE_CALL, PERL_AFTER_GOTO},
};

int perl_find(const struct probe_files *binaries, struct probe_set *set, struct perl_layout *layout)
{
    const struct perl_build *known = perl_known_build();
    const char *problem = NULL;

    set->file = probe_files_find_interpreter(binaries, "perl_run", "Perl");
    if (!set->file || !is_known_perl(set->file, known))
        return -ENOTSUP;
    *layout = known->layout;
    for (size_t i = 0; !problem && i < ARRAY_LEN(perl_hooks); i++) {
        problem = probe_set_add_export(set, perl_hooks[i].function, perl_hooks[i].on_entry,
                                       perl_hooks[i].on_return);
        if (problem)
            log_error("cannot follow %s through %s: %s; -f 'Perl_*' shows the interpreter's own "
                      "functions",
                      probe_file_path(set->file), perl_hooks[i].function, problem);
    }
    return problem ? -ENOTSUP : 0;
}

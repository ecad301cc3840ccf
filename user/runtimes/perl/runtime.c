/* Perl 5, in an executable or in libperl. */
#include "runtimes/heap/language.h"
#include "runtimes/perl/build.h"

static bool inspect(struct object *object, struct heap_build *build, struct out *why_not)
{
    const struct perl_layout *layout = perl_find_layout(object, why_not);

    if (!layout)
        return false;
    memcpy(build->program.layout, layout, sizeof(*layout));
    build->needs_roots = !layout->is_threaded;
    build->program.roots[0] = object_find_export(object, "PL_curstackinfo");
    build->program.roots[1] = object_find_export(object, "PL_curcop");
    build->program.roots[2] = object_find_export(object, "PL_stack_sp");
    object_function_extent(object, object_find_export(object, "perl_run"), &build->loops.runner);
    heap_loops_add_export(&build->loops, object, "Perl_runops_debug");
    if (heap_loops_add_export(&build->loops, object, "Perl_runops_standard"))
        return true;
    out_str(why_not, "it has no unwind rules");
    return false;
}

static void put_name(const struct heap_function *function, struct out *name)
{
    if (function->kind == PERL_CODE_MAIN || function->kind == PERL_CODE_EVAL) {
        out_str(name, function->kind == PERL_CODE_MAIN ? "<main>" : "<eval>");
        return;
    }
    if (*function->scope)
        out_printf(name, "%s::", function->scope);
    out_str(name, *function->name ? function->name : "__ANON__");
}

static const struct heap_language language = {
    .name = "perl",
    .title = "Perl",
    .walker = HEAP_WALKER_perl,
    .what_works = "Perl 5.32 to 5.44, with default options,",
    HEAP_REASONS("Perl"),
    /* An eval under a callback runs a loop of its own, to catch errors. */
    .nesting = HEAP_NESTS_LOOPS,
    .inspect = inspect,
    .put_name = put_name,
};

HEAP_RUNTIME(perl, language, .recognises = perl_is_in);

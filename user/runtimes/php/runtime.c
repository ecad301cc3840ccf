/* PHP: the CLI, FPM, CGI and Apache's module. */
#include <stdlib.h>

#include "runtimes/heap/language.h"
#include "symbols/cfi.h"

#define VERSION_PREFIX "X-Powered-By: PHP/"
/* At least as far as the address that a fiber would return to. */
#define FIBER_START_BYTES 96
#define STACK_ALIGNMENT 16
#define MAX_SPILLED_BYTES 64

static const HEAP_ROW(php_layout) rows[] = {
#include "runtimes/php/layouts.inc"
};

static bool recognises(struct object *object)
{
    return object_find_export(object, "execute_ex") && object_find_export(object, "zend_execute");
}

static unsigned parse_version(const char *text, size_t size_bytes)
{
    char copy[16] = "", *end;

    memcpy(copy, text, min_u64(size_bytes, sizeof(copy) - 1));

    unsigned long major = strtoul(copy, &end, 10);
    return *end == '.' ? (unsigned)(major * 100 + strtoul(end + 1, NULL, 10)) : 0;
}

/* No variable has it, but every build has the text of its HTTP header. Returns 0 if not. */
static unsigned find_version(const struct object *object)
{
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++) {
        const char *data = header.p_type == PT_LOAD && !(header.p_flags & PF_W)
                               ? (const char *)object_data(object, header.p_vaddr, header.p_filesz)
                               : NULL;
        const char *text =
            data ? memmem(data, header.p_filesz, VERSION_PREFIX, strlen(VERSION_PREFIX)) : NULL;

        if (text) {
            text += strlen(VERSION_PREFIX);
            return parse_version(text, (size_t)(data + header.p_filesz - text));
        }
    }
    return 0;
}

static bool inspect(struct object *object, struct heap_build *build, struct out *why_not)
{
    unsigned version = find_version(object);
    uint64_t offset = object_find_export(object, "executor_globals_offset");
    size_t row = 0;

    while (row < ARRAY_LEN(rows) && rows[row].version != version)
        row++;
    build->needs_roots = true;
    build->fiber_start.start = object_find_export(object, "make_fcontext");
    build->fiber_start.end =
        build->fiber_start.start ? build->fiber_start.start + FIBER_START_BYTES : 0;
    build->program.roots[0] = offset ? offset : object_find_export(object, "executor_globals");
    if (!version) {
        out_str(why_not, "it does not give its version");
    } else if (row == ARRAY_LEN(rows)) {
        out_printf(why_not, "it is version %u.%u", version / 100, version % 100);
    } else if (!build->program.roots[0]) {
        out_str(why_not, "it does not export executor_globals");
    } else if (!heap_loops_add_export(&build->loops, object, "execute_ex")) {
        out_str(why_not, "it has no unwind rules");
    } else {
        struct php_layout layout = rows[row].layout;

        layout.is_threaded = offset != 0;
        memcpy(build->program.layout, &layout, sizeof(layout));
        return true;
    }
    return false;
}

static void put_name(const struct heap_function *function, struct out *name)
{
    if (*function->scope && *function->name)
        out_printf(name, "%s::", function->scope);
    out_str(name, *function->name ? function->name : "{main}");
}

/* Whether the address follows a call of the loop: a direct one, or through zend_execute_ex. */
static bool follows_loop_call(const struct object *object, const struct heap_loops *loops,
                              const struct unwind_walk *walk, uint64_t pc)
{
    struct code place;
    const uint8_t *code = NULL;
    int32_t offset;

    if (walk->input->locate(walk->input->context, pc - 1, &place) && place.object == object)
        code = object_code(object, place.address - 5, 6);
    if (!code)
        return false;
    memcpy(&offset, code + 2, sizeof(offset));
    return (code[1] == 0xe8 && place.address + 1 + (uint64_t)offset == loops->parts[0].start) ||
           (code[0] == 0xff && code[1] == 0x15) || (code[4] == 0xff && (code[5] & 0xf8) == 0x10);
}

/* The loop jumps to compiled code, which runs in the loop's own frame or makes it a little larger.
 */
static bool leave_compiled(struct object *object, const struct heap_loops *loops,
                           struct unwind_walk *walk)
{
    const struct object_extent *loop = &loops->parts[0];
    const struct rule *rule = cfi_rule(object_cfi(object), (loop->start + loop->end) / 2);
    struct registers now = walk->now, caller;

    if (object_machine(object) != EM_X86_64 || rule->kind != RULE_CALL)
        return false;
    for (uint64_t extra = 0; extra <= MAX_SPILLED_BYTES; extra += STACK_ALIGNMENT) {
        now.values[walk->arch->sp] = walk->sp + extra;
        if (rule_apply(rule, walk->arch, &walk->input->stack, &now, &caller) == RULE_DONE &&
            follows_loop_call(object, loops, walk, caller.values[REGISTER_PC])) {
            walk->now = caller;
            unwind_move(walk, caller.values[REGISTER_PC], caller.values[walk->arch->sp],
                        caller.values[walk->arch->fp]);
            return true;
        }
    }
    return false;
}

static const struct heap_language language = {
    .name = "php",
    .title = "PHP",
    .walker = HEAP_WALKER_php,
    .what_works = "PHP 8.0 to 8.5",
    HEAP_REASONS("PHP"),
    .inspect = inspect,
    .put_name = put_name,
    .leave_compiled = leave_compiled,
};

HEAP_RUNTIME(php, language, .recognises = recognises);

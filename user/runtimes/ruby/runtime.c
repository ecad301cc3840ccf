/* CRuby, in an executable or in libruby. */
#include "runtimes/heap/language.h"

#define MAX_PUSHED_WORDS 20

static const HEAP_ROW(ruby_layout) rows[] = {
#include "runtimes/ruby/layouts.inc"
};

static bool recognises(struct object *object)
{
    return object_find_export(object, "ruby_api_version");
}

/*
 * ruby_global_symbols is not exported, but it starts as a number that we know and two nulls. Gives
 * 0 unless exactly one variable looks so.
 */
static uint64_t find_symbols(const struct object *object, uint64_t first_word)
{
    const uint64_t wanted[3] = {first_word};
    uint64_t found = 0, start = 0, end = 0;
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_flags & PF_W) {
            start = max_u64(start, header.p_vaddr);
            end = header.p_vaddr + header.p_filesz;
        } else if (header.p_type == PT_GNU_RELRO) {
            start = max_u64(start, header.p_vaddr + header.p_memsz);
        }
    }
    start += -start % sizeof(uint64_t);

    const uint8_t *data = start < end ? object_data(object, start, end - start) : NULL;
    for (uint64_t at = 0; data && at + sizeof(wanted) <= end - start; at += sizeof(uint64_t)) {
        if (memcmp(data + at, wanted, sizeof(wanted)) != 0)
            continue;
        if (found)
            return 0;
        found = start + at;
    }
    return found;
}

/* The loop is not exported either. The first walk finds it. */
static bool inspect(struct object *object, struct heap_build *build, struct out *why_not)
{
    uint32_t version[2] = {0};

    object_read_export(object, "ruby_api_version", version, sizeof(version));
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (rows[i].version != version[0] * 100 + version[1])
            continue;
        memcpy(build->program.layout, &rows[i].layout, sizeof(rows[i].layout));
        build->program.roots[0] = find_symbols(object, rows[i].layout.symbols_first_word);
        if (!build->program.roots[0])
            out_str(why_not, "its table of symbols was not found");
        return build->program.roots[0];
    }
    out_printf(why_not, "it is version %u.%u", version[0], version[1]);
    return false;
}

static void put_name(const struct heap_function *function, struct out *name)
{
    out_str(name, *function->name ? function->name : "<unknown>");
}

/* Whether the address follows a call of a pointer in the interpreter, as in "call *%rax". */
static bool follows_pointer_call(const struct object *object, const struct unwind_walk *walk,
                                 uint64_t pc)
{
    struct code place;
    const uint8_t *code = NULL;

    if (walk->input->locate(walk->input->context, pc - 1, &place) && place.object == object)
        code = object_code(object, place.address - 1, 2);
    return code && code[0] == 0xff && (code[1] & 0xf8) == 0xd0;
}

/*
 * YJIT's methods jump to one another, so all share one native frame. On x86-64 that holds nothing
 * but a few pushed registers, and has no frame pointer unless one was asked for.
 */
static bool leave_compiled(struct object *object, const struct heap_loops *loops,
                           struct unwind_walk *walk)
{
    uint64_t fp = walk->now.values[walk->arch->fp], pc;

    (void)loops;
    if (object_machine(object) != EM_X86_64) {
        unwind_step(walk);
        return true;
    }
    for (uint64_t at = walk->sp; at < walk->sp + MAX_PUSHED_WORDS * sizeof(pc); at += sizeof(pc)) {
        if (!stack_copy_read(&walk->input->stack, at, &pc))
            return false;
        if (!follows_pointer_call(object, walk, pc))
            continue;
        if (fp == at - sizeof(fp))
            stack_copy_read(&walk->input->stack, fp, &fp);
        unwind_move(walk, pc, at + sizeof(pc), fp);
        return true;
    }
    return false;
}

static const struct heap_language language = {
    .name = "ruby",
    .title = "Ruby",
    .walker = HEAP_WALKER_ruby,
    .what_works = "CRuby 3.1 to 4.0",
    HEAP_REASONS("Ruby"),
    .nesting = HEAP_NESTS_COMPILED,
    .inspect = inspect,
    .put_name = put_name,
    .leave_compiled = leave_compiled,
};

HEAP_RUNTIME(ruby, language, .recognises = recognises);

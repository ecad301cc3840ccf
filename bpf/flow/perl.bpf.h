/*
 * Perl subs, from probes on the interpreter's own functions. Perl keeps a stack of contexts, and
 * starts another for a callback such as DESTROY. A sub is known by its place in those.
 */
#pragma once

#include "bpf/flow/script.bpf.h"
#include "bpf/runtimes/perl/layout.h"

#define MAX_PERL_STACKS 32
#define MAX_CONTEXTS_TO_EVAL 1024

const volatile struct perl_layout perl;

struct perl_top {
    u64 contexts;
    s32 index;
    u32 stack_depth;
};

static __always_inline u32 read_user_u32(u64 address)
{
    u32 value = 0;

    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

static __always_inline struct perl_top perl_top_of(u64 interpreter)
{
    u64 stack = read_user_u64(interpreter + perl.interpreter_stackinfo);
    struct perl_top top = {.contexts = read_user_u64(stack + perl.stackinfo_contexts),
                           .index = read_user_u32(stack + perl.stackinfo_index)};

    for (int depth = 0; stack && depth < MAX_PERL_STACKS; depth++) {
        stack = read_user_u64(stack + perl.stackinfo_previous);
        top.stack_depth = depth;
    }
    /* Hides the loop's count from the verifier, which would check what follows once for each. */
    bpf_probe_read_kernel(&top.stack_depth, sizeof(top.stack_depth), &top.stack_depth);
    return top;
}

static __always_inline u64 perl_position(const struct perl_top *top, s64 index)
{
    return SCRIPT_TOP_POSITION - ((u64)top->stack_depth << 32) - (index + 1);
}

/* The sub that is running, or 0. A sort sub is entered once and left many times, so it is left out.
 */
static __always_inline u64 perl_current_sub(const struct perl_top *top)
{
    u64 context = top->contexts + (u64)top->index * perl.context_bytes;
    u32 type = read_user_u32(context + perl.context_type) & (perl.type_mask | perl.type_multicall);

    if (top->index < 0 || type != perl.type_sub)
        return 0;
    return read_user_u64(read_user_u64(context + perl.context_code) + perl.value_body);
}

static __always_inline void read_perl_key(char *text, u64 key)
{
    if (key)
        bpf_probe_read_user_str(text, SCRIPT_NAME_BYTES, (void *)(key + perl.key_text));
}

static __always_inline void name_perl_sub(struct script_record *record, u64 sub)
{
    u64 name = read_user_u64(sub + perl.code_glob), stash = read_user_u64(sub + perl.code_stash);

    if (!(read_user_u32(sub + perl.code_flags) & perl.code_is_named)) {
        u64 glob = read_user_u64(name + perl.value_body);

        name = read_user_u64(glob + perl.glob_name);
        stash = read_user_u64(glob + perl.glob_stash);
    }
    read_perl_key(record->name, name);

    u64 table = read_user_u64(stash + perl.value_body);
    if (perl.stash_last_bucket)
        table = read_user_u64(stash + perl.value_table) +
                (read_user_u64(table + perl.stash_last_bucket) + 1) * sizeof(u64);

    u64 package = read_user_u64(table + perl.stash_name);
    /* A package with several names keeps an array of them. */
    read_perl_key(record->package,
                  read_user_u32(table + perl.stash_name_count) ? read_user_u64(package) : package);
    bpf_probe_read_user_str(record->file, sizeof(record->file),
                            (void *)read_user_u64(sub + perl.code_file));
}

static __always_inline void send_perl_sub(struct traced_thread *thread, u64 interpreter,
                                          enum script_step step, u64 next_op)
{
    struct perl_top top = perl_top_of(interpreter);
    u64 sub = perl_current_sub(&top);

    /* After a call to XS or a goto to a label, Perl goes on elsewhere than at a sub's first op. */
    if (!sub || (step != SCRIPT_RETURN && next_op != read_user_u64(sub + perl.code_start)))
        return;

    struct script_record *record = reserve_script(thread, step, perl_position(&top, top.index));
    if (record) {
        name_perl_sub(record, sub);
        ring_submit(record);
    }
}

__noinline int is_perl_eval(u64 contexts, int index)
{
    return index < 0 ||
           (read_user_u32(contexts + (u64)index * perl.context_bytes + perl.context_type) &
            perl.type_mask) == perl.type_eval;
}

static __always_inline void send_perl_die(struct traced_thread *thread, u64 interpreter)
{
    struct perl_top top = perl_top_of(interpreter);
    int skipped = 0;

    while (skipped < MAX_CONTEXTS_TO_EVAL && !is_perl_eval(top.contexts, top.index - skipped))
        skipped++;
    bpf_probe_read_kernel(&skipped, sizeof(skipped), &skipped);

    struct script_record *record =
        reserve_script(thread, SCRIPT_UNWIND, perl_position(&top, top.index - skipped));
    if (record)
        ring_submit(record);
}

static __always_inline void on_perl_site(struct pt_regs *regs)
{
    struct traced_thread *thread = current_script_thread();
    u32 site = bpf_get_attach_cookie(regs);

    if (!thread)
        return;
    if (site == PERL_BEFORE_CALL)
        thread->interpreter = ARCH_FIRST_ARGUMENT(regs);
    else if (site == PERL_LEAVE)
        send_perl_sub(thread, ARCH_FIRST_ARGUMENT(regs), SCRIPT_RETURN, 0);
    else if (site == PERL_DIE)
        send_perl_die(thread, ARCH_FIRST_ARGUMENT(regs));
    else if (thread->interpreter)
        send_perl_sub(thread, thread->interpreter,
                      site == PERL_AFTER_GOTO ? SCRIPT_GOTO : SCRIPT_ENTRY, ARCH_RESULT(regs));
}

SEC("uprobe")
int perl_probe(struct pt_regs *regs)
{
    SCRIPT_TIMED(on_perl_site(regs));
    return 0;
}

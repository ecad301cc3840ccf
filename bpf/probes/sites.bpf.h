/* The kernel's side of a probed instruction: counting its hits, and reading what it asks for. */
#pragma once

#include "bpf/core/arch.bpf.h"
#include "bpf/probes/probes.h"

#define TIMED_EVERY 16
#define FIRST_MOST_NS 1000

const volatile struct probes_config probes_config;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct probe_site);
} probe_sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct value_capture);
} probe_captures SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, u64);
} probe_last_cookies SEC(".maps");

/* The kernel runs the newer of two links first, so the older one sees that the hit was taken. */
static __always_inline bool site_hit_was_taken(u64 cookie)
{
    u64 *last = probes_config.replaces_links
                    ? bpf_task_storage_get(&probe_last_cookies, bpf_get_current_task_btf(), NULL,
                                           BPF_LOCAL_STORAGE_GET_F_CREATE)
                    : NULL;

    if (!last)
        return false;
    if ((u32)*last == (u32)cookie && *last > cookie)
        return true;
    *last = cookie;
    return false;
}

/* Counts a hit, a bystander's too. NULL if there is nothing more to do. */
static __always_inline struct probe_site *site_hit(u64 cookie)
{
    u32 index = cookie;
    struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &index);

    if (!site || site->is_off || site_hit_was_taken(cookie))
        return NULL;
    atomic_add(&site->hits, 1);
    return site;
}

/* These two go round the program's work. */
static __always_inline u64 site_start_timing(const struct probe_site *site)
{
    return site->hits % TIMED_EVERY ? 0 : bpf_ktime_get_ns();
}

static __always_inline void site_end_timing(struct probe_site *site, u64 start_ns)
{
    if (!start_ns)
        return;

    /* A run that was interrupted, or was a thread's first, may only nudge the mean. */
    u64 taken_ns = bpf_ktime_get_ns() - start_ns, most_ns = 3 * site->program_ns + FIRST_MOST_NS;
    site->program_ns = (3 * site->program_ns + (taken_ns < most_ns ? taken_ns : most_ns)) / 4;
}

static __always_inline u64 register_value(struct task_struct *task, u8 word)
{
    u64 value = 0;

    if (word != NO_REGISTER)
        bpf_probe_read_kernel(&value, sizeof(value), (u64 *)bpf_task_pt_regs(task) + word);
    return value;
}

/* A jump that was taken for a call through a pointer may yet stay in the function. */
static __always_inline bool jump_leaves(const struct computed_jump *jump, struct task_struct *task,
                                        u64 ip)
{
    u64 destination = register_value(task, jump->base) +
                      register_value(task, jump->index) * jump->scale + jump->displacement;
    s64 distance = (jump->is_in_memory ? read_user_u64(destination) : destination) - ip;

    return !(distance > jump->inside[0][0] && distance < jump->inside[0][1]) &&
           !(distance >= jump->inside[1][0] && distance < jump->inside[1][1]);
}

static __always_inline bool site_exit_is_taken(const struct probe_site *site,
                                               struct task_struct *task, struct pt_regs *regs)
{
    return (site->kinds & ~SITE_ENTRY) && (site->taken_when >> arch_condition_flags(regs) & 1) &&
           (!site->is_computed || jump_leaves(&site->jump, task, ARCH_IP(regs)));
}

static __always_inline u64 site_result(const struct probe_site *site, struct task_struct *task,
                                       struct pt_regs *regs)
{
    if (!site->is_early)
        return ARCH_RESULT(regs);

    u64 value = register_value(task, site->result.word) + site->result.constant;
    return site->result.is_narrow ? (u32)value : value;
}

/* From the stack pointer to what it was on entry. */
static __always_inline s64 site_frame_bytes(const struct probe_site *site, struct pt_regs *regs)
{
#ifdef __TARGET_ARCH_x86
    if (site->counts_from_fp)
        return regs->bp + site->sp_offset - regs->sp;
#endif
    return site->sp_offset;
}

/* Fills in one value. It is a function of its own so that the verifier reads it once. */
__noinline int capture_value(const struct value_capture *capture, struct captured_values *to,
                             u32 index, u64 entry_sp, u64 result)
{
    if (!capture || !to || index >= CAPTURE_MAX_VALUES)
        return 0;

    const struct value_operand *operand = &capture->operands[index];
    struct task_struct *task = bpf_get_current_task_btf();
    u8 place = capture->places[index], spare_bits = operand->spare_bits & 56;
    u64 value = capture->at[index];
    if (place == VALUE_IN_MEMORY)
        value += register_value(task, operand->base) +
                 register_value(task, operand->index) * operand->scale;
    else if (place == VALUE_ON_STACK)
        value += entry_sp;

    if (place == VALUE_IN_REGISTER)
        value = register_value(task, value);
    else if (place == VALUE_IS_RESULT)
        value = result;
    else if (place == VALUE_NOWHERE ||
             (place != VALUE_CONSTANT &&
              bpf_probe_read_user(&value, sizeof(value) - spare_bits / 8, (void *)value)))
        to->unread |= 1 << index;
    value <<= spare_bits;
    to->values[index] = operand->is_signed ? (u64)((s64)value >> spare_bits) : value >> spare_bits;
    return 0;
}

/* `to` is followed by room for the strings. */
static __always_inline void capture_texts(const struct value_capture *capture,
                                          struct captured_values *to)
{
    to->text_bytes = probes_config.text_bytes;
#pragma unroll
    for (u32 i = 0; i < CAPTURE_MAX_TEXTS; i++) {
        u64 index = capture->texts[i];

        if (i >= probes_config.text_count || i >= capture->text_count ||
            index >= CAPTURE_MAX_VALUES)
            break;
        to->text_lengths[i] =
            bpf_probe_read_user_str((void *)(to + 1) + (u64)i * probes_config.text_bytes,
                                    probes_config.text_bytes, (void *)to->values[index]);
    }
}

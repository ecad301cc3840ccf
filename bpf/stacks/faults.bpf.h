/*
 * Samples page faults by their bytes. Each CPU counts down a random number of bytes, and the fault
 * that ends the count stands for all of them. The mean grows with the rate of faults, so that their
 * stacks cost about what the timer's do.
 */
#pragma once

#include "bpf/stacks/stacks.bpf.h"
#include "vmlinux/memory.h"

#define FAULT_WINDOW_NS 100000000ULL
#define FAULT_WINDOWS_PER_SECOND 10
#define FAULT_LEAST_MEAN_PAGES 4
#define FAULT_MOST_MEAN_BYTES (256ULL << 20)
#define FAULT_PROCESS_SLOTS 1024

struct fault_state {
    u64 mean_bytes, drawn_bytes, counted_bytes;
    u64 window_start_ns, window_stacks;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct fault_state);
} fault_states SEC(".maps");

/* As of each process's last fault, by its PID modulo the size. */
__u32 fault_anonymous_pages[FAULT_PROCESS_SLOTS];

static __always_inline u32 anonymous_pages(struct mm_struct *mm)
{
    struct mm_struct___resident *newer = (void *)mm;
    struct mm_struct___atomic_resident *older = (void *)mm;

    if (bpf_core_field_exists(newer->rss_stat[RESIDENT_ANONYMOUS_PAGES].count))
        return newer->rss_stat[RESIDENT_ANONYMOUS_PAGES].count;
    if (bpf_core_field_exists(older->rss_stat.count[RESIDENT_ANONYMOUS_PAGES].counter))
        return BPF_CORE_READ(older, rss_stat.count[RESIDENT_ANONYMOUS_PAGES].counter);
    return 0;
}

static __always_inline bool is_present(u64 address)
{
    u8 byte;

    return !bpf_probe_read_user(&byte, sizeof(byte), (void *)address);
}

/* Nothing says that a fault got a huge page, but the process grows by one and it is all there. */
static __always_inline u64 fault_bytes(struct task_struct *task, u64 address)
{
    u64 page_bytes = stack_config.page_bytes, huge_pages = page_bytes / sizeof(u64);
    u64 huge_bytes = huge_pages * page_bytes, start = address & ~(huge_bytes - 1);
    u32 *last = &fault_anonymous_pages[(u32)task->tgid % FAULT_PROCESS_SLOTS];
    u32 pages = anonymous_pages(task->mm);
    s32 grown = pages - *last;

    if (!grown)
        return page_bytes;
    *last = pages;
    return grown >= (s32)(huge_pages * 3 / 4) && is_present(start) &&
                   is_present(start + huge_bytes / 2) && is_present(start + huge_bytes - 1)
               ? huge_bytes
               : page_bytes;
}

static __always_inline void draw_next_count(struct fault_state *cpu, u64 now_ns)
{
    u64 least_bytes = (u64)FAULT_LEAST_MEAN_PAGES * stack_config.page_bytes;
    u64 allowed = stack_config.fault_hertz / FAULT_WINDOWS_PER_SECOND + 1;

    if (++cpu->window_stacks > allowed || now_ns - cpu->window_start_ns > 2 * FAULT_WINDOW_NS) {
        u64 spent_ns = now_ns - cpu->window_start_ns;

        if (spent_ns < FAULT_WINDOW_NS / 2 && cpu->mean_bytes < FAULT_MOST_MEAN_BYTES)
            cpu->mean_bytes *= 2;
        else if (spent_ns > 2 * FAULT_WINDOW_NS)
            cpu->mean_bytes /= 2;
        cpu->window_start_ns = now_ns;
        cpu->window_stacks = 0;
    }
    if (cpu->mean_bytes < least_bytes)
        cpu->mean_bytes = least_bytes;
    cpu->drawn_bytes = cpu->mean_bytes / 2 + (bpf_get_prandom_u32() * cpu->mean_bytes >> 32);
}

/* Runs when a fault has been served. */
SEC("?perf_event")
int stack_fault(struct perf_context *ctx)
{
    struct task_struct *task = current_target();
    u32 zero = 0;
    struct fault_state *cpu = task ? bpf_map_lookup_elem(&fault_states, &zero) : NULL;

    if (!cpu || is_held_command(task))
        return 0;

    u64 size_bytes = fault_bytes(task, ctx->address), weight_bytes = size_bytes;
    /* A fault that is larger than a count speaks for itself, and takes nothing from the others. */
    if (size_bytes < cpu->mean_bytes / 2 || size_bytes == stack_config.page_bytes) {
        cpu->counted_bytes += size_bytes;
        if (cpu->counted_bytes < cpu->drawn_bytes)
            return 0;
        weight_bytes = cpu->counted_bytes;
        cpu->counted_bytes = 0;
    }
    draw_next_count(cpu, bpf_ktime_get_ns());

    struct stack_record *stack = stack_begin(task, STACK_FOR_FAULT, RING_EVENT, 0);
    if (stack) {
        stack_add_kernel(ctx, stack);
        stack->values[0] = weight_bytes;
        ring_submit(stack);
    }
    return 0;
}

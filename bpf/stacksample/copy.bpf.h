/* Describes a thread, and sends the pages of the running thread's user stack through the ring. */
#pragma once

#include "bpf/core/ring.bpf.h"
#include "bpf/stacksample/arch.bpf.h"
#include "bpf/stacksample/go.bpf.h"
#include "bpf/core/target.bpf.h"
#include "vmlinux/sched.h"

/* A top that is further off than this belongs to another stack. */
#define NEAR_TOP_BYTES (64ULL << 20)
#define SAMPLED_SLOTS 16384

const volatile struct sample_config sample_config;
struct sample_state sample_state;
/* The processes that were sampled lately, each at its PID modulo the size. */
__u32 sampled_tgids[SAMPLED_SLOTS];

/* Only programs that run with interrupts off use it. */
struct cpu_state {
    u64 last_tick_ns, rest_until_ns;
    u32 last_tick_hit_target;
    u32 page_count, ring_is_full;
    /* A wait that has just ended here, and whose sample lacks only the user stack. */
    u32 owed_tid;
    u64 wait_ns[WAIT_PARTS];
    s64 kernel_bytes;
    u64 kernel[SAMPLE_KERNEL_DEPTH];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    u32 zero = 0;

    return bpf_map_lookup_elem(&cpu_states, &zero);
}

static __always_inline struct task_struct___sampled *more_of(struct task_struct *task)
{
    return (void *)task;
}

static __always_inline u64 switch_count(struct task_struct *task)
{
    return more_of(task)->nvcsw + more_of(task)->nivcsw;
}

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline enum user_stack user_stack_of(struct task_struct *task)
{
    if (!sample_config.wants_user || !task->mm ||
        task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING))
        return USER_NONE;
    /* Until its exec, CMD is still a copy of the tool. */
    if ((u32)task->pid == core_state.launched_tgid && (task->flags & PF_FORKNOEXEC))
        return USER_NONE;
    return USER_IS_32_BIT(user_registers(task)) ? USER_32_BIT : USER_READABLE;
}

static __always_inline void identify(struct task_struct *task, struct process_identity *identity)
{
    identity->start_ns = task->group_leader->start_time;
    identity->exec_count = more_of(task)->self_exec_id;
    identity->start_stack = task->mm->start_stack;
}

/* The main stack ends at start_stack. The C library puts a thread's own data above its stack. */
static __always_inline u64 stack_top(struct task_struct *task, u64 sp)
{
    u64 to_main = task->mm->start_stack - sp, to_data = THREAD_POINTER(task) - sp;
    u64 nearest = to_main < to_data ? to_main : to_data;

    return sp + (nearest < NEAR_TOP_BYTES ? nearest : SAMPLE_BLIND_BYTES);
}

static __always_inline void describe(struct task_struct *task, struct sample_record *sample)
{
    struct pid *process = task->group_leader->thread_pid;

    sample->header.pid = task_pid(task);
    sample->header.tid = task_tid(task);
    identify(task, &sample->identity);
    sample->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    sample->switch_count = switch_count(task);
    sample->own_pid = upid_at(process, process->level).nr;
    sample->uid = task->real_cred->euid.val;
    bpf_probe_read_kernel(sample->thread_name, SAMPLE_COMM_BYTES, task->comm);
    bpf_probe_read_kernel(sample->process_name, SAMPLE_COMM_BYTES, task->group_leader->comm);
    sample->is_repeat = false;
    read_registers(user_registers(task), sample->registers);
}

/* Returns whether to go on. Not inlined, so that it is verified once and not for each page. */
__noinline int send_page(u64 address)
{
    struct cpu_state *cpu = this_cpu();
    u8 byte;

    if (!cpu || cpu->ring_is_full || cpu->page_count >= sample_config.max_pages)
        return false;
    /* A page of a large array that was never touched is absent, and its callers lie above it. */
    if (bpf_probe_read_user(&byte, sizeof(byte), (void *)address))
        return true;

    struct page_record *page = ring_reserve(STACK_PAGE, sizeof(*page), RING_PART);
    if (!page) {
        cpu->ring_is_full = true;
        return false;
    }
    page->header.detail = cpu->page_count++;
    page->address = address;
    if (bpf_probe_read_user(page->bytes, sizeof(page->bytes), (void *)address))
        page->address = 0;
    ring_submit(page);
    return true;
}

__noinline int send_range(u64 low, u64 high)
{
    u64 address = low & ~(SAMPLE_PAGE_BYTES - 1ULL);

    for (int i = 0; i < SAMPLE_SPAN_PAGES && address <= high && send_page(address); i++)
        address += SAMPLE_PAGE_BYTES;
    return 0;
}

/* The frame at `fp` may be large, and a signal may have come while its callee had no frame yet. */
static __always_inline void send_from_frame(struct stack_bounds stack, u64 fp)
{
    send_range(fp - stack.low < SAMPLE_PAGE_BYTES ? stack.low : fp - SAMPLE_PAGE_BYTES,
               stack.high - 1);
}

/* Returns false, having sent nothing, unless this is a Go thread on one of its own stacks. */
__noinline int send_go_stacks(u64 g, u64 sp, u64 fp, u64 signal_low, u64 signal_high)
{
    struct go_stacks go = {.signal = {signal_low, signal_high}};

    if (!go_read_stacks(g, &go))
        return false;
    if (stack_holds(go.signal, sp)) {
        send_range(sp - SAMPLE_RED_ZONE_BYTES, go.signal.high - 1);
        fp = go_frame_beyond(fp, go.signal.low, go.signal.high);
        if (stack_holds(go.system, fp))
            send_from_frame(go.system, fp);
    } else if (stack_holds(go.goroutine, sp)) {
        send_range(sp - SAMPLE_RED_ZONE_BYTES, go.goroutine.high - 1);
        return true;
    } else if (stack_holds(go.system, sp)) {
        send_range(sp - SAMPLE_RED_ZONE_BYTES, go.system.high - 1);
    } else {
        return false;
    }
    fp = go_frame_beyond(fp, go.system.low, go.system.high);
    /* C code need not keep frame pointers, and a call to the vDSO saves no sp. */
    if (!stack_holds(go.goroutine, fp))
        fp = go.saved_sp;
    if (stack_holds(go.goroutine, fp))
        send_from_frame(go.goroutine, fp);
    return true;
}

static __always_inline void send_user_stack(struct task_struct *task)
{
    struct pt_regs *regs = user_registers(task);
    u64 sp = USER_SP(regs), low = sp - SAMPLE_RED_ZONE_BYTES;
    u64 signal_low = more_of(task)->sas_ss_sp;
    struct stack_bounds signal = {signal_low, signal_low + more_of(task)->sas_ss_size};

    /* Go gives every thread a signal stack, which spares most other programs these reads. */
    if (signal.high != signal.low &&
        send_go_stacks(arch_goroutine(task, regs), sp, USER_FP(regs), signal.low, signal.high))
        return;
    if (stack_holds(signal, sp)) {
        u64 home = task->pid == task->tgid ? task->mm->start_stack : THREAD_POINTER(task);

        send_range(low, signal.high - 1);
        send_range(home - 2 * SAMPLE_BLIND_BYTES, home);
    } else {
        send_range(low, stack_top(task, sp));
    }
}

/*
 * Sends the running thread's pages, and reserves the record that follows them. The caller adds the
 * kernel stack and the waits, and submits it. NULL means that the sample was counted as lost.
 */
static __always_inline struct sample_record *begin_sample(struct task_struct *task,
                                                          struct cpu_state *cpu, bool is_unsafe)
{
    enum user_stack user_stack = user_stack_of(task);

    /* The registers may be the old program's, and the memory the new one's. */
    if (BPF_CORE_READ_BITFIELD_PROBED(more_of(task), in_execve))
        user_stack = USER_NONE;
    if (user_stack == USER_READABLE && is_unsafe)
        user_stack = USER_UNSAFE;
    cpu->page_count = 0;
    cpu->ring_is_full = false;
    if (user_stack == USER_READABLE)
        send_user_stack(task);
    if (cpu->ring_is_full) {
        ring_count_lost(RING_EVENT);
        return NULL;
    }

    struct sample_record *sample = ring_reserve(STACK_SAMPLE, sizeof(*sample), RING_EVENT);
    if (!sample)
        return NULL;
    describe(task, sample);
    sample->header.detail = cpu->page_count;
    sample->user_stack = user_stack;

    /* A process that is older than the capture must be read from /proc before it ends. */
    u32 tgid = task->tgid, *slot = &sampled_tgids[tgid % SAMPLED_SLOTS];
    if (user_stack != USER_NONE && *slot != tgid &&
        sample->identity.start_ns < sample_config.start_ns) {
        *slot = tgid;
        sample->header.wakes_consumer = true;
    }
    return sample;
}

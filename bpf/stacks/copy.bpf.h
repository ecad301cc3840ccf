/* Sends the pages of the running thread's user stack through the ring. */
#pragma once

#include "bpf/process/process.bpf.h"
#include "bpf/runtimes/heap.h"
#include "bpf/stacks/arch.bpf.h"
#include "bpf/stacks/go.bpf.h"

/* Pages are looked for this far above the stack pointer, in runs that are each verified once. */
#define STACK_RUN_PAGES 32
#define STACK_SPAN_RUNS 16
/* How much is copied of a stack whose top is not known. */
#define STACK_BLIND_BYTES (64 * 1024ULL)
#define STACK_RED_ZONE_BYTES 128
/* A top that is further off than this belongs to another stack. */
#define STACK_NEAR_TOP_BYTES (64ULL << 20)

const volatile struct stack_config stack_config;

/* On the program's own stack, since an interrupt may ask for another stack meanwhile. */
struct stack_sender {
    u64 id;
    u32 page_count, ring_is_full;
    struct stack_bounds signal;
    struct heap_span
        not_native; /* a mebibyte in a Ruby thread, and an absent page is slow to try */
};

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* The main stack ends at start_stack. The C library puts a thread's own data above its stack. */
static __always_inline u64 stack_top(struct task_struct *task, u64 sp)
{
    u64 to_main = task->mm->start_stack - sp, to_data = THREAD_POINTER(task) - sp;
    u64 nearest = to_main < to_data ? to_main : to_data;

    return sp + (nearest < STACK_NEAR_TOP_BYTES ? nearest : STACK_BLIND_BYTES);
}

/* Returns whether to go on. Not inlined, so that it is verified once and not for each page. */
__noinline int send_page(struct stack_sender *sender, u64 address)
{
    u8 byte;

    if (!stack_config.wants_user || !sender || sender->ring_is_full ||
        sender->page_count >= stack_config.max_pages)
        return false;
    if (address >= sender->not_native.low &&
        address + STACK_COPY_PAGE_BYTES <= sender->not_native.high)
        return true;
    /* A page of a large array that was never touched is absent, and its callers lie above it. */
    if (bpf_probe_read_user(&byte, sizeof(byte), (void *)address))
        return true;

    struct stack_page_record *page = ring_reserve(RECORD_STACK_PAGE, sizeof(*page), RING_PART);
    if (!page) {
        sender->ring_is_full = true;
        return false;
    }
    page->header.detail = sender->page_count++;
    page->stack_id = sender->id;
    page->address = address;
    if (bpf_probe_read_user(page->bytes, sizeof(page->bytes), (void *)address))
        page->address = 0;
    ring_submit(page);
    return true;
}

__noinline int send_run(struct stack_sender *sender, u64 address, u64 high)
{
#pragma nounroll
    for (int i = 0; i < STACK_RUN_PAGES; i++, address += STACK_COPY_PAGE_BYTES)
        if (!stack_config.wants_user || address > high || !send_page(sender, address))
            return false;
    return true;
}

__noinline int send_range(struct stack_sender *sender, u64 low, u64 high)
{
    u64 address = low & ~(STACK_COPY_PAGE_BYTES - 1ULL);

#pragma nounroll
    for (int i = 0; i < STACK_SPAN_RUNS && send_run(sender, address, high); i++)
        address += (u64)STACK_RUN_PAGES * STACK_COPY_PAGE_BYTES;
    return 0;
}

/* The frame at `fp` may be large, and a signal may have come while its callee had no frame yet. */
static __always_inline void send_from_frame(struct stack_sender *sender, struct stack_bounds stack,
                                            u64 fp)
{
    send_range(sender,
               fp - stack.low < STACK_COPY_PAGE_BYTES ? stack.low : fp - STACK_COPY_PAGE_BYTES,
               stack.high - 1);
}

/* Returns false, having sent nothing, unless this is a Go thread on one of its own stacks. */
__noinline int send_go_stacks(struct stack_sender *sender, u64 g, u64 sp, u64 fp)
{
    struct go_stacks go = {.signal = sender ? sender->signal : (struct stack_bounds){0}};

    if (!stack_config.wants_user || !go_read_stacks(g, &go))
        return false;
    if (stack_holds(go.signal, sp)) {
        send_range(sender, sp - STACK_RED_ZONE_BYTES, go.signal.high - 1);
        fp = go_frame_beyond(fp, go.signal.low, go.signal.high);
        if (stack_holds(go.system, fp))
            send_from_frame(sender, go.system, fp);
    } else if (stack_holds(go.goroutine, sp)) {
        send_range(sender, sp - STACK_RED_ZONE_BYTES, go.goroutine.high - 1);
        /* If C has called Go, the frame pointers lead on to its frames. */
        fp = go_frame_beyond(fp, go.goroutine.low, go.goroutine.high);
        if (stack_holds(go.system, fp))
            send_range(sender, fp, stack_top(bpf_get_current_task_btf(), fp));
        return true;
    } else if (stack_holds(go.system, sp)) {
        send_range(sender, sp - STACK_RED_ZONE_BYTES, go.system.high - 1);
    } else {
        return false;
    }
    fp = go_frame_beyond(fp, go.system.low, go.system.high);
    /* C code need not keep frame pointers, and a call to the vDSO saves no sp. */
    if (!stack_holds(go.goroutine, fp))
        fp = go.saved_sp;
    if (stack_holds(go.goroutine, fp))
        send_from_frame(sender, go.goroutine, fp);
    return true;
}

static __always_inline void send_user_stack(struct stack_sender *sender, struct task_struct *task)
{
    struct pt_regs *regs = user_registers(task);
    u64 sp = USER_SP(regs), low = sp - STACK_RED_ZONE_BYTES;
    u64 signal_low = stack_fields(task)->sas_ss_sp;
    struct stack_bounds signal = {signal_low, signal_low + stack_fields(task)->sas_ss_size};

    sender->signal = signal;
    /* Go gives every thread a signal stack, which spares most other programs these reads. */
    if (signal.high != signal.low &&
        send_go_stacks(sender, arch_goroutine(task, regs), sp, USER_FP(regs)))
        return;
    if (stack_holds(signal, sp)) {
        u64 home = task->pid == task->tgid ? task->mm->start_stack : THREAD_POINTER(task);

        send_range(sender, low, signal.high - 1);
        send_range(sender, home - 2 * STACK_BLIND_BYTES, home);
    } else {
        send_range(sender, low, stack_top(task, sp));
    }
}

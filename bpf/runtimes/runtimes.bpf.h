/*
 * Sends the running thread's script frames. The walk lives in its own ring record, so it may be
 * preempted or interrupted. The functions are global, so that each is verified once and not for
 * each frame.
 */
#pragma once

#include "bpf/core/ring.bpf.h"
#include "bpf/runtimes/walkers.h"
#include "vmlinux/runtimes.h"

#define HEAP_STEPS_AT_ONCE 64

/* In a section of its own, so that user space finds it in any object. */
const volatile __u32 heap_is_wanted SEC(".rodata.heap");

/* User space puts a program back when it finds that one was pushed out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct heap_key);
    __type(value, struct heap_program);
} heap_programs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct heap_notes);
} heap_notes SEC(".maps");

HEAP_INLINE struct heap_notes *heap_find_notes(void)
{
    u32 zero = 0;

    return bpf_map_lookup_elem(&heap_notes, &zero);
}

HEAP_INLINE u64 *heap_hint(const struct heap_walk *walk, u64 key)
{
    struct heap_notes *notes = heap_find_notes();

    return notes ? &notes->hints[heap_mix(0, key) % HEAP_HINT_SLOTS] : NULL;
}

/* Returns whether there is a frame to add. */
__noinline int heap_find_frame(struct heap_stack_record *record)
{
    return heap_is_wanted && record && heap_advance(&record->walk);
}

__noinline int heap_find_texts(struct heap_stack_record *record)
{
    if (heap_is_wanted && record)
        heap_describe(&record->walk);
    return 0;
}

__noinline int heap_send_code(struct heap_stack_record *record)
{
    struct heap_notes *notes = heap_is_wanted ? heap_find_notes() : NULL;

    if (!record || !notes)
        return 0;

    struct heap_walk *walk = &record->walk;
    heap_identify(walk);

    u32 *seen = &notes->seen[walk->frame.code % HEAP_SEEN_SLOTS];
    if (*seen == walk->frame.code >> 32)
        return 0;

    struct heap_code_record *code = ring_reserve(RECORD_HEAP_CODE, sizeof(*code), RING_PART);
    if (!code) {
        walk->phase = HEAP_RING_FULL;
        return 0;
    }
    code->header.detail = walk->program.walker;
    heap_fill_code_record(walk, code);
    ring_submit(code);
    *seen = walk->frame.code >> 32;
    return 0;
}

__noinline int heap_add_frame(struct heap_stack_record *record)
{
    if (!heap_is_wanted || !record)
        return 0;

    struct heap_walk *walk = &record->walk;
    record->frames[walk->frame_count % HEAP_RECORD_FRAMES] = walk->frame;
    if (++walk->frame_count % HEAP_RECORD_FRAMES)
        return 0;

    struct heap_frames_record *part = ring_reserve(RECORD_HEAP_FRAMES, sizeof(*part), RING_PART);
    if (!part) {
        walk->frame_count--;
        walk->phase = HEAP_RING_FULL;
        return 0;
    }
    part->header.detail = walk->program.walker;
    part->token = record->token;
    part->first = walk->frame_count - HEAP_RECORD_FRAMES;
    bpf_probe_read_kernel(part->frames, sizeof(part->frames), record->frames);
    ring_submit(part);
    return 0;
}

/* This and the next return whether to go on. */
__noinline int heap_take_step(struct heap_stack_record *record)
{
    if (!heap_is_wanted || !record)
        return false;
    if (heap_find_frame(record)) {
        if (record->walk.code.address) {
            heap_find_texts(record);
            heap_send_code(record);
        }
        heap_add_frame(record);
    }
    return record->walk.phase <= HEAP_WALKING;
}

__noinline int heap_take_steps(struct heap_stack_record *record)
{
#pragma nounroll
    for (int i = 0; heap_is_wanted && i < HEAP_STEPS_AT_ONCE; i++)
        if (!heap_take_step(record))
            return false;
    return true;
}

HEAP_INLINE struct heap_key heap_executable_of(struct mm_struct *memory)
{
    struct mm_struct___heap *extent = (void *)memory;

    return (struct heap_key){.code_end = extent->end_code - extent->start_code,
                             .data_end = extent->end_data - extent->start_code};
}

__noinline int heap_send_stack(struct heap_span *not_native)
{
    if (!heap_is_wanted || !not_native)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct heap_key key = {.start_stack = task->mm->start_stack};
    const struct heap_program *program = bpf_map_lookup_elem(&heap_programs, &key);
    u64 base = 0;

    key = heap_executable_of(task->mm);
    if (!program) {
        program = bpf_map_lookup_elem(&heap_programs, &key);
        base = ((struct mm_struct___heap *)task->mm)->start_code;
    }
    if (!program)
        return 0;

    struct heap_stack_record *record = ring_reserve(RECORD_HEAP_STACK, sizeof(*record), RING_PART);
    if (!record)
        return 0;

    struct heap_walk *walk = &record->walk;
    u32 token = heap_mix(record->header.mono_ns, record->header.cpu) | 1;
    bpf_probe_read_kernel(&walk->program, sizeof(walk->program), program);
    record->header.detail = walk->program.walker;
    record->token = token;
    record->executable = key;
    walk->program.roots[0] += walk->program.roots[0] ? base : 0;
    for (int i = 1; i < HEAP_ROOTS; i++)
        walk->program.roots[i] += base;
    walk->start_stack = task->mm->start_stack;
    walk->thread_pointer = HEAP_THREAD_POINTER(task);
    walk->kept_register = HEAP_KEPT_REGISTER((struct pt_regs *)bpf_task_pt_regs(task));
    walk->own_stack = (struct heap_span){0};
    walk->phase = HEAP_SEARCHING;
    walk->frame_count = walk->search_steps = walk->flag = 0;
    walk->guess = walk->earlier_link = walk->links = 0;
    walk->cursor = walk->bound = walk->context = walk->loop_address = 0;
#pragma nounroll
    for (int i = 0; i < HEAP_MAX_STEPS / HEAP_STEPS_AT_ONCE && heap_take_steps(record); i++) {
    }
    *not_native = walk->own_stack;
    ring_submit(record);
    return token;
}

/*
 * Returns the token by which user space finds the running thread's frames, or 0. The thread has
 * user memory. May set `not_native` to a part of its stack that holds no native frame.
 */
static __always_inline u32 runtimes_send_frames(struct heap_span *not_native)
{
    return heap_is_wanted ? heap_send_stack(not_native) : 0;
}

/*
 * Samples allocations by their bytes, and tells when a sampled one is freed.
 *
 * Allocations fall into classes by their caller and their size, and each class is sampled as
 * thinly as its own rate demands. So one that churns does not blur one that leaks.
 */
#pragma once

#include "bpf/probes/probes.h"
#include "bpf/stacks/stacks.bpf.h"
#include "bpf/stacksample/memory.h"

#define MEMORY_LEAST_INTERVAL_BYTES 8192ULL
#define MEMORY_MOST_INTERVAL_BYTES (1ULL << 31)
#define MEMORY_WINDOW_NS 2000000000ULL
/* A class's interval doubles after this many stacks in a window, or a few if its CPU is pressed. */
#define MEMORY_CLASS_STACKS 4096
#define MEMORY_PRESSED_CLASS_STACKS 32
#define MEMORY_CPU_STACKS 16384

#define PROT_WRITE 0x2
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAX_ERRNO 4095

/* Its bytes are cut into cells, and the allocation that holds a random byte of each is sampled. */
struct allocation_class {
    u64 window_start_ns, window_stacks;
    u64 interval_bytes;
    u64 cell_bytes;     /* of the cell with the next chosen byte */
    s64 until_bytes;    /* to that byte */
    u64 leftover_bytes; /* from it to the end of its cell */
};

struct open_allocation {
    u64 entry_sp; /* 0 if there is none */
    u64 size_bytes, class_hash, stored_at;
    u32 site;
    bool is_mapping;
};

struct memory_state memory_state;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct open_allocation);
} memory_calls SEC(".maps");

/* User space sizes this map and the next. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct block_key);
    __type(value, u8);
} memory_blocks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct allocation_class);
} memory_classes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct memory_counts);
} memory_counts SEC(".maps");

static __always_inline u64 memory_register(struct task_struct *task, u8 word)
{
    u64 value = 0;

    if (word != NO_REGISTER)
        bpf_probe_read_kernel(&value, sizeof(value), (u64 *)user_registers(task) + word);
    return value;
}

static __always_inline void send_freed(struct task_struct *task, struct memory_counts *counts,
                                       u64 address, u64 unmapped_bytes)
{
    struct freed_record *freed = ring_reserve(RECORD_MEMORY_FREED, sizeof(*freed), RING_NOTE);

    if (!freed) {
        counts->lost_frees++;
        return;
    }
    freed->header.pid = task_pid(task);
    freed->address = address;
    freed->unmapped_bytes = unmapped_bytes;
    ring_submit(freed);
}

static __always_inline void note_free(struct task_struct *task, const struct memory_site *site,
                                      struct memory_counts *counts)
{
    struct block_key key = {memory_register(task, site->address), task_pid(task)};
    u64 unmapped_bytes = memory_register(task, site->size);

    /* A lookup takes no lock, and nearly always fails. */
    if (site->role == MEMORY_UNMAPS ? unmapped_bytes
                                    : bpf_map_lookup_elem(&memory_blocks, &key) &&
                                          !bpf_map_delete_elem(&memory_blocks, &key))
        send_freed(task, counts, key.address, unmapped_bytes);
}

/* Sizes within a factor of two or so have the same. */
static __always_inline u64 size_class(u64 size_bytes)
{
    for (int shift = 1; shift < 64; shift *= 2)
        size_bytes |= size_bytes >> shift;
    return size_bytes;
}

/* If one allocating function calls another, the inner one counts. Its own mappings do not. */
static __always_inline void begin_call(struct task_struct *task, const struct memory_site *site,
                                       u32 index, struct open_allocation *call, u64 entry_sp,
                                       struct memory_counts *counts)
{
    u64 size_bytes = memory_register(task, site->size), count = memory_register(task, site->count);
    u64 address = memory_register(task, site->address);
    bool is_mapping = site->role == MEMORY_MAPS;

    if (is_mapping && !call->is_mapping && call->entry_sp - entry_sp < STACK_BLIND_BYTES)
        return;
    if (is_mapping && site->count != NO_REGISTER &&
        (!(count & PROT_WRITE) || (address & (MAP_ANONYMOUS | MAP_FIXED)) != MAP_ANONYMOUS))
        return;
    if (!is_mapping && site->count != NO_REGISTER)
        size_bytes *= count;
    counts->unfinished_calls +=
        call->entry_sp && (call->entry_sp < entry_sp || call->site == index);

    u64 caller = ARCH_PUSHES_RETURN_ADDRESS ? read_user_u64(entry_sp) : memory_register(task, 30);
    *call = (struct open_allocation){.entry_sp = entry_sp,
                                     .size_bytes = size_bytes,
                                     .class_hash = (caller ^ entry_sp << 20) +
                                                   size_class(size_bytes) * 0x2545f4914f6cdd1dULL,
                                     .stored_at = is_mapping ? 0 : address,
                                     .site = index,
                                     .is_mapping = is_mapping};
}

static __always_inline bool cpu_is_pressed(const struct memory_counts *counts)
{
    u32 cpu = bpf_get_smp_processor_id();
    void *ring = bpf_map_lookup_elem(&rings, &cpu);

    return counts->window_stacks > MEMORY_CPU_STACKS ||
           (ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > core_config.ring_bytes / 4);
}

static __always_inline void begin_windows(struct allocation_class *class,
                                          struct memory_counts *counts, u64 now_ns)
{
    u64 windows = (now_ns - class->window_start_ns) / MEMORY_WINDOW_NS;

    if (now_ns - counts->window_start_ns > MEMORY_WINDOW_NS) {
        counts->window_start_ns = now_ns;
        counts->window_stacks = 0;
    }
    if (!windows)
        return;
    /* Every byte of a cell is as likely as another, so one may be given up at any point. */
    if (class->window_stacks < MEMORY_CLASS_STACKS / 4 &&
        class->interval_bytes > MEMORY_LEAST_INTERVAL_BYTES) {
        class->interval_bytes >>= windows < 16 ? 2 * windows : 32;
        class->cell_bytes = class->leftover_bytes = class->until_bytes = 0;
    }
    class->window_start_ns = now_ns;
    class->window_stacks = 0;
}

/* The bytes that an allocation stands for, or 0. */
static __always_inline u64 weigh_allocation(const struct open_allocation *call,
                                            struct memory_counts *counts, u64 now_ns)
{
    u32 index = (call->class_hash * 0x9e3779b97f4a7c15ULL >> 40) % MEMORY_CLASSES;
    struct allocation_class *class = bpf_map_lookup_elem(&memory_classes, &index);
    u64 size_bytes = call->size_bytes, weight_bytes = 0;

    if (!class)
        return 0;
    begin_windows(class, counts, now_ns);
    if (class->interval_bytes < MEMORY_LEAST_INTERVAL_BYTES)
        class->interval_bytes = MEMORY_LEAST_INTERVAL_BYTES;
    if (size_bytes >= class->interval_bytes)
        weight_bytes = size_bytes;
    else
        class->until_bytes -= size_bytes;
    for (int i = 0; i < 3 && class->until_bytes < 0; i++) {
        u64 chosen = bpf_get_prandom_u32() * class->interval_bytes >> 32;

        weight_bytes += class->cell_bytes;
        class->until_bytes += class->leftover_bytes + chosen;
        class->cell_bytes = class->interval_bytes;
        class->leftover_bytes = class->interval_bytes - chosen;
    }
    if (!weight_bytes)
        return 0;
    counts->window_stacks++;
    if (++class->window_stacks >= MEMORY_CLASS_STACKS ||
        (class->window_stacks >= MEMORY_PRESSED_CLASS_STACKS && cpu_is_pressed(counts))) {
        u64 doubled = 2 * (size_bytes > class->interval_bytes ? size_bytes : class->interval_bytes);

        class->interval_bytes =
            doubled < MEMORY_MOST_INTERVAL_BYTES ? doubled : MEMORY_MOST_INTERVAL_BYTES;
        class->window_start_ns = now_ns;
        class->window_stacks = 0;
    }
    return weight_bytes;
}

/* Not inlined, so that the stack's share of the program's own stack lies beside the rest's. */
__noinline int send_allocation(u64 address, u64 weight_bytes, u64 mapped_bytes)
{
    struct stack_record *stack =
        stack_begin(bpf_get_current_task_btf(), STACK_FOR_ALLOCATION, RING_EVENT, 0);

    if (!stack)
        return 0;
    stack->values[ALLOCATION_ADDRESS] = address;
    stack->values[ALLOCATION_WEIGHT_BYTES] = weight_bytes;
    stack->values[ALLOCATION_MAPPED_BYTES] = mapped_bytes;
    ring_submit(stack);
    return 0;
}

static __always_inline void end_call(struct task_struct *task, const struct memory_site *site,
                                     struct open_allocation *call, struct memory_counts *counts)
{
    struct block_key key = {memory_register(task, site->address), task_pid(task)};
    u8 nothing = 0;

    call->entry_sp = 0;
    if (call->stored_at)
        key.address = (u32)key.address ? 0 : read_user_u64(call->stored_at);
    if (!key.address || key.address >= -(u64)MAX_ERRNO)
        return;
    counts->calls++;
    counts->allocated_bytes += call->size_bytes;

    u64 now_ns = bpf_ktime_get_ns(), weight_bytes = weigh_allocation(call, counts, now_ns);
    if (!weight_bytes)
        return;
    if (!call->is_mapping && bpf_map_update_elem(&memory_blocks, &key, &nothing, 0)) {
        counts->lost_to_full_table++;
        return;
    }
    send_allocation(key.address, weight_bytes, call->is_mapping ? call->size_bytes : 0);

    /* A longer time was someone else's turn on the CPU. */
    u64 taken_ns = bpf_ktime_get_ns() - now_ns;
    counts->stack_ns += taken_ns < 200000 ? taken_ns : 0;
}

SEC("?uprobe")
int memory_probe(struct pt_regs *ctx)
{
    u64 index = (u32)bpf_get_attach_cookie(ctx);
    struct task_struct *task = current_target();
    u32 zero = 0;
    struct memory_counts *counts = bpf_map_lookup_elem(&memory_counts, &zero);

    if (index >= MEMORY_MAX_SITES || !task || !counts || memory_state.is_over)
        return 0;

    const struct memory_site *site = &memory_state.sites[index];
    if (site->role <= MEMORY_UNMAPS) {
        counts->hits[1][site->is_stepped & 1] += !site->shares_trap;
        note_free(task, site, counts);
        return 0;
    }
    counts->hits[0][site->is_stepped & 1] += !site->shares_trap;
    if (!(site->taken_when >> arch_condition_flags(ctx) & 1))
        return 0;

    struct open_allocation *call =
        bpf_task_storage_get(&memory_calls, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    u64 entry_sp = memory_register(task, site->base) + site->sp_offset;
    if (!call)
        ring_count_lost(RING_EVENT);
    else if (site->role != MEMORY_RESULT)
        begin_call(task, site, index, call, entry_sp, counts);
    else if (call->entry_sp == entry_sp)
        end_call(task, site, call, counts);
    return 0;
}

/* The PIDs of the targets. */
SEC("?iter/task")
int memory_targets(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (task && task->pid == task->tgid && !(task->flags & PF_KTHREAD) &&
        task->signal->live.counter && is_target(task)) {
        u32 pid = task_pid(task);

        bpf_seq_write(ctx->meta->seq, &pid, sizeof(pid));
    }
    return 0;
}

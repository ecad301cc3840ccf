/*
 * What a CPU is working for. A wake-up in an interrupt belongs to the interrupt, and not to the
 * task that it landed on; but a local packet's soft interrupt runs inside its sender's own syscall.
 */
#pragma once

#include "bpf/core/core.bpf.h"
#include "bpf/waits/waits.h"
#include "vmlinux/block.h"

#define WAITS_DEAD_THREADS 16

/* The kernel's numbers of soft interrupts, which /proc/softirqs has made an interface. */
enum soft_interrupt {
    SOFT_TIMER = 1,
    SOFT_NET_TX,
    SOFT_NET_RX,
};

struct waits_cpu {
    u8 in_handler, in_timer;
    u8 soft_interrupt; /* its number plus one */
    u8 has_sent_packet;
    u32 dead_count;
    u64 completed_ns; /* the latest block request, and its disk */
    struct gendisk *disk;
    u64 dead_keys[WAITS_DEAD_THREADS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct waits_cpu);
} waits_cpus SEC(".maps");

static __always_inline struct waits_cpu *waits_this_cpu(void)
{
    u32 first = 0;

    return bpf_map_lookup_elem(&waits_cpus, &first);
}

static __always_inline enum waker_kind waits_context_kind(const struct waits_cpu *cpu)
{
    if (cpu->in_timer)
        return WAKER_TIMER;
    if (cpu->in_handler)
        return WAKER_INTERRUPT;
    switch (cpu->soft_interrupt) {
    case 0:
        return WAKER_THREAD;
    case SOFT_TIMER + 1:
        return WAKER_TIMER;
    case SOFT_NET_RX + 1:
        return cpu->has_sent_packet ? WAKER_THREAD : WAKER_NETWORK;
    case SOFT_NET_TX + 1:
        return WAKER_NETWORK;
    default:
        return WAKER_INTERRUPT;
    }
}

#define WAITS_CONTEXT_HOOK(event, statement)                                                       \
    SEC("?tp_btf/" #event)                                                                         \
    int waits_##event(u64 *arguments)                                                              \
    {                                                                                              \
        struct waits_cpu *cpu = waits_this_cpu();                                                  \
        if (cpu) {                                                                                 \
            statement;                                                                             \
        }                                                                                          \
        return 0;                                                                                  \
    }

/* Each exit is attached before its entry, so that no mark is left standing. */
WAITS_CONTEXT_HOOK(hrtimer_expire_exit, cpu->in_timer = false)
WAITS_CONTEXT_HOOK(hrtimer_expire_entry, cpu->in_timer = true)
WAITS_CONTEXT_HOOK(irq_handler_exit, cpu->in_handler = false)
WAITS_CONTEXT_HOOK(irq_handler_entry, cpu->in_handler = true)
#ifdef __TARGET_ARCH_x86
WAITS_CONTEXT_HOOK(irq_work_exit, cpu->in_handler = false)
WAITS_CONTEXT_HOOK(irq_work_entry, cpu->in_handler = true)
#endif
WAITS_CONTEXT_HOOK(softirq_exit, cpu->soft_interrupt = 0;
                   cpu->has_sent_packet &= arguments[0] != SOFT_NET_RX)
WAITS_CONTEXT_HOOK(softirq_entry, cpu->soft_interrupt = arguments[0] + 1)
/* Loopback and veth devices hand their packets over here. */
WAITS_CONTEXT_HOOK(netif_rx, cpu->has_sent_packet = waits_context_kind(cpu) == WAKER_THREAD)

SEC("?tp_btf/block_rq_complete")
int BPF_PROG(waits_block_done, struct request *request)
{
    struct request___with_disk *old = (void *)request;
    struct waits_cpu *cpu = waits_this_cpu();

    if (cpu) {
        cpu->completed_ns = bpf_ktime_get_ns();
        cpu->disk = bpf_core_field_exists(old->rq_disk) ? BPF_CORE_READ(old, rq_disk)
                                                        : BPF_CORE_READ(request, q, disk);
    }
    return 0;
}

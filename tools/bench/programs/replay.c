/*
 * replay RESULT CPUS EVENTS DEFAULT_RING_BYTES: generates events on simulated CPUs, in rings laid
 * out as the kernel's are, and times the real merge over them. Generating is not timed.
 */
#include <inttypes.h>

#include "common.h"
#include "core/merge.h"
#include "core/ringset.h"

/* With its header a record takes 64 bytes, so none passes the end of a ring. */
#define PAYLOAD_BYTES 56
#define FOOTPRINT_BYTES (PAYLOAD_BYTES + RING_HEADER_BYTES)
#define EVENT_STEP_NS 100

struct positions {
    _Alignas(64) uint64_t consumer;
    _Alignas(64) uint64_t producer;
};

struct machine {
    size_t cpu_count;
    struct ring *rings;
    struct positions *positions;
    struct ring_state *states;
    uint64_t clock_ns, random;
};

static void machine_init(struct machine *machine, size_t cpu_count, uint64_t ring_bytes)
{
    *machine = (struct machine){
        .cpu_count = cpu_count,
        .rings = allocate(cpu_count, sizeof(struct ring)),
        .positions = aligned_alloc(64, cpu_count * sizeof(struct positions)),
        .states = allocate(cpu_count, sizeof(struct ring_state)),
        .random = 88172645463325252U,
    };
    if (!machine->positions)
        err(1, "aligned_alloc");
    for (size_t cpu = 0; cpu < cpu_count; cpu++) {
        struct positions *positions = &machine->positions[cpu];

        *positions = (struct positions){0};
        machine->rings[cpu] = (struct ring){&positions->consumer, &positions->producer,
                                            allocate(1, ring_bytes), ring_bytes};
    }
}

/* Each event comes from a CPU chosen at random, the order that the merge can least predict. */
static void produce(struct machine *machine)
{
    machine->random ^= machine->random << 13;
    machine->random ^= machine->random >> 7;
    machine->random ^= machine->random << 17;

    size_t cpu = machine->random % machine->cpu_count;
    struct positions *positions = &machine->positions[cpu];
    const struct ring *ring = &machine->rings[cpu];
    char *header = (char *)ring->data + positions->producer % ring->size_bytes;

    if (positions->producer - positions->consumer + FOOTPRINT_BYTES > ring->size_bytes)
        errx(1, "the ring of CPU %zu is full", cpu);
    machine->clock_ns += EVENT_STEP_NS;
    *(uint32_t *)header = PAYLOAD_BYTES;
    *(struct record *)(header + RING_HEADER_BYTES) =
        (struct record){.mono_ns = machine->clock_ns, .cpu = (__u16)cpu};
    positions->producer += FOOTPRINT_BYTES;
}

static void check_order(void *context, const struct record *record, size_t size_bytes)
{
    uint64_t *last_ns = context;

    if (record->mono_ns != *last_ns + EVENT_STEP_NS || size_bytes != PAYLOAD_BYTES)
        errx(1, "the merge gave a wrong event after %" PRIu64 " ns", *last_ns);
    *last_ns = record->mono_ns;
}

int main(int argc, char **argv)
{
    if (argc != 5 || !number(argv[2]))
        errx(2, "usage: replay RESULT CPUS EVENTS DEFAULT_RING_BYTES");

    static struct machine machine;
    uint64_t cpu_count = number(argv[2]), events = number(argv[3]), last_ns = 0, merge_ns = 0;
    uint64_t ring_bytes = ringset_choose_bytes(0, number(argv[4]), cpu_count);
    /* A producer wakes the consumer when its ring is an eighth full. */
    uint64_t round_events = cpu_count * ring_bytes / 8 / FOOTPRINT_BYTES;

    pin_to_cpu(0);
    machine_init(&machine, cpu_count, ring_bytes);

    struct merge_sink sink = {.context = &last_ns, .record = check_order};
    struct merge *merge = merge_new(machine.rings, cpu_count, machine.states, cpu_count, &sink);
    if (!merge)
        err(1, "merge_new");
    for (uint64_t made = 0; made < events;) {
        for (uint64_t end = min_u64(events, made + round_events); made < end; made++)
            produce(&machine);

        uint64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (made < events ? merge_round(merge, machine.clock_ns) : merge_finish(merge))
            errx(1, "the merge ran out of memory");
        merge_ns += read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    if (last_ns != machine.clock_ns)
        errx(1, "the merge kept events back");
    merge_free(merge);

    FILE *result = open_result(argv[1]);
    fprintf(result, "merge_s %g\nring_bytes %" PRIu64 "\n", (double)merge_ns / 1e9, ring_bytes);
    return fclose(result) != 0;
}

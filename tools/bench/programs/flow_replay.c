/*
 * flow_replay RESULT CPUS CALLS THREADS IS_JSON: reads and writes of one thread on each simulated
 * CPU go through flow's real merge, tree and formats to a file. Generating them is not timed.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"
#include "core/merge.h"
#include "core/ringset.h"
#include "flow/report.h"
#include "flow/tree.h"

#define DEFAULT_RING_BYTES (8 * MIB)
#define STEP_NS 50

struct simulated_cpu {
    _Alignas(64) uint64_t consumer;
    _Alignas(64) uint64_t producer;
    uint64_t entered_ns;
    uint32_t sequence;
};

static uint64_t clock_ns = NS_PER_SEC;

/* A real ring is mapped twice, so that a record may pass its end. These have room there. */
static void *reserve(const struct ring *ring, struct simulated_cpu *cpu, uint32_t size_bytes)
{
    char *header = (char *)ring->data + cpu->producer % ring->size_bytes;

    cpu->producer += size_bytes + RING_HEADER_BYTES;
    if (cpu->producer - cpu->consumer > ring->size_bytes)
        errx(1, "a ring is full");
    *(uint32_t *)header = size_bytes;
    return header + RING_HEADER_BYTES;
}

static void produce(const struct ring *ring, struct simulated_cpu *cpu, uint16_t number)
{
    struct record header = {.mono_ns = clock_ns += STEP_NS,
                            .pid = 1000,
                            .tid = 1000U + number,
                            .sequence = ++cpu->sequence,
                            .cpu = number,
                            .detail = (cpu->sequence + 1) & 2 ? SYS_read : SYS_write};

    if (cpu->sequence % 2) {
        header.type = RECORD_CALL_ENTRY;
        cpu->entered_ns = header.mono_ns;
        *(struct call_entry *)reserve(ring, cpu, sizeof(struct call_entry)) =
            (struct call_entry){.header = header, .args = {3, 0, 64}};
    } else {
        header.type = RECORD_CALL_EXIT;
        *(struct call_exit *)reserve(ring, cpu, sizeof(struct call_exit)) =
            (struct call_exit){header, 64, .entered_ns = cpu->entered_ns};
    }
}

static struct flow_output output;

static void take(void *tree, const struct record *record, size_t size_bytes)
{
    tree_take(tree, record, size_bytes);
    flow_output_flush_if_full(&output);
}

int main(int argc, char **argv)
{
    if (argc != 6 || !number(argv[2]))
        errx(2, "usage: flow_replay RESULT CPUS CALLS THREADS IS_JSON");

    uint64_t cpu_count = number(argv[2]), events = 2 * number(argv[3]), merging_ns = 0, all_ns = 0;
    uint64_t ring_bytes = ringset_choose_bytes(0, DEFAULT_RING_BYTES, cpu_count);
    uint64_t round_events = cpu_count * ring_bytes / 8 / sizeof(struct call_entry);
    struct ring *rings = allocate(cpu_count, sizeof(*rings));
    struct simulated_cpu *cpus = aligned_alloc(64, cpu_count * sizeof(*cpus));
    static struct flow_options options;

    options = (struct flow_options){.output_path = argv[1],
                                    .thread_count = 1 + number(argv[4]),
                                    .format = number(argv[5]) ? FORMAT_JSON : FORMAT_TEXT};
    if (!cpus || flow_output_open(&output, &options,
                                  (struct writer_options){.wallclock = wallclock_new_fixed(0)}))
        errx(1, "cannot start");
    for (size_t i = 0; i < cpu_count; i++) {
        cpus[i] = (struct simulated_cpu){0};
        rings[i] = (struct ring){&cpus[i].consumer, &cpus[i].producer,
                                 allocate(1, ring_bytes + RECORD_MAX_BYTES), ring_bytes};
    }

    struct tree *tree = tree_new(&output.pool, NULL, 0, output.sink);
    struct merge *merge =
        merge_new(rings, cpu_count, allocate(cpu_count, sizeof(struct ring_state)), cpu_count,
                  &(struct merge_sink){tree, .record = take});
    if (!tree || !merge)
        errx(1, "cannot start");
    for (uint64_t made = 0; made < events;) {
        for (uint64_t end = min_u64(events, made + round_events); made < end; made++) {
            uint16_t cpu = (uint16_t)((uint64_t)random() % cpu_count);

            produce(&rings[cpu], &cpus[cpu], cpu);
        }
        merging_ns -= read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        all_ns -= read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if ((made < events ? merge_round(merge, clock_ns) : merge_finish(merge)) ||
            flow_output_flush(&output))
            errx(1, "a round failed");
        merging_ns += read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        all_ns += read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    }
    if (tree_event_count(tree) != events || merge_counts(merge).late)
        errx(1, "events were dropped or disordered");

    FILE *result = open_result(argv[1]);
    fprintf(result, "merging_s %g\nformatting_s %g\n", (double)merging_ns / 1e9,
            (double)(all_ns - min_u64(all_ns, merging_ns)) / 1e9);
    return fclose(result) != 0;
}

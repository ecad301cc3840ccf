/* The real merge, over rings in plain memory, with producers that a seeded schedule interleaves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/merge.h"
#include "core/util.h"

#define MAX_CPUS 256
#define THREADS 32
#define RING_BYTES 2048
#define MAX_NESTING 3

struct producer {
    struct record *record;
    uint32_t *ring_header, length;
    unsigned thread;
    bool is_stamped;
};

struct cpu {
    uint64_t consumer, producer;
    uint64_t data[2 * RING_BYTES / sizeof(uint64_t)];
    struct producer nested[MAX_NESTING]; /* an interrupt may start a record inside another */
    unsigned depth, paused_steps;
};

struct machine {
    struct cpu cpus[MAX_CPUS];
    struct ring rings[MAX_CPUS];
    struct ring_state states[MAX_CPUS];
    size_t cpu_count;
    struct merge *merge;
    unsigned short seed[3];
    uint64_t now_ns, happened, delivered, lost, last_ns, disorders;
    uint32_t sequences[THREADS], seen[THREADS];
    bool is_busy[THREADS];
};

static unsigned roll(struct machine *machine, size_t sides)
{
    return (unsigned)((size_t)nrand48(machine->seed) % sides);
}

static void take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct machine *machine = context;

    assert_int_equal(size_bytes, record->detail);
    machine->disorders +=
        record->mono_ns < machine->last_ns || record->sequence <= machine->seen[record->tid];
    machine->seen[record->tid] = record->sequence;
    machine->last_ns = record->mono_ns;
    machine->delivered++;
}

static void take_gap(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct machine *machine = context;

    assert_true(cpu < machine->cpu_count && count > 0);
    machine->disorders += mono_ns < machine->last_ns;
    machine->last_ns = mono_ns;
    machine->lost += count;
}

static struct machine *machine_new(size_t cpu_count, unsigned seed)
{
    struct machine *machine = calloc(1, sizeof(*machine));

    assert_non_null(machine);
    for (size_t i = 0; i < cpu_count; i++) {
        struct cpu *cpu = &machine->cpus[i];

        machine->rings[i] =
            (struct ring){&cpu->consumer, &cpu->producer, (char *)cpu->data, RING_BYTES};
    }
    machine->cpu_count = cpu_count;
    machine->seed[1] = (unsigned short)seed;
    machine->now_ns = NS_PER_SEC;
    machine->merge = merge_new(machine->rings, cpu_count, machine->states, cpu_count,
                               &(struct merge_sink){machine, take_record, take_gap, NULL});
    assert_non_null(machine->merge);
    return machine;
}

static void machine_free(struct machine *machine)
{
    merge_free(machine->merge);
    free(machine);
}

static void reserve(struct machine *machine, unsigned number, unsigned thread)
{
    struct cpu *cpu = &machine->cpus[number];
    uint32_t length = (uint32_t)sizeof(struct record) + 8 * roll(machine, 8);
    char *at = (char *)cpu->data + cpu->producer % RING_BYTES;

    machine->happened++;
    if (cpu->producer + ring_footprint_bytes(length) - cpu->consumer > RING_BYTES) {
        machine->states[number].last_lost_ns = machine->now_ns;
        machine->states[number].lost++;
        return;
    }

    struct producer *producer = &cpu->nested[cpu->depth++];
    *producer =
        (struct producer){(void *)(at + RING_HEADER_BYTES), (void *)at, length, thread, false};
    *producer->ring_header = length | RING_BUSY;
    memset(producer->record, 0xff, length);
    cpu->producer += ring_footprint_bytes(length);
    machine->is_busy[thread] = true;
}

/* Stamps the CPU's innermost record, or else commits it. */
static void advance(struct machine *machine, unsigned number)
{
    struct cpu *cpu = &machine->cpus[number];
    struct producer *producer = &cpu->nested[cpu->depth - 1];

    if (!producer->is_stamped) {
        *producer->record = (struct record){.mono_ns = machine->now_ns,
                                            .tid = producer->thread,
                                            .sequence = ++machine->sequences[producer->thread],
                                            .lost_before = (uint32_t)machine->states[number].lost,
                                            .cpu = (uint16_t)number,
                                            .detail = producer->length};
        producer->is_stamped = true;
        return;
    }

    bool is_discarded = !roll(machine, 50);
    machine->happened -= is_discarded;
    *producer->ring_header = producer->length | (is_discarded ? RING_DISCARDED : 0);
    machine->is_busy[producer->thread] = false;
    cpu->depth--;
}

static void step(struct machine *machine, size_t busy_cpus)
{
    unsigned number = roll(machine, busy_cpus), thread = roll(machine, THREADS);
    struct cpu *cpu = &machine->cpus[number];

    /* The clock often stands still, so many stamps are equal. */
    if (!roll(machine, 8))
        machine->now_ns += roll(machine, 2 * (size_t)MERGE_MARGIN_NS);
    if (cpu->paused_steps)
        cpu->paused_steps--;
    else if (cpu->depth && !roll(machine, 100))
        cpu->paused_steps = roll(machine, 1 + 2000 / busy_cpus);
    else if (cpu->depth && (cpu->depth == MAX_NESTING || roll(machine, 5)))
        advance(machine, number);
    else if (!machine->is_busy[thread])
        reserve(machine, number, thread);
}

static void run(struct machine *machine, bool holds_back)
{
    size_t busy_cpus = 1 + roll(machine, machine->cpu_count);
    unsigned steps_per_round = 1 + roll(machine, 400);

    for (int i = 0; i < 20000; i++) {
        step(machine, busy_cpus);
        if (!roll(machine, steps_per_round))
            assert_int_equal(holds_back ? merge_round(machine->merge, machine->now_ns)
                                        : merge_finish(machine->merge),
                             0);
    }
    for (unsigned number = 0; number < machine->cpu_count; number++)
        while (machine->cpus[number].depth)
            advance(machine, number);
    /* One ordinary round must be enough, however many CPUs are idle. */
    assert_int_equal(merge_round(machine->merge, machine->now_ns + MERGE_MARGIN_NS + 1), 0);
}

static void order_and_counts_hold_on_any_schedule(void **state)
{
    uint64_t lost = 0;

    (void)state;
    for (unsigned cpu_count = 1; cpu_count <= MAX_CPUS; cpu_count++) {
        struct machine *machine = machine_new(cpu_count, cpu_count);

        run(machine, true);
        assert_int_equal(machine->disorders, 0);
        assert_int_equal(machine->delivered + machine->lost, machine->happened);
        assert_int_equal(merge_counts(machine->merge).late, 0);
        assert_int_equal(merge_counts(machine->merge).lost, machine->lost);
        for (unsigned i = 0; i < cpu_count; i++)
            assert_int_equal(machine->cpus[i].consumer, machine->cpus[i].producer);
        lost += machine->lost;
        machine_free(machine);
    }
    assert_true(lost > 0);
}

static void the_same_schedule_is_disordered_without_the_hold_back(void **state)
{
    struct machine *machine = machine_new(16, 16);

    (void)state;
    run(machine, false);
    assert_true(machine->disorders > 0);
    assert_true(merge_counts(machine->merge).late > 0);
    machine_free(machine);
}

static void a_paused_producer_delays_the_others_until_it_commits(void **state)
{
    struct machine *machine = machine_new(3, 1);

    (void)state;
    reserve(machine, 0, 0);
    advance(machine, 0);
    machine->now_ns += NS_PER_MS;
    reserve(machine, 1, 1);
    advance(machine, 1);
    advance(machine, 1);
    merge_round(machine->merge, machine->now_ns + 3600 * NS_PER_SEC);
    assert_true(merge_is_stalled(machine->merge));
    assert_int_equal(machine->delivered, 0);

    advance(machine, 0);
    merge_round(machine->merge, machine->now_ns + 3600 * NS_PER_SEC);
    assert_int_equal(machine->delivered, 2);
    assert_int_equal(machine->disorders, 0);
    machine_free(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_and_counts_hold_on_any_schedule),
        cmocka_unit_test(the_same_schedule_is_disordered_without_the_hold_back),
        cmocka_unit_test(a_paused_producer_delays_the_others_until_it_commits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

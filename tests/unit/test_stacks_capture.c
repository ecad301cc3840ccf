/* The parts of capturing that need no kernel. */
#include "tests/unit/support/seeded.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "process/space.h"
#include "stacks/kernel_names.h"
#include "stacks/namer.h"
#include "stacks/unwinder.h"
#include "stacks/usercopy.h"
#include "stacksample/memory/budget.h"

/* Above any real PID, so that nothing is found in /proc. */
#define FIRST_PID 5000000

static void kernels_that_can_hang(void **state)
{
    static const struct {
        const char *release, *version, *signature;
        bool can_hang;
    } kernels[] = {
        {"5.18.19", "", "", false},
        {"5.19.0", "", "", true},
        {"6.0.19", "", "", true},
        {"6.1.35", "", "", true},
        {"6.1.36-generic", "", "", false},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", true},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", "", false},
        {"6.1.0-1020-oem", "", "Ubuntu 6.1.0-1020.20-oem 6.1.43\n", false},
        {"6.2.16", "", "", true},
        {"6.3.9", "", "", true},
        {"6.3.10", "", "", false},
        {"6.4", "", "", false},
        {"7.0.1", "", "", false},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(kernels); i++)
        assert_int_equal(
            usercopy_version_can_hang(kernels[i].release, kernels[i].version, kernels[i].signature),
            kernels[i].can_hang);
}

static void kernel_and_module_names(void **state)
{
    static const char *const rows[][3] = {
        {"vfs_read+0x12/0x300", "vfs_read", "[kernel]"},
        {"xfs_iget+0x1/0x20 [xfs]", "xfs_iget", "[xfs]"},
        {"xfs_iget+0x1/0x20 [xfs 0123abcd]", "xfs_iget", "[xfs]"},
        {"0xffffffffc0001234", "[kernel]", "[kernel]"},
        {"", "[kernel]", "[kernel]"},
    };
    struct kernel_name name;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        kernel_name_parse(rows[i][0], &name);
        assert_string_equal(name.function, rows[i][1]);
        assert_string_equal(name.module, rows[i][2]);
    }
}

static void a_space_agrees_with_a_plain_array(void **state)
{
    uint64_t seed = 7, offsets[256] = {0};
    struct space space = {0};

    (void)state;
    for (uint64_t round = 1; round <= 2000; round++) {
        uint64_t start = seeded_below(&seed, 200), end = start + 1 + seeded_below(&seed, 50);

        assert_int_equal(
            space_add(&space, (struct code_region){start, end, round * 1000, NULL, false}), 0);
        for (uint64_t at = start; at < end; at++)
            offsets[at] = round * 1000 + at - start;
        for (uint64_t at = 0; at < ARRAY_LEN(offsets); at++) {
            const struct code_region *region = space_find(&space, at);

            assert_int_equal(region ? region->offset + at - region->start : 0, offsets[at]);
        }
    }
    space_clear(&space);
}

struct machine {
    struct queue *queue;
    struct unwinder *unwinder;
    struct namer *namer;
    struct stack_pipeline_options options;
    uint64_t sample_count, last_serial;
};

static void check_sample(void *context, struct named_stack *sample)
{
    struct machine *machine = context;
    struct stacks *stacks = machine->options.stacks;

    assert_int_equal(sample->frame_count, 2);
    assert_string_equal(stacks_name(stacks, stacks_frame(stacks, sample->frames[1])->name),
                        "[app]");
    assert_string_equal(sample->process->cmdline, "app -v");
    assert_true(sample->process->serial > machine->last_serial);
    machine->last_serial = sample->process->serial;
    machine->sample_count++;
}

static void give_record(struct machine *machine, uint8_t type, const void *record,
                        size_t size_bytes)
{
    struct record_message *message = calloc(1, sizeof(*message) + size_bytes);

    message->header.type = MESSAGE_RECORD;
    memcpy((char *)message + offsetof(struct record_message, record), record, size_bytes);
    message->record.type = type;
    unwinder_take(machine->unwinder, &message->header);
    free(message);
}

static void give(struct machine *machine, enum message_type type, struct mapping_message message)
{
    message.header.type = type;
    unwinder_take(machine->unwinder, &message.header);
}

/* A child of FIRST_PID runs a file that none ran before, is sampled once, and exits. */
static void live_and_die(struct machine *machine, uint32_t number)
{
    pid_t pid = FIRST_PID + (pid_t)number;
    struct record header = {.pid = (uint32_t)pid, .tid = (uint32_t)pid};
    struct process_identity identity = {.start_ns = number, .exec_count = 1, .start_stack = 1};
    struct stack_record sample = {.header = header,
                                  .identity = identity,
                                  .user_stack = USER_STACK_READABLE,
                                  .registers[REGISTER_PC] = 0x1800};
    struct process_record fork = {{.pid = FIRST_PID, .tid = FIRST_PID, .detail = header.pid},
                                  {.start_ns = 1, .start_stack = 1},
                                  number};
    struct process_exec_record exec = {{header, identity, 0}, "app\0-v"};
    struct mapping_message mapped = {
        .pid = pid,
        .tid = pid,
        .mapping = {.start = 0x1000, .end = 0x2000, .inode = number, .path = "/no/app"}};

    exec.process.header.detail = 7;
    give_record(machine, RECORD_PROCESS_FORK, &fork, sizeof(fork));
    give(machine, MESSAGE_EXEC, mapped);
    give(machine, MESSAGE_MAPPING, mapped);
    give_record(machine, RECORD_PROCESS_EXEC, &exec, sizeof(exec));
    give_record(machine, RECORD_STACK, &sample, sizeof(sample));
    give_record(machine, RECORD_PROCESS_EXIT, &exec.process, sizeof(exec.process));
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

static void processes_that_come_and_go_leave_nothing(void **state)
{
    struct machine machine = {.queue = queue_new(1)};
    size_t early_bytes = 0;

    (void)state;
    machine.options = (struct stack_pipeline_options){
        .stacks = stacks_new(), .context = &machine, .stack = check_sample};
    machine.unwinder = unwinder_new(&machine.options, 1, machine.queue);
    machine.namer = namer_new(machine.queue, &machine.options);
    for (uint32_t number = 1; number <= 5000; number++) {
        live_and_die(&machine, number);
        if (number % 20 == 0) {
            give(&machine, MESSAGE_SECOND, (struct mapping_message){0});
            queue_publish(machine.queue);
            namer_run(machine.namer);
        }
        if (number == 500)
            early_bytes = heap_bytes();
    }
    assert_int_equal(machine.sample_count, 5000);
    assert_string_equal(namer_counts(machine.namer)->reasons[0].text, "in unreadable files");
    assert_int_equal(namer_counts(machine.namer)->reasons[0].count, 5000);
    assert_in_range(heap_bytes(), 0, early_bytes + 32 * KIB);
    unwinder_free(machine.unwinder);
    queue_close(machine.queue);
    namer_discard(machine.namer);
    namer_free(machine.namer);
    queue_free(machine.queue);
    stacks_free(machine.options.stacks);
}

#define QUEUED_COUNT 20000

static void *write_numbered(void *queue)
{
    uint64_t seed = 3;

    for (uint32_t number = 0; number < QUEUED_COUNT; number++) {
        size_t size_bytes = 16 + seeded_below(&seed, number % 100 ? 2000 : 200000);
        uint8_t *message = queue_add(queue, number, size_bytes);

        message[size_bytes - 1] = (uint8_t)number;
        if (number % 7 == 0)
            queue_publish(queue);
    }
    queue_close(queue);
    return NULL;
}

static void a_small_queue_keeps_order_and_contents(void **state)
{
    struct queue *queue = queue_new(1);
    uint64_t seed = 3;
    uint32_t number = 0;
    pthread_t writer;

    (void)state;
    queue_limit(queue, 100 * KIB);
    pthread_create(&writer, NULL, write_numbered, queue);
    for (bool is_open = true; is_open;) {
        queue_wait(queue, 1000);
        is_open = queue_fetch(queue);
        for (const struct queue_entry *entry; (entry = queue_peek(queue)); number++) {
            size_t size_bytes = 16 + seeded_below(&seed, number % 100 ? 2000 : 200000);

            assert_int_equal(entry->type, number);
            assert_int_equal(((const uint8_t *)entry)[size_bytes - 1], (uint8_t)number);
            queue_pop(queue);
        }
    }
    pthread_join(writer, NULL);
    assert_int_equal(number, QUEUED_COUNT);
    queue_free(queue);
}

static void a_queue_works_again_after_memory_was_short(void **state)
{
    struct queue *queue = queue_new(1);
    struct rlimit before;

    (void)state;
#ifndef __SANITIZE_ADDRESS__
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){MIB, before.rlim_max});

    void *refused = queue_add(queue, 1, GIB);
    setrlimit(RLIMIT_AS, &before);
    assert_null(refused);
#endif
    (void)before;
    assert_non_null(queue_add(queue, 2, MIB));
    queue_close(queue);
    queue_fetch(queue);
    assert_int_equal(queue_peek(queue)->type, 2);
    queue_free(queue);
}

/* Allocations and frees each cost the given share of a CPU while they are watched. */
static struct memory_budget spend_for_a_minute(double allocating, double freeing)
{
    struct memory_budget budget = memory_budget_new(0.05);

    for (int tick = 0; tick < 6000; tick++) {
        double share =
            (budget.watch == WATCH_ALL) * allocating + (budget.watch != WATCH_NOTHING) * freeing;

        memory_budget_charge(&budget, 10 * NS_PER_MS, (uint64_t)(share * 10 * NS_PER_MS));
    }
    return budget;
}

static void the_budget_holds_and_gives_up_frees_last(void **state)
{
    struct memory_budget light = spend_for_a_minute(0.02, 0.02);
    struct memory_budget leaky = spend_for_a_minute(0.5, 0.01), busy = spend_for_a_minute(0.6, 0.3);

    (void)state;
    assert_int_equal(light.watched_ns[WATCH_ALL], 60 * NS_PER_SEC);
    assert_int_equal(leaky.watched_ns[WATCH_NOTHING], 0);
    assert_in_range(leaky.spent_ns, 2800 * NS_PER_MS, 3120 * NS_PER_MS);
    assert_in_range(busy.spent_ns, 2800 * NS_PER_MS, 3120 * NS_PER_MS);
    assert_in_range(busy.watched_ns[WATCH_ALL], NS_PER_SEC, 3 * NS_PER_SEC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_that_can_hang),
        cmocka_unit_test(kernel_and_module_names),
        cmocka_unit_test(a_space_agrees_with_a_plain_array),
        cmocka_unit_test(processes_that_come_and_go_leave_nothing),
        cmocka_unit_test(a_small_queue_keeps_order_and_contents),
        cmocka_unit_test(a_queue_works_again_after_memory_was_short),
        cmocka_unit_test(the_budget_holds_and_gives_up_frees_last),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

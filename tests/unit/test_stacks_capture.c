/* The parts of capturing that need no kernel. */
#include "tests/unit/support/seeded.h"

#include <malloc.h>
#include <stdio.h>

#include "stacksample/capture/namer.h"
#include "stacksample/capture/processes.h"
#include "stacksample/capture/space.h"
#include "stacksample/capture/trace.h"
#include "stacksample/capture/usercopy.h"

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

        assert_int_equal(space_add(&space, (struct region){start, end, round * 1000, NULL}), 0);
        for (uint64_t at = start; at < end; at++)
            offsets[at] = round * 1000 + at - start;
        for (uint64_t at = 0; at < ARRAY_LEN(offsets); at++) {
            const struct region *region = space_find(&space, at);

            assert_int_equal(region ? region->offset + at - region->start : 0, offsets[at]);
        }
    }
    space_clear(&space);
}

struct machine {
    struct queue *queue;
    struct processes *processes;
    struct namer *namer;
    struct sampler_options options;
    uint64_t sample_count, last_serial;
};

static void check_sample(void *context, const struct sample *sample)
{
    struct machine *machine = context;
    struct stacks *stacks = machine->options.stacks;
    size_t count;
    const uint32_t *frames = stacks_stack(stacks, sample->stack, &count);

    assert_int_equal(count, 2);
    assert_string_equal(stacks_name(stacks, stacks_frame(stacks, frames[1])->name), "[app]");
    assert_string_equal(sample->process->cmdline, "app -v");
    assert_true(sample->process->serial > machine->last_serial);
    machine->last_serial = sample->process->serial;
    machine->sample_count++;
}

/* A child of FIRST_PID runs a file that none ran before, is sampled once, and exits. */
static void live_and_die(struct machine *machine, uint32_t number)
{
    static struct trace trace;
    struct record header = {.pid = FIRST_PID + number, .tid = FIRST_PID + number};
    struct process_identity identity = {number, 1, 1};
    struct sample_record sample = {.header = header,
                                   .identity = identity,
                                   .user_stack = USER_READABLE,
                                   .registers[REGISTER_PC] = 0x1800};
    struct exec_record exec = {{header, identity, 0}, "app\0-v"};
    struct mapping mapping = {.start = 0x1000, .end = 0x2000, .inode = number, .path = "/no/app"};

    exec.process.header.detail = 7;
    processes_note_fork(
        machine->processes,
        &(struct process_record){
            {.pid = FIRST_PID, .tid = FIRST_PID, .detail = header.pid}, {1, 0, 1}, number});
    processes_begin_exec(machine->processes, (pid_t)header.pid);
    processes_add_mapping(machine->processes, (pid_t)header.pid, (pid_t)header.tid, &mapping);
    processes_note_exec(machine->processes, &exec);

    struct process *process = processes_for_sample(machine->processes, &sample, 0);
    trace_build(&trace, process, &sample, (struct stack_copy){0});
    assert_int_equal(trace.end, UNWIND_NO_FILE);
    assert_true(trace_send(&trace, process, &sample, 0, machine->queue));
    processes_note_exit(machine->processes, &exec.process);
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

static void processes_that_come_and_go_leave_nothing(void **state)
{
    struct machine machine = {.queue = queue_new()};
    size_t early_bytes = 0;

    (void)state;
    machine.options = (struct sampler_options){.modes = 1 << MODE_CPU,
                                               .hertz = 99,
                                               .stacks = stacks_new(),
                                               .context = &machine,
                                               .sample = check_sample};
    machine.processes = processes_new(machine.queue, true);
    machine.namer = namer_new(machine.queue, &machine.options);
    for (uint32_t number = 1; number <= 5000; number++) {
        live_and_die(&machine, number);
        if (number % 20 == 0) {
            processes_sweep(machine.processes);
            queue_publish(machine.queue);
            namer_run(machine.namer);
        }
        if (number == 500)
            early_bytes = heap_bytes();
    }
    assert_int_equal(machine.sample_count, 5000);
    assert_in_range(heap_bytes(), 0, early_bytes + 32 * KIB);
    processes_free(machine.processes);
    queue_close(machine.queue);
    namer_discard(machine.namer);
    namer_free(machine.namer);
    queue_free(machine.queue);
    stacks_free(machine.options.stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_that_can_hang),
        cmocka_unit_test(kernel_and_module_names),
        cmocka_unit_test(a_space_agrees_with_a_plain_array),
        cmocka_unit_test(processes_that_come_and_go_leave_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* stacks_waits CASE NUMBER: waits of known kinds. It prints how long each took, in microseconds. */
#include <linux/bpf.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stacks_spin.h"

static long number;
static pthread_barrier_t all_started;

static int64_t off_cpu_us(void)
{
    return read_clock_us(CLOCK_MONOTONIC) - cpu_us();
}

#define TIMED(total_us, call)                                                                      \
    do {                                                                                           \
        (total_us) -= off_cpu_us();                                                                \
        call;                                                                                      \
        (total_us) += off_cpu_us();                                                                \
    } while (0)

static KEEP void many_naps(void)
{
    for (int i = 0; i < 40; i++)
        usleep(100);
}

static KEEP void one_sleep(void)
{
    usleep(15000);
    STAY();
}

static KEEP void compute(long milliseconds)
{
    spin(milliseconds);
}

static int sleep_and_end(void *unused)
{
    usleep(15000);
    return unused != NULL;
}

/* The parent of a vfork waits uninterruptibly, as for a disk. */
static KEEP void blocked(void)
{
    static _Alignas(16) char stack[1 << 16];

    waitpid(clone(sleep_and_end, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
    STAY();
}

static KEEP void mixed(void)
{
    int64_t naps_us = 0, sleep_us = 0, blocked_us = 0, start_us = read_clock_us(CLOCK_MONOTONIC);

    for (long round = 0; round < number; round++) {
        TIMED(naps_us, many_naps());
        TIMED(sleep_us, one_sleep());
        TIMED(blocked_us, blocked());
        compute(10);
    }
    printf("{\"many_naps\": %ld, \"one_sleep\": %ld, \"blocked\": %ld, \"all\": %ld}\n", naps_us,
           sleep_us, blocked_us, read_clock_us(CLOCK_MONOTONIC) - start_us);
}

static KEEP void *contend(void *total_us)
{
    TIMED(*(int64_t *)total_us, compute(number));
    return NULL;
}

static KEEP void contended(void)
{
    int64_t first_us = 0, second_us = 0;
    pthread_t thread;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    pthread_create(&thread, NULL, contend, &second_us);
    contend(&first_us);
    pthread_join(thread, NULL);
    printf("{\"contend\": %ld}\n", first_us + second_us);
}

static KEEP void *sleep_for_ever(void *unused)
{
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static KEEP void asleep(void)
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_attr_setguardsize(&small, 0);
    pthread_barrier_init(&all_started, NULL, (unsigned)number + 1);
    for (long i = 0; i < number; i++)
        if (pthread_create(&thread, &small, sleep_for_ever, NULL))
            exit(1);
    pthread_barrier_wait(&all_started);
    puts("ready");
    fflush(stdout);
    pause();
    STAY();
}

static KEEP void ping_pong(void)
{
    int there[2], back[2];
    char byte = 0;

    if (pipe(there) || pipe(back))
        exit(1);

    int is_child = !fork();
    for (long i = 0; i < number; i++)
        if (write((is_child ? back : there)[1], &byte, 1) != 1 ||
            read((is_child ? there : back)[0], &byte, 1) != 1)
            exit(1);
    wait(NULL);
}

static KEEP void fork_storm(void)
{
    for (long i = 0; i < number; i++) {
        if (!fork())
            _exit(0);
        wait(NULL);
    }
}

static void *end_at_once(void *unused)
{
    return unused;
}

static KEEP void thread_storm(void)
{
    pthread_t thread;

    for (long i = 0; i < number; i++)
        if (pthread_create(&thread, NULL, end_at_once, NULL) || pthread_join(thread, NULL))
            exit(1);
}

/* The kernel runs no sampling program while it looks something up for bpf(). */
static KEEP void map_lookups(void)
{
    union bpf_attr create = {
        .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 1 << 16, .max_entries = 1};
    static char value[1 << 16];
    uint32_t key = 0;
    union bpf_attr lookup = {
        .map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create)),
        .key = (uintptr_t)&key,
        .value = (uintptr_t)value};

    while (cpu_us() < number * 1000)
        if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)))
            exit(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"mixed", mixed},         {"contended", contended}, {"asleep", asleep},
                 {"pingpong", ping_pong},  {"storm", fork_storm},    {"lookups", map_lookups},
                 {"threads", thread_storm}};

    for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        number = strtol(argv[2], NULL, 10);
        cases[i].run();
        return 0;
    }
    return 2;
}

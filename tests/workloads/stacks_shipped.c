/* Code as it is shipped: built for musl and for 32-bit x86 too. Usage: CASE MILLISECONDS */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "stacks_spin.h"

static long milliseconds;
static volatile long sink;

static KEEP int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static KEEP void in_library(void)
{
    static char from[1 << 16], to[1 << 16];
    int numbers[200];

    for (int64_t end_us = cpu_us() + milliseconds * 1000; cpu_us() < end_us;) {
        for (int i = 0; i < 200; i++)
            numbers[i] = i * 7919 % 200;
        qsort(numbers, 200, sizeof(numbers[0]), compare);
        for (int i = 0; i < 50; i++)
            sink += snprintf(from, 100, "%d %g %s", i, i / 3.0, "text");
        for (int i = 0; i < 20; i++)
            memcpy(to, from, sizeof(to) - (size_t)(sink & 1));
        for (int i = 0; i < 100; i++)
            sink += getppid() + to[i];
    }
}

static KEEP void *in_thread(void *unused)
{
    in_library();
    STAY();
    return unused;
}

static KEEP void in_handler(int number)
{
    in_library();
    sink = number;
}

static KEEP void signalled(int flags)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    STAY();
}

static KEEP void sleeper(void)
{
    usleep((useconds_t)milliseconds * 1000);
    STAY();
}

KEEP long probed(long value);
KEEP long probed(long value)
{
    return value * 3 + sink;
}

/* It lies after probed(), and never runs. */
KEEP long neighbour(long value);
KEEP long neighbour(long value)
{
    return value * 5 + sink;
}

KEEP long probed_caller(long value);
KEEP long probed_caller(long value)
{
    for (int i = 0; i < 1000; i++)
        STAY();
    return probed(value) + 1;
}

static KEEP void calls(void)
{
    puts("ready");
    fflush(stdout);
    for (int64_t end_us = cpu_us() + milliseconds * 1000; cpu_us() < end_us;)
        for (int i = 0; i < 1000; i++)
            sink = probed_caller(i);
}

#ifdef __GLIBC__
static KEEP void in_fiber(void)
{
    in_library();
    STAY();
}

static KEEP void fiber(void)
{
    static char stack[1 << 18];
    ucontext_t home, context;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    context.uc_link = &home;
    makecontext(&context, in_fiber, 0);
    swapcontext(&home, &context);
}
#endif

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 3)
        return 2;
    milliseconds = strtol(argv[2], NULL, 10);
    if (!strcmp(argv[1], "library"))
        in_library();
    if (!strcmp(argv[1], "thread") && !pthread_create(&thread, NULL, in_thread, NULL))
        pthread_join(thread, NULL);
    if (!strcmp(argv[1], "signal")) {
        signalled(0);
        signalled(SA_SIGINFO);
    }
    if (!strcmp(argv[1], "sleep"))
        sleeper();
    if (!strcmp(argv[1], "calls"))
        calls();
#ifdef __GLIBC__
    if (!strcmp(argv[1], "fiber"))
        fiber();
#endif
    return 0;
}

/* Functions with known arguments, rates and ways to return. */
#include <execinfo.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/sdt.h>

#include "flow_steps.h"

#define KEPT __attribute__((noinline, used))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

enum colour {
    RED,
    GREEN = -2,
};

struct pair {
    long first, second;
};

static volatile long sink;

KEPT int args_numbers(int8_t tiny, unsigned short small, int negative, unsigned long large,
                      bool flag, char letter, long on_stack)
{
    sink = tiny + small + negative + (long)large + flag + letter + on_stack;
    return negative - 1;
}

KEPT const char *args_texts(const char *name, const void *nothing, enum colour colour,
                            enum colour unnamed)
{
    USE(nothing);
    sink = colour + unnamed;
    return name + 1;
}

KEPT enum colour args_mixed(double ratio, long after_float, struct pair pair, long after_struct)
{
    sink = (long)ratio + after_float + pair.first + after_struct;
    return sink ? GREEN : RED;
}

KEPT void args_floats(double a, double b, double c, double d, double e, double f, double g,
                      double h, double ninth)
{
    sink = (long)(a + b + c + d + e + f + g + h + ninth);
}

/* Through pointers, so that no compiler folds the arguments away. */
#define CALL(function) ((__typeof__(&(function)) volatile){function})

static void arguments(char **args)
{
    CALL(args_numbers)(-3, 65535, -7, UINT64_MAX, true, 'x', 77);
    CALL(args_texts)(args[0], NULL, GREEN, (enum colour)9);
    CALL(args_mixed)(0.5, 11, (struct pair){1, 2}, 12);
    CALL(args_floats)(1, 2, 3, 4, 5, 6, 7, 8, 9.25);
}

KEPT long hot(long value)
{
    USE(value);
    return value + 1;
}

KEPT void rare(long round)
{
    mark(round);
}

/* Calls hot() flat out and rare() now and then, until stdin has a byte. Prints the rounds. */
static void busy(char **args)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    long round = 0;

    (void)args;
    for (; !poll(&input, 1, 0); round++) {
        for (long i = 0; i < 1000; i = hot(i))
            continue;
        if (round < 1000 || round % 1000 == 0)
            rare(round);
    }
    rare(-1);
}

KEPT int reads_its_return_address(void)
{
    return __builtin_return_address(0) > (void *)hot &&
           (char *)__builtin_return_address(0) < (char *)hot + 0x10000;
}

KEPT int takes_a_backtrace(void)
{
    void *frames[16];
    int count = backtrace(frames, 16);

    USE(count);
    return count;
}

static void returns(char **args)
{
    (void)args;
    printf("%ld\n", hot(1));
    printf("%d\n", !!reads_its_return_address());
    printf("%d\n", takes_a_backtrace());
}

static void *call_on_request(void *unused)
{
    for (char byte; puts("ready"), fflush(stdout), MUST(read(STDIN_FILENO, &byte, 1));)
        rare(byte);
    return unused;
}

/* With an argument, the main thread waits for SIGUSR1 before it ends. */
static void main_thread_exits(char **args)
{
    pthread_t thread;
    sigset_t wanted;
    int number;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    pthread_create(&thread, NULL, call_on_request, NULL);
    if (args[0])
        sigwait(&wanted, &number);
    pthread_exit(NULL);
}

static void on_request(char **args)
{
    call_on_request(args);
}

KEPT void order(const char *item, int change)
{
    STAP_PROBE2(shop, order__start, item, change);
    mark(change);
    STAP_PROBE(shop, order__done);
}

static void static_probes(char **args)
{
    CALL(order)(args[0], -5);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"arguments", arguments},
                                          {"busy", busy},
                                          {"returns", returns},
                                          {"main-thread-exits", main_thread_exits},
                                          {"on-request", on_request},
                                          {"static-probes", static_probes},
                                          {0}};

    (void)argc;
    return play_scene(scenes, argv);
}

/* stacks_cases CASE MILLISECONDS [ARGUMENT]: stacks of known shapes. Most end in hot(). */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stacks_spin.h"

static long milliseconds;
static char *program, *argument;

static KEEP void hot(long duration_ms)
{
    spin(duration_ms);
}

static KEEP void plain(void)
{
    hot(milliseconds);
    STAY();
}

static KEEP int compare(const void *left, const void *right)
{
    hot(milliseconds);
    return *(const int *)left - *(const int *)right;
}

static KEEP void callback(void)
{
    int numbers[] = {2, 1};

    qsort(numbers, 2, sizeof(int), compare);
}

static KEEP void large_frame(void)
{
    volatile char array[strtoul(argument, NULL, 10)];

    array[0] = 1;
    hot(milliseconds * array[0]);
    STAY();
}

static KEEP void recurse(long depth) /* NOLINT(misc-no-recursion) */
{
    volatile char array[64];

    array[0] = 1;
    if (depth > 1)
        recurse(depth - 1);
    else
        hot(milliseconds * array[0]);
    STAY();
}

static KEEP void deep(void)
{
    recurse(strtol(argument, NULL, 10));
    STAY();
}

static KEEP void short_lives(void)
{
    for (long left = strtol(argument, NULL, 10); left > 0; left--) {
        char duration[24];
        pid_t child;

        snprintf(duration, sizeof(duration), "%ld", milliseconds);
        if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, "plain", duration, NULL},
                        environ))
            exit(1);
        waitpid(child, NULL, 0);
    }
}

#define SHARE(name, percent)                                                                       \
    static KEEP void name(void)                                                                    \
    {                                                                                              \
        hot((percent)*milliseconds / 1000);                                                        \
        STAY();                                                                                    \
    }
SHARE(seventy, 70)
SHARE(twenty, 20)
SHARE(ten, 10)

static KEEP void split(void)
{
    for (int round = 0; round < 10; round++) {
        seventy();
        twenty();
        ten();
    }
}

static KEEP void handler(int number)
{
    hot(number ? milliseconds : 0);
    STAY();
}

static KEEP void in_signal(void)
{
    static char other_stack[1 << 16];

    if (argument)
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    STAY();
}

static KEEP void in_vdso(void)
{
    while (cpu_us() < milliseconds * 1000)
        for (int i = 0; i < 10000; i++)
            read_clock_us(CLOCK_MONOTONIC_COARSE);
}

#ifdef __x86_64__
static void *volatile *stub_slot;
static void *stub_target;

static void release_stub(int number)
{
    (void)number;
    *stub_slot = stub_target;
}

/* Some CPUs are hardly ever interrupted at a stub's one jump, so it jumps to itself for a while. */
static void hold_stub(void)
{
    struct itimerval timer = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000}};
    char *stub;
    int offset;

    __asm__("lea pthread_testcancel@plt(%%rip), %0" : "=r"(stub));
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    if (!jump)
        abort();
    memcpy(&offset, jump + 2, sizeof(offset));
    char *slot = jump + 2 + sizeof(offset) + offset;
    if (mprotect(slot - (size_t)slot % (size_t)getpagesize(), 1, PROT_READ | PROT_WRITE))
        abort();
    stub_slot = (void **)slot;
    stub_target = *stub_slot;
    *stub_slot = stub;
    signal(SIGPROF, release_stub);
    setitimer(ITIMER_PROF, &timer, NULL);
}
#else
static void hold_stub(void)
{
}
#endif

static KEEP void in_plt(void)
{
    hold_stub();
    while (cpu_us() < milliseconds * 1000)
        for (int i = 0; i < 100000; i++)
            pthread_testcancel();
}

/* The bits of `path` spell a stack of left() and right(). */
static void left(unsigned path), right(unsigned path);
#define TURN(name, mark)                                                                           \
    static KEEP void name(unsigned path)                                                           \
    {                                                                                              \
        if (path > 1)                                                                              \
            (path & 1 ? left : right)(path >> 1);                                                  \
        else                                                                                       \
            for (int i = 0; i < 4000 + (mark); i++)                                                \
                STAY();                                                                            \
        STAY();                                                                                    \
    }
TURN(left, 0)  /* NOLINT(misc-no-recursion) */
TURN(right, 1) /* NOLINT(misc-no-recursion) */

static KEEP void distinct(void)
{
    for (unsigned path = 0; cpu_us() < milliseconds * 1000;)
        for (int i = 0; i < 100; i++)
            left(1U << 24 | (path++ & 0xffffff));
}

static inline __attribute__((always_inline)) void inner_inline(void)
{
    hot(milliseconds);
    STAY();
}

static inline __attribute__((always_inline)) void outer_inline(void)
{
    inner_inline();
}

static KEEP void inlined(void)
{
    outer_inline();
}

static KEEP void rust_old(void) __asm__("_ZN4shop4cart5total17h0123456789abcdefE");
static KEEP void rust_new(void) __asm__("_RNvNtCs1234_4shop4cart8checkout");

static void rust_old(void)
{
    hot(milliseconds);
    STAY();
}

static void rust_new(void)
{
    rust_old();
    STAY();
}

static KEEP void plugins(void)
{
    for (char *path; (path = strsep(&argument, ","));) {
        void *library = dlopen(path, RTLD_NOW);
        void (*run)(long) = library ? dlsym(library, "plugin_run") : NULL;

        if (!run)
            exit(1);
        run(milliseconds);
        dlclose(library);
    }
}

static KEEP void *thread_main(void *execs)
{
    if (execs) {
        char duration[24];

        snprintf(duration, sizeof(duration), "%ld", milliseconds);
        execlp(program, program, "callback", duration, NULL);
        exit(1);
    }
    hot(milliseconds);
    return NULL;
}

static KEEP void in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, thread_main, argument);
    pthread_join(thread, NULL);
}

static KEEP void renamed(void)
{
    prctl(PR_SET_NAME, argument);
    hot(milliseconds);
    STAY();
}

/* Says that it is ready, and begins when its input ends. */
static KEEP void on_cue(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    hot(milliseconds);
    STAY();
}

/* Calls hot() from generated code with a frame pointer, and names that in the map file ARGUMENT. */
static KEEP void generated(void)
{
#ifdef __aarch64__
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#else
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *map = fopen(argument, "a");

    if (page == MAP_FAILED || !map)
        exit(1);
    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    fprintf(map, "%lx %zx made at run time\n", (unsigned long)page, sizeof(code));
    fclose(map);
    ((void (*)(long, void (*)(long)))page)(milliseconds, hot);
    while (getchar() != EOF)
        continue;
}

static KEEP void never_returns(void)
{
    hot(milliseconds);
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"plain", plain},       {"callback", callback},   {"large", large_frame},
                 {"deep", deep},         {"short", short_lives},   {"split", split},
                 {"signal", in_signal},  {"vdso", in_vdso},        {"plt", in_plt},
                 {"distinct", distinct}, {"inlined", inlined},     {"rust", rust_new},
                 {"plugins", plugins},   {"thread", in_thread},    {"renamed", renamed},
                 {"cue", on_cue},        {"generated", generated}, {"noreturn", never_returns}};

    for (size_t i = 0; argc >= 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        program = argv[0];
        milliseconds = strtol(argv[2], NULL, 10);
        argument = argv[3];
        cases[i].run();
        return 0;
    }
    return 2;
}

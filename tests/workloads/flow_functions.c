/* Scenes for flow -f 'fn_*'. Each prints a result that tracing must not change. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "flow_steps.h"

#ifdef __clang__
#define TRACED __attribute__((noinline))
#else
#define TRACED __attribute__((noipa))
#endif

volatile long sink;

TRACED long fn_leaf(long value)
{
    sink = value;
    return sink + 1;
}

TRACED long fn_middle(long value)
{
    mark(value);
    return fn_leaf(value) * sink;
}

TRACED long fn_outer(long value)
{
    return fn_middle(value) + fn_leaf(value) * sink;
}

static void plain(char **args)
{
    printf("%ld\n", fn_outer(number(args[0])));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
TRACED long fn_recurse(long depth)
{
    sink = depth > 1 ? fn_recurse(depth - 1) + 1 : 1;
    return sink;
}

static void recursion(char **args)
{
    printf("%ld\n", fn_recurse(number(args[0])));
}

long (*volatile pointer)(long) = fn_leaf;

TRACED long fn_tail(long value)
{
    return fn_leaf(value + 1);
}

TRACED long fn_tail_if(long value)
{
    return value & 1 ? fn_leaf(value) : value;
}

TRACED long fn_tail_pointer(long value)
{
    return pointer(value);
}

TRACED long fn_tail_to_libc(const char *text)
{
    return strtol(text, NULL, 10);
}

TRACED long fn_switch(long value)
{
    switch (value) {
    case 0:
        sink += 3;
        break;
    case 1:
        sink *= 5;
        break;
    case 2:
        sink -= 7;
        break;
    case 3:
        sink ^= 11;
        break;
    case 4:
        sink <<= 1;
        break;
    case 5:
        sink |= 64;
        break;
    default:
        sink = 0;
    }
    return value + sink;
}

static void tails(char **args)
{
    long one = number(args[0]), sum = fn_tail(one);

    sum += fn_tail_if(one);
    sum += fn_tail_if(one + 1);
    sum += fn_tail_pointer(one);
    sum += fn_tail_to_libc(args[0]);
    sum += fn_switch(one + 2);
    printf("%ld\n", sum);
}

__attribute__((cold, noinline)) void complain(long value)
{
    mark(value);
}

TRACED long fn_has_cold_part(long value)
{
    if (value > 100) {
        complain(value);
        sink = fn_leaf(value) + value;
        complain(sink);
    }
    return fn_leaf(value) + value;
}

static void cold(char **args)
{
    printf("%ld\n", fn_has_cold_part(number(args[0])));
}

static jmp_buf landing;

TRACED void fn_jump(void)
{
    if (!sink)
        longjmp(landing, 1);
}

TRACED void fn_skipped(void)
{
    fn_jump();
    sink++;
}

TRACED long fn_catch(void)
{
    if (!setjmp(landing))
        fn_skipped();
    mark(1);
    return fn_leaf(1) * sink;
}

static void jump(char **args)
{
    (void)args;
    printf("%ld\n", fn_catch());
}

static ucontext_t main_context, other_context;

TRACED void fn_yield(void)
{
    swapcontext(&other_context, &main_context);
    sink++;
}

TRACED void fn_resume(void)
{
    swapcontext(&main_context, &other_context);
    sink++;
}

static void coroutine(void)
{
    fn_yield();
    fn_yield();
}

static void contexts(char **args)
{
    static char stack[1 << 16];

    (void)args;
    getcontext(&other_context);
    other_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    other_context.uc_link = &main_context;
    makecontext(&other_context, coroutine, 0);
    for (int i = 0; i < 3; i++)
        fn_resume();
    printf("%ld\n", fn_leaf(sink));
}

#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void seccomp(char **args)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(write),
        ALLOW(lseek),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(filter[0]), filter};

    puts("locked");
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    plain(args);
}

static void in_child(char **args)
{
    if (MUST(fork()))
        MUST(wait(NULL));
    else
        plain(args);
}

static void on_request(char **args)
{
    MUST(write(STDOUT_FILENO, "ready\n", 6));
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1; fflush(stdout))
        plain(args);
}

static void many_times(char **args)
{
    for (long i = 0; i < number(args[0]); i++)
        fn_outer(i);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"plain", plain},
        {"recursion", recursion},
        {"tails", tails},
        {"cold", cold},
        {"longjmp", jump},
        {"contexts", contexts},
        {"seccomp", seccomp},
        {"in-child", in_child},
        {"on-request", on_request},
        {"many-times", many_times},
        {NULL, NULL},
    };

    (void)argc;
    return play_scene(scenes, argv);
}

/* hard_stacks CASE: spends a second in hot_loop(), under a stack that is hard to follow. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define TOTAL_MS 1000

static volatile uint64_t total;

NOINLINE static void hot_loop(uint64_t duration_ms)
{
    for (uint64_t until_ns = now_ns() + duration_ms * 1000000; now_ns() < until_ns;)
        for (uint64_t i = 0; i < 100000; i++)
            total += i;
}

static int compare(const void *a, const void *b)
{
    hot_loop(TOTAL_MS);
    return *(const int *)a - *(const int *)b;
}

NOINLINE static void large_frame(void)
{
    volatile char array[40000];

    array[0] = 1;
    hot_loop(TOTAL_MS);
    total += (uint64_t)array[0];
}

NOINLINE static void recurse(int depth)
{
    volatile char locals[64];

    locals[0] = 1;
    if (depth)
        recurse(depth - 1);
    else
        hot_loop(TOTAL_MS);
    total += (uint64_t)locals[0];
}

static void short_lives(void)
{
    for (int i = 0; i < 100; i++) {
        if (!fork()) {
            execl("/proc/self/exe", "hard_stacks", "brief", NULL);
            err(1, "exec");
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (!strcmp(name, "qsort"))
        qsort((int[]){2, 1}, 2, sizeof(int), compare);
    else if (!strcmp(name, "large-frame"))
        large_frame();
    else if (!strcmp(name, "deep"))
        recurse(400);
    else if (!strcmp(name, "short-lives"))
        short_lives();
    else if (!strcmp(name, "brief"))
        hot_loop(20);
    else
        errx(2, "usage: hard_stacks qsort|large-frame|deep|short-lives");
    return 0;
}

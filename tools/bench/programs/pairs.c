/* pairs RESULT COUNT: once a line or the end of its input comes, times pairs of malloc and free. */
#include "common.h"

#define LEAKED_EVERY 1000

static void *volatile block;

NOINLINE static void churn(size_t size_bytes)
{
    block = malloc(size_bytes);
    free(block);
    KEEP_FRAME();
}

NOINLINE static void leak(void)
{
    block = malloc(20000);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: pairs RESULT COUNT");

    uint64_t count = number(argv[2]);
    pin_to_cpu(0);
    getchar();

    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < count; i++) {
        churn(16 + i * 24 % 1000);
        if (i % LEAKED_EVERY == 0)
            leak();
    }

    uint64_t taken_ns = now_ns() - start_ns;
    FILE *result = open_result(argv[1]);
    fprintf(result, "pair_s %.12f\n", (double)taken_ns / 1e9 / (double)count);
    if (fclose(result))
        return 1;
    /* memleak reads its symbols from the living process. */
    getchar();
    return 0;
}

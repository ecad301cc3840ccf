/*
 * spin RESULT MILLISECONDS STACKS: computes in that many distinct stacks, and reports the share of
 * its time in which it did not run.
 *
 * Timing fixed work cannot show 1% on a VM whose speed drifts by 10%. So it reads the clock every
 * few hundred nanoseconds and adds up the gaps, which are interrupts and preemptions, and takes the
 * median over slices of time, which drops the host's rare long pauses.
 */
#include "common.h"

#define SLICE_NS 100000000
#define LEAST_GAP_NS 1500
#define DEPTH 20
#define STEPS_PER_STACK 32

static volatile uint64_t total;
static uint64_t last_ns, gaps_ns;

NOINLINE static void compute(void)
{
    for (int step = 0; step < STEPS_PER_STACK; step++) {
        for (uint64_t i = 0; i < 100; i++)
            total = total * 3 + i;

        uint64_t gap_ns = now_ns() - last_ns;
        last_ns += gap_ns;
        gaps_ns += gap_ns >= LEAST_GAP_NS ? gap_ns : 0;
    }
}

static void left(uint64_t path, int depth);
static void right(uint64_t path, int depth);

/* The bits of `path` choose the functions on the stack. */
#define BRANCH(name)                                                                               \
    NOINLINE static void name(uint64_t path, int depth)                                            \
    {                                                                                              \
        if (depth)                                                                                 \
            (path & 1 ? left : right)(path >> 1, depth - 1);                                       \
        else                                                                                       \
            compute();                                                                             \
        KEEP_FRAME();                                                                              \
    }
BRANCH(left)
BRANCH(right)

int main(int argc, char **argv)
{
    if (argc != 4 || number(argv[2]) * 1000000 < SLICE_NS || !number(argv[3]))
        errx(2, "usage: spin RESULT MILLISECONDS STACKS");

    size_t slices = number(argv[2]) * 1000000 / SLICE_NS;
    uint64_t stacks = number(argv[3]), path = 0;
    double *shares = allocate(slices, sizeof(*shares));

    pin_to_cpu(0);
    last_ns = now_ns();
    for (size_t slice = 0; slice < slices; slice++) {
        uint64_t started_ns = last_ns;

        for (gaps_ns = 0; last_ns - started_ns < SLICE_NS;)
            left(path++ % stacks, DEPTH);
        shares[slice] = (double)gaps_ns / (double)(last_ns - started_ns);
    }

    FILE *result = open_result(argv[1]);
    fprintf(result, "interrupted_share %g\n", quantile(shares, slices, 0.5));
    free(shares);
    return fclose(result) != 0;
}

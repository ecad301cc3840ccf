/* functions RESULT CALLS: calls probed_leaf() and reports the mean time of a call. */
#include "common.h"

static volatile uint64_t total;

NOINLINE static uint64_t scramble(uint64_t value)
{
    return value * 2654435761U;
}

/* It has a frame and a call, as most functions do. */
NOINLINE static void probed_leaf(uint64_t value)
{
    total += scramble(value) + value;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: functions RESULT CALLS");
    pin_to_cpu(0);

    uint64_t calls = number(argv[2]), started_ns = now_ns();
    for (uint64_t call = 0; call < calls; call++)
        probed_leaf(call);

    double call_s = (double)(now_ns() - started_ns) / 1e9 / (double)calls;
    FILE *result = open_result(argv[1]);
    fprintf(result, "call_s %g\n", call_s);
    return fclose(result) != 0;
}

/* functions RESULT CALLS [1]: the mean time of probed_leaf(), or with 1 of probed_caller(). */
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

static uint64_t (*volatile callback)(uint64_t) = scramble;

/* What it calls might look at its return address. */
NOINLINE static void probed_caller(uint64_t value)
{
    total += callback(value) + value;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        errx(2, "usage: functions RESULT CALLS [1]");
    pin_to_cpu(0);

    uint64_t calls = number(argv[2]), started_ns = now_ns();
    for (uint64_t call = 0; call < calls; call++)
        (argc == 4 ? probed_caller : probed_leaf)(call);

    double call_s = (double)(now_ns() - started_ns) / 1e9 / (double)calls;
    FILE *result = open_result(argv[1]);
    fprintf(result, "call_s %g\n", call_s);
    return fclose(result) != 0;
}

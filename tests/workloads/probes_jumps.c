/* Interpreters, whose indirect jumps stay in the function: probes_jumps STEPS. */
#include "flow_steps.h"

#define KEPT __attribute__((noinline, used))

#define CASES(call)                                                                                \
    switch (*code++) {                                                                             \
    case 0:                                                                                        \
        return sum;                                                                                \
    case 1:                                                                                        \
        sum += 3;                                                                                  \
        break;                                                                                     \
    case 2:                                                                                        \
        sum ^= sum >> 3;                                                                           \
        break;                                                                                     \
    case 3:                                                                                        \
        sum *= 5;                                                                                  \
        break;                                                                                     \
    case 4:                                                                                        \
        sum -= 7;                                                                                  \
        break;                                                                                     \
    case 5:                                                                                        \
        sum = call;                                                                                \
        break;                                                                                     \
    case 6:                                                                                        \
        sum <<= 1;                                                                                 \
        break;                                                                                     \
    }

#define LABELS(call)                                                                               \
    static const void *const labels[] = {&&end,      &&add,   &&mix,  &&multiply,                  \
                                         &&subtract, &&other, &&shift};                            \
    goto *labels[*code++];                                                                         \
    add:                                                                                           \
    sum += 3;                                                                                      \
    goto *labels[*code++];                                                                         \
    mix:                                                                                           \
    sum ^= sum >> 3;                                                                               \
    goto *labels[*code++];                                                                         \
    multiply:                                                                                      \
    sum *= 5;                                                                                      \
    goto *labels[*code++];                                                                         \
    subtract:                                                                                      \
    sum -= 7;                                                                                      \
    goto *labels[*code++];                                                                         \
    other:                                                                                         \
    sum = call;                                                                                    \
    goto *labels[*code++];                                                                         \
    shift:                                                                                         \
    sum <<= 1;                                                                                     \
    goto *labels[*code++];                                                                         \
    end:                                                                                           \
    return sum

static unsigned long invert(unsigned long sum)
{
    return ~sum;
}

/* A call through it makes the caller keep a frame. */
static unsigned long (*volatile helper)(unsigned long) = invert;

KEPT unsigned long run_switch(const unsigned char *code, unsigned long sum)
{
    for (;;)
        CASES(~sum)
}

KEPT unsigned long run_switch_in_frame(const unsigned char *code, unsigned long sum)
{
    for (;;)
        CASES(helper(sum))
}

KEPT unsigned long run_goto(const unsigned char *code, unsigned long sum)
{
    LABELS(~sum);
}

KEPT unsigned long run_goto_in_frame(const unsigned char *code, unsigned long sum)
{
    LABELS(helper(sum));
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? number(argv[1]) : 0;
    unsigned char *code = calloc((size_t)steps + 1, 1);

    for (long i = 0; i < steps; i++)
        code[i] = (unsigned char)(1 + i % 6);
    printf("%lu\n", run_switch(code, 1));
    printf("%lu\n", run_switch_in_frame(code, 1));
    printf("%lu\n", run_goto(code, 1));
    printf("%lu\n", run_goto_in_frame(code, 1));
    free(code);
    return 0;
}

/* recorder_busy first|second [SECONDS]: spins in the function of that name, for that much CPU. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile unsigned long first_sink, second_sink;

__attribute__((noinline)) static void spin_first(void)
{
    for (int i = 0; i < 1000000; i++)
        first_sink += i;
}

__attribute__((noinline)) static void spin_second(void)
{
    for (int i = 0; i < 1000000; i++)
        second_sink += i;
}

int main(int argc, char **argv)
{
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 600;
    /* Under emulation, getting this far can take all of that time. */
    clock_t start = clock();

    while ((double)(clock() - start) < seconds * CLOCKS_PER_SEC) {
        if (argc > 1 && !strcmp(argv[1], "second"))
            spin_second();
        else
            spin_first();
    }
    return 0;
}

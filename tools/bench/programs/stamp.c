/* stamp RESULT: reports when it started, which under a tracer is when the trace began. */
#include "common.h"

int main(int argc, char **argv)
{
    uint64_t started_ns = now_ns();

    if (argc != 2)
        errx(2, "usage: stamp RESULT");

    FILE *result = open_result(argv[1]);
    fprintf(result, "started_s %.9f\n", (double)started_ns / 1e9);
    return fclose(result) != 0;
}

/*
 * syscalls RESULT CALLS [WORKERS]: each worker makes CALLS 64-byte reads and writes at full speed.
 * The first reports the mean time of a call, and that in its quickest tenth of batches.
 */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define BATCH_CALLS 1000

static void work(unsigned worker, size_t batches, double *batch_s)
{
    int zero = open("/dev/zero", O_RDONLY), null = open("/dev/null", O_WRONLY);
    char data[64];

    pin_to_cpu(worker);
    for (size_t batch = 0; batch < batches; batch++) {
        uint64_t started_ns = now_ns();

        for (int call = 0; call < BATCH_CALLS; call += 2)
            if (read(zero, data, sizeof(data)) < 0 || write(null, data, sizeof(data)) < 0)
                err(1, "read or write");
        batch_s[batch] = (double)(now_ns() - started_ns) / 1e9;
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || number(argv[2]) < BATCH_CALLS)
        errx(2, "usage: syscalls RESULT CALLS [WORKERS], with at least %d calls", BATCH_CALLS);

    size_t batches = number(argv[2]) / BATCH_CALLS;
    unsigned workers = argc > 3 ? (unsigned)number(argv[3]) : 1;
    double *batch_s = allocate(batches, sizeof(*batch_s)), total_s = 0;

    for (unsigned worker = 1; worker < workers; worker++) {
        pid_t child = fork();

        if (child < 0)
            err(1, "fork");
        if (!child) {
            work(worker, batches, batch_s);
            _exit(0);
        }
    }
    work(0, batches, batch_s);
    for (int status; wait(&status) > 0;)
        if (status)
            errx(1, "a worker failed");
    for (size_t batch = 0; batch < batches; batch++)
        total_s += batch_s[batch];

    FILE *result = open_result(argv[1]);
    fprintf(result, "call_s %g\nquiet_call_s %g\n", total_s / (double)batches / BATCH_CALLS,
            quantile(batch_s, batches, 0.1) / BATCH_CALLS);
    free(batch_s);
    return fclose(result) != 0;
}

/*
 * viewer_phases FILE SECONDS: two busy phases, then one stalled on fsync. Prints each phase's name
 * with its start and end in Unix milliseconds.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PHASE __attribute__((noinline)) static void

static volatile unsigned long sink;
static int journal;

static long long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

PHASE parse_requests(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink += i;
}

PHASE compress_logs(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink ^= i;
}

PHASE flush_journal(void)
{
    static const char block[4096] = "entry";

    if (write(journal, block, sizeof(block)) < 0 || fsync(journal)) {
        perror("journal");
        exit(1);
    }
}

__attribute__((noinline)) static void run_phase(const char *name, void (*work)(void),
                                                double seconds)
{
    long long start_ms = now_ms();

    while ((double)(now_ms() - start_ms) < 1000 * seconds)
        work();
    printf("%s %lld %lld\n", name, start_ms, now_ms());
}

int main(int argc, char **argv)
{
    if (argc != 3 || (journal = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600)) < 0)
        return 2;

    double seconds = strtod(argv[2], NULL);
    run_phase("parse_requests", parse_requests, seconds);
    run_phase("compress_logs", compress_logs, seconds);
    run_phase("flush_journal", flush_journal, seconds);
    return 0;
}

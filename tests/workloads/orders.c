/* The slow service of docs/walkthrough.md. It works in the current folder until it is stopped. */
#include <fcntl.h>
#include <time.h>

#include "flow_steps.h"

#define TRACED __attribute__((noinline))
#define INDEX_ENTRIES 400

static volatile unsigned price;

TRACED void price_order(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        price = price * 31 + i;
}

TRACED void save_entry(int fd)
{
    static const char entry[128] = "entry";

    MUST(write(fd, entry, sizeof(entry)));
    MUST(fsync(fd));
}

TRACED void rebuild_index(void)
{
    int fd = (int)MUST(open("orders.idx", O_WRONLY | O_CREAT | O_TRUNC, 0600));

    for (int i = 0; i < INDEX_ENTRIES; i++)
        save_entry(fd);
    MUST(close(fd));
}

TRACED void handle_order(int fd, int order)
{
    price_order();
    save_entry(fd);
    if (order % 20 == 0)
        rebuild_index();
}

static void log_step(const char *step, int order)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("tim=%lld %s order %d\n", now.tv_sec * 1000000LL + now.tv_nsec / 1000, step, order);
    fflush(stdout);
}

int main(void)
{
    int fd = (int)MUST(open("orders.db", O_WRONLY | O_CREAT | O_APPEND, 0600));

    for (int order = 1;; order++) {
        log_step("handling", order);
        handle_order(fd, order);
        log_step("finished", order);
        usleep(30000);
    }
}

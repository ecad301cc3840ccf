/*
 * Many of one thing, each doing a little I/O.
 *
 *     churn processes COUNT         one after another
 *     churn busy-processes COUNT    likewise, each computing for 2 ms
 *     churn threads COUNT           one after another
 *     churn live-threads COUNT      all at once, for three seconds
 *     churn files COUNT FOLDER      each made, written and removed
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define THREAD_STACK_BYTES (128 << 10)

static int null_fd;
static pthread_barrier_t all_started;

static void write_a_little(int fd)
{
    static const char data[64];

    if (write(fd, data, sizeof(data)) < 0)
        err(1, "write");
}

static void processes(uint64_t count, uint64_t busy_ns)
{
    while (count--) {
        pid_t child = fork();

        if (child < 0)
            err(1, "fork");
        if (!child) {
            for (uint64_t until_ns = now_ns() + busy_ns; now_ns() < until_ns;)
                continue;
            write_a_little(null_fd);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}

static void *write_once(void *unused)
{
    write_a_little(null_fd);
    return unused;
}

static void *write_each_second(void *unused)
{
    pthread_barrier_wait(&all_started);
    for (int second = 0; second < 3; second++) {
        write_a_little(null_fd);
        sleep(1);
    }
    return unused;
}

static pthread_t start_thread(void *(*function)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    errno = pthread_create(&thread, &attributes, function, NULL);
    if (errno)
        err(1, "pthread_create");
    pthread_attr_destroy(&attributes);
    return thread;
}

static void threads(uint64_t count)
{
    while (count--)
        pthread_join(start_thread(write_once), NULL);
}

static void live_threads(uint64_t count)
{
    pthread_t *started = allocate(count, sizeof(*started));

    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (uint64_t i = 0; i < count; i++)
        started[i] = start_thread(write_each_second);
    for (uint64_t i = 0; i < count; i++)
        pthread_join(started[i], NULL);
    free(started);
}

static void files(uint64_t count, const char *folder)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof(path), "%s/churn-%zu", folder, i);

        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (fd < 0)
            err(1, "%s", path);
        write_a_little(fd);
        close(fd);
        unlink(path);
    }
}

int main(int argc, char **argv)
{
    const char *kind = argc > 2 ? argv[1] : "";

    null_fd = open("/dev/null", O_WRONLY);
    /* On one CPU, each hand-over costs no interrupt between CPUs, which is dear in a VM. */
    pin_to_cpu(0);
    if (!strcmp(kind, "processes"))
        processes(number(argv[2]), 0);
    else if (!strcmp(kind, "busy-processes"))
        processes(number(argv[2]), 2000000);
    else if (!strcmp(kind, "threads"))
        threads(number(argv[2]));
    else if (!strcmp(kind, "live-threads"))
        live_threads(number(argv[2]));
    else if (!strcmp(kind, "files") && argc > 3)
        files(number(argv[2]), argv[3]);
    else
        errx(2, "usage: churn KIND COUNT [FOLDER]");
    return 0;
}

/*
 * memory_leaks HOW SIZE [wait]: leak() keeps 50 MB in blocks of SIZE, while churn() allocates and
 * frees 1 GB. As C++, `plain` uses new and delete.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAKED_BYTES 50000000
#define BATCH 4096
#define NAMED __attribute__((noinline, used))

static const char *how;
static size_t churn_bytes, churn_calls;
static void *volatile last;
static void *batch[BATCH];
static size_t batch_count;

static int is(const char *name)
{
    return !strcmp(how, name);
}

static inline __attribute__((always_inline)) void *allocate(size_t size)
{
    void *block = NULL;

    if (how[0] == 'p' || is("thread") || is("child") || is("forever")) {
#ifdef __cplusplus
        return new char[size];
#else
        return malloc(size);
#endif
    }
    if (is("realloc")) {
        last = malloc(size / 4);
        return realloc(last, size);
    }
    if (is("calloc"))
        return calloc(size / 8, 8);
    if (is("aligned"))
        return aligned_alloc(64, size);
    if (is("memalign"))
        return posix_memalign(&block, 64, size) ? NULL : block;
    /* Half of it is given back. */
    block = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(block, size);
    return (char *)block + size;
}

static void release(void *block)
{
    if (how[0] == 'm' && is("mmap"))
        munmap(block, churn_bytes);
#ifdef __cplusplus
    else if (how[0] == 'p' || is("thread"))
        delete[](char *) block;
#endif
    else
        free(block);
}

static void *release_batch(void *unused)
{
    while (batch_count)
        release(batch[--batch_count]);
    return unused;
}

static void release_on_another_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, release_batch, NULL);
    pthread_join(thread, NULL);
}

NAMED static void leak(size_t size)
{
    last = allocate(size);
    *(volatile char *)last = 1;
}

NAMED static void churn(void)
{
    for (size_t i = 0; i < churn_calls; i++) {
        last = allocate(churn_bytes);
        if (how[0] != 't') {
            release(last);
            continue;
        }
        batch[batch_count++] = last;
        if (batch_count == BATCH)
            release_on_another_thread();
    }
}

static void wait_after(const char *line)
{
    puts(line);
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    size_t size = strtoul(argv[2], NULL, 10);

    how = argv[1];
    /* Small blocks are churned at a larger size, or the probes would take many seconds. */
    churn_bytes = size < 4000 && !is("pairs") ? 20 * size : size;
    churn_calls = 20 * size / churn_bytes;
    if (argc > 3)
        wait_after("ready");
    if (is("child") && fork())
        return wait(NULL) < 0;
    /* A child is watched from a moment after its start, so it waits to be told. */
    if (is("child"))
        wait_after("forked");
    while (is("forever"))
        churn();
    for (size_t i = 0; i < LEAKED_BYTES / size; i++) {
        churn();
        leak(size);
    }
    release_on_another_thread();
    if (argc > 3)
        wait_after("done");
    return 0;
}

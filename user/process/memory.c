#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/table.h"
#include "core/thread.h"

#define PATIENCE_NS (100 * NS_PER_MS)
#define MAX_STUCK 64
#define PAGE_BYTES UINT64_C(4096)
#define CACHED_PAGES 512
#define PROC_CHUNK_BYTES (16 * KIB)

/* The thread and the reader each hold it, since either may be the last to let go. */
struct helper {
    sem_t is_asked, has_answered;
    atomic_int holders;
    atomic_bool should_end;
    _Atomic pid_t own_tid;

    pid_t pid, tid;
    char file[16]; /* in /proc/TID; empty for a read of memory */
    uint64_t address;
    size_t size_bytes;
    struct out answer;
    int error;
};

struct cached_page {
    pid_t pid;
    int error;
    uint64_t address, read_ns;
    uint8_t *bytes;
};

struct process_reader {
    struct helper *helper, *stuck[MAX_STUCK];
    size_t stuck_count;
    struct cached_page pages[CACHED_PAGES];
};

static void release_helper(struct helper *helper)
{
    if (--helper->holders)
        return;
    sem_destroy(&helper->is_asked);
    sem_destroy(&helper->has_answered);
    out_free(&helper->answer);
    free(helper);
}

static int read_memory(struct helper *helper)
{
    struct iovec ours = {out_reserve(&helper->answer, helper->size_bytes), helper->size_bytes};
    struct iovec theirs = {(void *)helper->address, helper->size_bytes};

    if (!ours.iov_base)
        return -ENOMEM;

    ssize_t got = process_vm_readv(helper->tid, &ours, 1, &theirs, 1, 0);
    if (got < 0 && errno == ESRCH && helper->tid != helper->pid)
        got = process_vm_readv(helper->pid, &ours, 1, &theirs, 1, 0);
    if (got < 0)
        return -errno;
    helper->answer.size_bytes = (size_t)got;
    return 0;
}

static int read_file(struct helper *helper)
{
    struct out *answer = &helper->answer;
    char path[48];
    ssize_t got = 1;

    snprintf(path, sizeof(path), "/proc/%d/%s", helper->tid, helper->file);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while (got > 0 && answer->size_bytes < helper->size_bytes) {
        size_t wanted_bytes = min_u64(PROC_CHUNK_BYTES, helper->size_bytes - answer->size_bytes);
        char *room = out_reserve(answer, wanted_bytes);

        got = room ? read(fd, room, wanted_bytes) : 0;
        if (got > 0)
            out_commit(answer, room + got);
    }

    int error = got < 0 ? -errno : answer->error;
    close(fd);
    return error;
}

static void *serve(void *context)
{
    struct helper *helper = context;

    helper->own_tid = (pid_t)syscall(SYS_gettid);
    for (;;) {
        while (sem_wait(&helper->is_asked))
            continue;
        if (helper->should_end)
            break;
        helper->answer.size_bytes = 0;
        helper->answer.error = 0;
        helper->error = helper->file[0] ? read_file(helper) : read_memory(helper);
        sem_post(&helper->has_answered);
    }
    release_helper(helper);
    return NULL;
}

static struct helper *helper_new(void)
{
    struct helper *helper = calloc(1, sizeof(*helper));
    pthread_t thread;

    if (!helper)
        return NULL;
    sem_init(&helper->is_asked, 0, 0);
    sem_init(&helper->has_answered, 0, 0);
    helper->answer = OUT_MEMORY;
    helper->holders = 2;
    if (thread_start(&thread, serve, helper)) {
        helper->holders = 1;
        release_helper(helper);
        return NULL;
    }
    pthread_detach(thread);
    return helper;
}

static void dismiss(struct helper *helper)
{
    helper->should_end = true;
    sem_post(&helper->is_asked);
    release_helper(helper);
}

struct process_reader *process_reader_new(void)
{
    return calloc(1, sizeof(struct process_reader));
}

void process_reader_free(struct process_reader *reader)
{
    if (!reader)
        return;
    if (reader->helper)
        dismiss(reader->helper);
    while (reader->stuck_count)
        dismiss(reader->stuck[--reader->stuck_count]);
    for (size_t i = 0; i < CACHED_PAGES; i++)
        free(reader->pages[i].bytes);
    free(reader);
}

static bool is_stuck(struct process_reader *reader, pid_t pid)
{
    bool is_found = false;

    for (size_t i = reader->stuck_count; i--;) {
        if (sem_trywait(&reader->stuck[i]->has_answered)) {
            is_found |= reader->stuck[i]->pid == pid;
            continue;
        }
        dismiss(reader->stuck[i]);
        reader->stuck[i] = reader->stuck[--reader->stuck_count];
    }
    return is_found || reader->stuck_count == MAX_STUCK;
}

/* On a busy machine a helper may be late only because it waits for a CPU. */
static bool is_runnable(const struct helper *helper)
{
    char path[48], stat[128];
    pid_t tid = helper->own_tid;

    snprintf(path, sizeof(path), "/proc/self/task/%d/status", tid);
    return !tid || (file_read_text(path, stat, sizeof(stat)) > 0 && strstr(stat, "State:\tR"));
}

static bool await_answer(struct helper *helper)
{
    do {
        uint64_t end_ns = (uint64_t)clock_read_ns(CLOCK_REALTIME) + PATIENCE_NS;
        struct timespec end = {(time_t)(end_ns / NS_PER_SEC), (long)(end_ns % NS_PER_SEC)};

        if (!sem_timedwait(&helper->has_answered, &end))
            return true;
    } while (errno == EINTR || is_runnable(helper));
    return !sem_trywait(&helper->has_answered);
}

/* The answer lasts until the next call. */
static int ask(const struct process_memory *memory, const char *file, uint64_t address,
               size_t size_bytes, const struct out **answer)
{
    struct process_reader *reader = memory->reader;

    if (is_stuck(reader, memory->pid))
        return -ETIMEDOUT;
    if (!reader->helper)
        reader->helper = helper_new();

    struct helper *helper = reader->helper;
    if (!helper)
        return -ENOMEM;
    helper->pid = memory->pid;
    helper->tid = memory->tid ? memory->tid : memory->pid;
    snprintf(helper->file, sizeof(helper->file), "%s", file);
    helper->address = address;
    helper->size_bytes = size_bytes;
    sem_post(&helper->is_asked);
    if (!await_answer(helper)) {
        reader->stuck[reader->stuck_count++] = helper;
        reader->helper = NULL;
        return -ETIMEDOUT;
    }
    *answer = &helper->answer;
    return helper->error;
}

ssize_t process_memory_read_bulk(const struct process_memory *memory, uint64_t address, void *data,
                                 size_t size_bytes)
{
    const struct out *answer;
    int error = ask(memory, "", address, size_bytes, &answer);

    if (error)
        return error;
    memcpy(data, answer->data, answer->size_bytes);
    return (ssize_t)answer->size_bytes;
}

int process_memory_read_proc(const struct process_memory *memory, const char *name,
                             size_t most_bytes, struct out *text)
{
    const struct out *answer;
    int error = ask(memory, name, 0, most_bytes, &answer);

    if (error)
        return error;
    out_bytes(text, answer->data, answer->size_bytes);
    return text->error;
}

static int find_page(const struct process_memory *memory, uint64_t address, const uint8_t **bytes)
{
    const uint64_t key[] = {(uint64_t)memory->pid, address};
    struct cached_page *page = &memory->reader->pages[hash_bytes(key, sizeof(key)) % CACHED_PAGES];
    bool is_same = page->bytes && page->pid == memory->pid && page->address == address;

    if (!page->bytes && !(page->bytes = malloc(PAGE_BYTES)))
        return -ENOMEM;
    *bytes = page->bytes;
    if (is_same && page->read_ns >= memory->since_ns)
        return page->error;

    uint64_t now_ns = clock_kernel_ns();
    ssize_t got = process_memory_read_bulk(memory, address, page->bytes, PAGE_BYTES);
    /* Samples are read a little late, and what a process last held is all that is left of it. */
    if (got != -ESRCH || !is_same)
        page->error = got < 0 ? (int)got : 0;
    page->pid = memory->pid;
    page->address = address;
    page->read_ns = now_ns;
    return page->error;
}

int process_memory_read(const struct process_memory *memory, uint64_t address, void *data,
                        size_t size_bytes)
{
    for (size_t done_bytes = 0; done_bytes < size_bytes;) {
        uint64_t offset = (address + done_bytes) % PAGE_BYTES;
        size_t part_bytes = min_u64(size_bytes - done_bytes, PAGE_BYTES - offset);
        const uint8_t *page;
        int error = find_page(memory, address + done_bytes - offset, &page);

        if (error)
            return error;
        memcpy((char *)data + done_bytes, page + offset, part_bytes);
        done_bytes += part_bytes;
    }
    return 0;
}

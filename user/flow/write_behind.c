#include "flow/write_behind.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/thread.h"
#include "core/util.h"

/* A trace shorter than this is left to the kernel. */
#define CHUNK_BYTES ((off_t)(16 * MIB))
#define PAUSE_MS 20

struct write_behind {
    int fd, quit_fd;
    pthread_t thread;
};

static void *follow(void *argument)
{
    const struct write_behind *behind = argument;
    struct pollfd quit = {.fd = behind->quit_fd, .events = POLLIN};
    off_t done = lseek(behind->fd, 0, SEEK_CUR) / CHUNK_BYTES * CHUNK_BYTES;

    for (int pause_ms = PAUSE_MS; poll(&quit, 1, pause_ms) <= 0;) {
        pause_ms = lseek(behind->fd, 0, SEEK_CUR) - done > CHUNK_BYTES ? 0 : PAUSE_MS;
        if (pause_ms)
            continue;
        /* Waiting a chunk behind keeps the disk busy. */
        sync_file_range(behind->fd, done, CHUNK_BYTES, SYNC_FILE_RANGE_WRITE);
        if (done) {
            sync_file_range(behind->fd, done - CHUNK_BYTES, CHUNK_BYTES,
                            SYNC_FILE_RANGE_WAIT_BEFORE);
            posix_fadvise(behind->fd, done - CHUNK_BYTES, CHUNK_BYTES, POSIX_FADV_DONTNEED);
        }
        done += CHUNK_BYTES;
    }
    return NULL;
}

struct write_behind *write_behind_start(int fd)
{
    struct stat status;
    struct write_behind *behind =
        !fstat(fd, &status) && S_ISREG(status.st_mode) ? malloc(sizeof(*behind)) : NULL;

    if (!behind)
        return NULL;
    *behind = (struct write_behind){.fd = fd, .quit_fd = eventfd(0, EFD_CLOEXEC)};
    if (behind->quit_fd >= 0 && !thread_start(&behind->thread, follow, behind))
        return behind;
    if (behind->quit_fd >= 0)
        close(behind->quit_fd);
    free(behind);
    return NULL;
}

void write_behind_stop(struct write_behind *behind)
{
    if (!behind)
        return;
    eventfd_write(behind->quit_fd, 1);
    pthread_join(behind->thread, NULL);
    close(behind->quit_fd);
    free(behind);
}

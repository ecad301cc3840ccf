#include "linetime/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int create_in(const char *directory)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/linetime-XXXXXX", directory);

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int create_file(void)
{
    const char *directory = getenv("TMPDIR");

    if (directory && *directory)
        return create_in(directory);

    /* /tmp is often memory. */
    int fd = create_in("/var/tmp");
    return fd >= 0 ? fd : create_in("/tmp");
}

int spool_append(struct spool *spool, const char *data, size_t size_bytes)
{
    if (!spool->file_bytes && spool->head.size_bytes + size_bytes < SPOOL_MEMORY_BYTES) {
        out_bytes(&spool->head, data, size_bytes);
        return spool->head.error;
    }
    if (spool->fd < 0 && (spool->fd = create_file()) < 0)
        return -errno;
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count =
            pwrite(spool->fd, data + done, size_bytes - done, (off_t)(spool->file_bytes + done));

        if (count < 0 && errno != EINTR)
            return -errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    spool->file_bytes += size_bytes;
    return 0;
}

long spool_read(const struct spool *spool, uint64_t offset, char *data, size_t size_bytes)
{
    if (offset >= spool->file_bytes)
        return 0;

    ssize_t count =
        pread(spool->fd, data, min_u64(size_bytes, spool->file_bytes - offset), (off_t)offset);
    return count > 0 ? count : count ? -errno : -EIO;
}

void spool_clear(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    spool->file_bytes = spool->head.size_bytes = 0;
    spool->head.error = 0;
}

void spool_release(struct spool *spool)
{
    spool_clear(spool);
    out_free(&spool->head);
}

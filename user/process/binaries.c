#include "process/binaries.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/table.h"
#include "core/util.h"

struct binaries {
    struct binaries_options options;
    struct table *by_key; /* -> struct binary * */
};

struct binaries *binaries_new(const struct binaries_options *options)
{
    struct binaries *binaries = malloc(sizeof(*binaries));

    if (!binaries)
        return NULL;
    *binaries =
        (struct binaries){*options, table_new(sizeof(struct binary_key), sizeof(struct binary *))};
    if (binaries->by_key)
        return binaries;
    free(binaries);
    return NULL;
}

void binaries_free(struct binaries *binaries)
{
    if (binaries)
        table_free(binaries->by_key);
    free(binaries);
}

struct binary *binaries_add_unread(struct binaries *binaries, const char *path)
{
    struct binary *binary = malloc(sizeof(*binary) + strlen(path) + 1);

    if (binary) {
        *binary = (struct binary){.registry = binaries, .references = 1};
        memcpy(binary->path, path, strlen(path) + 1);
    }
    return binary;
}

/* `fd` is negative for the vDSO. */
static struct binary *share_or_read(struct binaries *binaries, struct binary_key key, int fd,
                                    const char *path, int root_fd)
{
    struct binary **known = table_insert(binaries->by_key, &key);

    if (known && *known) {
        binary_hold(*known);
        return *known;
    }

    struct binary *binary = known ? binaries_add_unread(binaries, path) : NULL;
    if (!binary) {
        table_remove(binaries->by_key, &key);
        return NULL;
    }
    binary->key = key;
    binary->object = fd < 0 ? object_open_vdso() : object_open(fd, path, root_fd);
    *known = binary;
    return binary;
}

struct binary *binaries_open(struct binaries *binaries, int fd, const char *path, int root_fd)
{
    struct stat status;

    if (fstat(fd, &status))
        return binaries_add_unread(binaries, path);

    struct binary_key key = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                             (uint64_t)status.st_mtim.tv_sec * NS_PER_SEC +
                                 (uint64_t)status.st_mtim.tv_nsec};
    return share_or_read(binaries, key, fd, path, root_fd);
}

struct binary *binaries_open_vdso(struct binaries *binaries)
{
    return share_or_read(binaries, (struct binary_key){.inode = 1}, -1, "[vdso]", -1);
}

void binary_hold(struct binary *binary)
{
    binary->references++;
}

void binary_release(struct binary *binary)
{
    if (!binary || --binary->references)
        return;

    struct binaries *binaries = binary->registry;
    struct binary **known = table_find(binaries->by_key, &binary->key);
    if (known && *known == binary)
        table_remove(binaries->by_key, &binary->key);
    if (binaries->options.unused)
        binaries->options.unused(binaries->options.context, binary);
    else
        binary_free(binary);
}

void binary_free(struct binary *binary)
{
    object_free(binary->object);
    free(binary);
}

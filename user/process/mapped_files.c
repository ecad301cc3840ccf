#include "process/mapped_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/table.h"
#include "core/util.h"
#include "symbols/foreign.h"

/* A program that is run again and again keeps its symbols; a file system is not kept busy for long.
 */
#define SWEEPS_KEPT 3
/* As a generation: a 32-bit program's vDSO is not the one that we have. */
#define SHORT_VDSO 32
#define RETRY_NS NS_PER_SEC

/* What a mapping says of its file. */
struct mapping_key {
    uint64_t device, inode, generation, path_hash;
};

struct mapped_file {
    struct mapping_key key;
    struct binary *binary; /* of the open file, if there is one */
    struct binary *unread; /* stands in for it otherwise */
    uint64_t retry_ns;
    unsigned users, idle_sweeps;
};

struct mapped_files {
    struct binaries *binaries;
    struct table *by_key; /* -> struct mapped_file * */
};

struct mapped_files *mapped_files_new(struct binaries *binaries)
{
    struct mapped_files *files = malloc(sizeof(*files));

    if (!files)
        return NULL;
    files->binaries = binaries;
    files->by_key = table_new(sizeof(struct mapping_key), sizeof(struct mapped_file *));
    if (files->by_key)
        return files;
    free(files);
    return NULL;
}

static void forget(struct mapped_files *files, struct mapped_file *file)
{
    binary_release(file->binary);
    binary_release(file->unread);
    table_remove(files->by_key, &file->key);
    free(file);
}

void mapped_files_free(struct mapped_files *files)
{
    if (!files)
        return;
    for (struct table_cursor at = {0}; table_next(files->by_key, &at);)
        forget(files, *(struct mapped_file **)at.value);
    table_free(files->by_key);
    free(files);
}

static bool is_vdso(const char *path)
{
    return !strcmp(path, "[vdso]");
}

/* Shared anonymous memory goes by these names. */
static bool is_anonymous_file(const char *path)
{
    return !strcmp(path, "/dev/zero") || !strcmp(path, "/anon_hugepage") ||
           !strncmp(path, "/SYSV", strlen("/SYSV"));
}

struct mapped_file *mapped_files_get(struct mapped_files *files, const struct mapping *mapping)
{
    struct mapping_key key = {mapping->device, mapping->inode, mapping->generation,
                              hash_bytes(mapping->path, strlen(mapping->path))};

    if (is_vdso(mapping->path))
        key.generation = mapping->end <= UINT32_MAX ? SHORT_VDSO : 0;
    if (!is_vdso(mapping->path) && (!mapping_has_file(mapping) || is_anonymous_file(mapping->path)))
        return NULL;

    struct mapped_file **known = table_find(files->by_key, &key);
    if (known) {
        mapped_file_hold(*known);
        return *known;
    }

    struct mapped_file *file = malloc(sizeof(*file));
    struct binary *unread = binaries_add_unread(files->binaries, mapping->path);
    known = file && unread ? table_insert(files->by_key, &key) : NULL;
    if (!known) {
        free(file);
        binary_release(unread);
        return NULL;
    }
    *file = (struct mapped_file){.key = key, .unread = unread, .users = 1};
    *known = file;
    return file;
}

void mapped_file_hold(struct mapped_file *file)
{
    if (file) {
        file->users++;
        file->idle_sweeps = 0;
    }
}

void mapped_file_release(struct mapped_file *file)
{
    if (file)
        file->users--;
}

/* Returns the file's descriptor, and sets `root_fd` to a root under which its debug files may lie.
 */
static int find_file(const struct mapped_file *file, const struct file_user *user, int *root_fd)
{
    struct mapping mapping = {.start = user->start,
                              .end = user->end,
                              .device = file->key.device,
                              .inode = file->key.inode,
                              .path = file->unread->path};

    *root_fd = foreign_root(user->tid);

    int fd = mapping_open(&mapping, user->tid);
    for (size_t i = 0; fd < 0 && i < ARRAY_LEN(user->relatives) && user->relatives[i]; i++) {
        if (*root_fd >= 0)
            close(*root_fd);
        *root_fd = foreign_root(user->relatives[i]);
        if (*root_fd >= 0)
            fd = mapping_open_under(&mapping, *root_fd);
    }
    return fd;
}

int mapped_files_open(struct mapped_files *files, struct mapped_file *file,
                      const struct file_user *user)
{
    if (file->binary && !(file->binary->object && object_has_changed(file->binary->object)))
        return 0;
    binary_release(file->binary);
    file->binary = NULL;
    file->retry_ns = clock_kernel_ns() + RETRY_NS;
    if (is_vdso(file->unread->path)) {
        if (file->key.generation != SHORT_VDSO)
            file->binary = binaries_open_vdso(files->binaries);
        return 0;
    }

    int root_fd, fd = find_file(file, user, &root_fd);
    if (fd >= 0) {
        file->binary = binaries_open(files->binaries, fd, file->unread->path, root_fd);
        close(fd);
    }
    if (root_fd >= 0)
        close(root_fd);
    return fd < 0 ? fd : 0;
}

bool mapped_file_wants_opening(const struct mapped_file *file, uint64_t now_ns)
{
    return !file->binary && now_ns >= file->retry_ns;
}

struct binary *mapped_file_binary(const struct mapped_file *file)
{
    if (file->binary && file->binary->object)
        return file->binary;
    /* Some runtimes map their generated code twice, from a file in memory. */
    return strncmp(file->unread->path, "/memfd:", strlen("/memfd:")) ? file->unread : NULL;
}

void mapped_files_sweep(struct mapped_files *files)
{
    for (struct table_cursor at = {0}; table_next(files->by_key, &at);) {
        struct mapped_file *file = *(struct mapped_file **)at.value;

        if (!file->users && ++file->idle_sweeps >= SWEEPS_KEPT)
            forget(files, file);
    }
}

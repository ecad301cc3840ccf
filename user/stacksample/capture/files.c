#include "stacksample/capture/files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/table.h"
#include "symbols/foreign.h"

/* A program that is run again and again keeps its symbols; a file system is not kept busy for long.
 */
#define SWEEPS_KEPT 3
#define RETRY_NS NS_PER_SEC

/* What a mapping says of its file. */
struct file_key {
    uint64_t device, inode, generation, path_hash;
};

/* What the open file says of itself. One file can be mapped under several keys. */
struct inode_key {
    uint64_t device, inode, size_bytes, modified_ns;
};

struct open_file {
    struct binary *binary;
    unsigned users;
};

struct mapped_file {
    struct file_key key;
    struct inode_key inode;
    struct binary *binary; /* of the open file, if there is one */
    struct binary *unread; /* stands in for it otherwise */
    uint64_t retry_ns;
    unsigned users, idle_sweeps;
};

struct files {
    struct queue *queue;
    struct table *by_key;   /* -> struct mapped_file * */
    struct table *by_inode; /* -> struct open_file */
    bool warned_of_descriptors;
};

struct files *files_new(struct queue *queue)
{
    struct files *files = calloc(1, sizeof(*files));

    if (!files)
        return NULL;
    files->queue = queue;
    files->by_key = table_new(sizeof(struct file_key), sizeof(struct mapped_file *));
    files->by_inode = table_new(sizeof(struct inode_key), sizeof(struct open_file));
    if (files->by_key && files->by_inode)
        return files;
    files_free(files);
    return NULL;
}

static struct binary *binary_new(const char *path, struct object *object)
{
    struct binary *binary = malloc(sizeof(*binary) + strlen(path) + 1);

    if (binary) {
        binary->object = object;
        memcpy(binary->path, path, strlen(path) + 1);
    } else {
        object_free(object);
    }
    return binary;
}

static void retire(struct files *files, struct binary *binary)
{
    struct gone_message *message = queue_add(files->queue, MESSAGE_BINARY_GONE, sizeof(*message));

    if (message)
        message->binary = binary;
}

static void close_file(struct files *files, struct mapped_file *file)
{
    struct open_file *open = file->binary ? table_find(files->by_inode, &file->inode) : NULL;

    if (open && !--open->users) {
        retire(files, open->binary);
        table_remove(files->by_inode, &file->inode);
    }
    file->binary = NULL;
}

static void forget(struct files *files, struct mapped_file *file)
{
    close_file(files, file);
    retire(files, file->unread);
    table_remove(files->by_key, &file->key);
    free(file);
}

void files_free(struct files *files)
{
    if (!files)
        return;
    for (struct table_cursor at = {0}; files->by_key && table_next(files->by_key, &at);)
        forget(files, *(struct mapped_file **)at.value);
    table_free(files->by_key);
    table_free(files->by_inode);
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

struct mapped_file *files_get(struct files *files, const struct mapping *mapping)
{
    struct file_key key = {mapping->device, mapping->inode, mapping->generation,
                           hash_bytes(mapping->path, strlen(mapping->path))};

    if (!is_vdso(mapping->path) && (!mapping_has_file(mapping) || is_anonymous_file(mapping->path)))
        return NULL;

    struct mapped_file **known = table_find(files->by_key, &key);
    if (known) {
        mapped_file_hold(*known);
        return *known;
    }

    struct mapped_file *file = malloc(sizeof(*file));
    struct binary *unread = binary_new(mapping->path, NULL);
    known = file && unread ? table_insert(files->by_key, &key) : NULL;
    if (!known) {
        free(file);
        free(unread);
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

/* `fd` is negative for the vDSO. */
static void share_or_read(struct files *files, struct mapped_file *file, int fd, int root_fd)
{
    const char *path = file->unread->path;
    struct stat status = {0};

    if (fd >= 0)
        fstat(fd, &status);
    file->inode = (struct inode_key){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                     (uint64_t)status.st_mtim.tv_sec * NS_PER_SEC +
                                         (uint64_t)status.st_mtim.tv_nsec};

    struct open_file *open = table_insert(files->by_inode, &file->inode);
    if (open && !open->binary)
        open->binary =
            binary_new(path, fd < 0 ? object_open_vdso() : object_open(fd, path, root_fd));
    if (open && open->binary) {
        open->users++;
        file->binary = open->binary;
    } else {
        table_remove(files->by_inode, &file->inode);
    }
}

void files_open(struct files *files, struct mapped_file *file, const struct file_user *user)
{
    if (file->binary && !(file->binary->object && object_has_changed(file->binary->object)))
        return;
    close_file(files, file);
    file->retry_ns = clock_kernel_ns() + RETRY_NS;
    if (is_vdso(file->unread->path)) {
        share_or_read(files, file, -1, -1);
        return;
    }

    int root_fd, fd = find_file(file, user, &root_fd);
    if (fd >= 0) {
        share_or_read(files, file, fd, root_fd);
        close(fd);
    } else if (fd == -EMFILE && !files->warned_of_descriptors) {
        files->warned_of_descriptors = true;
        queue_warn(files->queue, "out of file descriptors, so some stacks lack names or are "
                                 "truncated; raise the limit with ulimit -n");
    }
    if (root_fd >= 0)
        close(root_fd);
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

void files_sweep(struct files *files)
{
    for (struct table_cursor at = {0}; table_next(files->by_key, &at);) {
        struct mapped_file *file = *(struct mapped_file **)at.value;

        if (!file->users && ++file->idle_sweeps >= SWEEPS_KEPT)
            forget(files, file);
    }
}

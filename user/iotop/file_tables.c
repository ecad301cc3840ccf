#include "iotop/file_tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCH_FILES 256

struct file_tables {
    int outer_fd;
    int fds[2];
    unsigned in_use;
};

/* The update returns only when no program is still using the table that it replaces. */
static int install(struct file_tables *tables, unsigned which)
{
    tables->in_use = which;
    return bpf_map_update_elem(tables->outer_fd, &(__u32){0}, &tables->fds[which], BPF_ANY);
}

struct file_tables *file_tables_new(int outer_fd, uint32_t max_files)
{
    struct file_tables *tables = malloc(sizeof(*tables));
    int error = 0;

    if (!tables)
        return NULL;
    *tables = (struct file_tables){.outer_fd = outer_fd, .fds = {-1, -1}};
    for (int i = 0; !error && i < 2; i++) {
        tables->fds[i] = bpf_map_create(BPF_MAP_TYPE_HASH, "iotop_files", sizeof(struct file_key),
                                        sizeof(struct file_counts), max_files, NULL);
        error = tables->fds[i] < 0 ? -errno : 0;
    }
    if (!error)
        error = install(tables, 0);
    if (!error)
        return tables;
    file_tables_free(tables);
    errno = -error;
    return NULL;
}

void file_tables_free(struct file_tables *tables)
{
    for (int i = 0; tables && i < 2; i++)
        if (tables->fds[i] >= 0)
            close(tables->fds[i]);
    free(tables);
}

int file_tables_drain(struct file_tables *tables, struct ledger *ledger)
{
    struct file_key keys[BATCH_FILES];
    struct file_counts counts[BATCH_FILES];
    int fd = tables->fds[tables->in_use];
    int error = install(tables, !tables->in_use);

    for (__u32 position = 0; !error;) {
        __u32 count = BATCH_FILES;

        error =
            bpf_map_lookup_and_delete_batch(fd, &position, &position, keys, counts, &count, NULL);
        for (__u32 i = 0; ledger && (!error || error == -ENOENT) && i < count; i++)
            ledger_add_file(ledger, &keys[i], keys[i].id.type, &counts[i]);
    }
    return error == -ENOENT ? 0 : error;
}

#include "calls/descriptors.h"

#include <linux/magic.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "calls/structs.h"
#include "core/array.h"
#include "core/escape.h"

#define PIDFS_MAGIC 0x50494446

/* The components come last first, each with a NUL after it. */
static void write_components(struct out *path, const char *names, size_t size_bytes)
{
    while (size_bytes) {
        const char *before = memrchr(names, '\0', size_bytes - 1);
        const char *name = before ? before + 1 : names;

        out_char(path, '/');
        out_bytes(path, name, (size_t)(names + size_bytes - 1 - name));
        size_bytes = (size_t)(name - names);
    }
}

static void write_numbered(struct out *path, const char *start, uint64_t inode)
{
    out_str(path, start);
    out_u64(path, inode);
    out_char(path, ']');
}

static void write_path(struct out *path, const struct item *item, const struct file_item *file)
{
    const char *names = (const char *)(file + 1);
    size_t size_bytes = item->size_bytes - sizeof(*file);
    uint64_t inode = file->inode;

    if (file->magic == SOCKFS_MAGIC) {
        write_numbered(path, "socket:[", inode);
    } else if (file->magic == PIPEFS_MAGIC) {
        write_numbered(path, "pipe:[", inode);
    } else if (file->magic == NSFS_MAGIC) {
        write_numbered(path, "namespace:[", inode);
    } else if (file->magic == PIDFS_MAGIC) {
        out_str(path, "anon_inode:[pidfd]");
    } else if (file->magic == ANON_INODE_FS_MAGIC) {
        out_str(path, "anon_inode:");
        out_bytes(path, names, strnlen(names, size_bytes));
    } else {
        out_str(path, item->flags & ITEM_CUT ? "..." : size_bytes ? "" : "/");
        write_components(path, names, size_bytes);
    }
}

static bool has_addresses(const struct file_item *file)
{
    return file->magic == SOCKFS_MAGIC && (file->family == AF_INET || file->family == AF_INET6) &&
           (file->protocol == IPPROTO_TCP || file->protocol == IPPROTO_UDP) && file->local_port;
}

static void write_label(struct descriptor *descriptor, const struct item *item,
                        const struct file_item *file)
{
    struct out *label = &descriptor->label;

    out_i64(label, file->fd);
    out_char(label, '<');
    if (has_addresses(file)) {
        out_str(label, file->protocol == IPPROTO_TCP ? "TCP:[" : "UDP:[");
        write_endpoint(label, file->family, file->local_address, file->local_port);
        if (file->remote_port) {
            out_str(label, "->");
            write_endpoint(label, file->family, file->remote_address, file->remote_port);
        }
        out_char(label, ']');
    } else if (descriptor->socket_path.size_bytes) {
        out_str(label, "UNIX:[");
        escape_text(label, descriptor->socket_path.data, descriptor->socket_path.size_bytes);
        out_char(label, ']');
    } else {
        escape_text(label, descriptor->path.data, descriptor->path.size_bytes);
    }
    out_str(label, item->flags & ITEM_DELETED ? ">(deleted)" : ">");
}

void descriptors_learn(struct descriptors *descriptors, const struct item *item)
{
    const struct file_item *file = (const struct file_item *)item_data(item);

    if (item->op != CAPTURE_FILE || item->size_bytes < sizeof(*file))
        return;

    size_t index = (unsigned)file->fd % NAMED_FILES, old_count = descriptors->slot_count;
    if (index >= old_count) {
        if (ARRAY_RESERVE(descriptors->slots, descriptors->slot_count, index + 1))
            return;
        for (size_t i = old_count; i < descriptors->slot_count; i++)
            descriptors->slots[i] = NULL;
    }

    struct descriptor **slot = &descriptors->slots[index];
    if (!*slot) {
        *slot = malloc(sizeof(**slot));
        if (!*slot)
            return;
        **slot =
            (struct descriptor){.path = OUT_MEMORY, .socket_path = OUT_MEMORY, .label = OUT_MEMORY};
    }

    struct descriptor *descriptor = *slot;
    descriptor->fd = file->magic ? file->fd : -1;
    descriptor->path.size_bytes = descriptor->label.size_bytes = 0;
    descriptor->socket_path.size_bytes = 0;
    write_path(&descriptor->path, item, file);
    if (file->magic == SOCKFS_MAGIC)
        write_socket_path(&descriptor->socket_path, file + 1, item->size_bytes - sizeof(*file));
    write_label(descriptor, item, file);
}

const struct descriptor *descriptors_find(const struct descriptors *descriptors, int fd)
{
    size_t index = (unsigned)fd % NAMED_FILES;
    const struct descriptor *descriptor =
        index < descriptors->slot_count ? descriptors->slots[index] : NULL;

    return fd >= 0 && descriptor && descriptor->fd == fd ? descriptor : NULL;
}

void descriptors_clear(struct descriptors *descriptors)
{
    for (size_t i = 0; i < descriptors->slot_count; i++) {
        struct descriptor *descriptor = descriptors->slots[i];

        if (descriptor) {
            out_free(&descriptor->path);
            out_free(&descriptor->socket_path);
            out_free(&descriptor->label);
            free(descriptor);
        }
    }
    free((void *)descriptors->slots);
    *descriptors = (struct descriptors){0};
}

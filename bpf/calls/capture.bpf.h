/*
 * Gathers the variable part of a record, its items, in a per-CPU buffer. Each program has its own
 * buffer, and the kernel never runs one tracepoint program twice at once on a CPU.
 *
 * The functions that are not static are verified once each, and not once per call.
 */
#pragma once

#include "bpf/calls/calls.h"
#include "bpf/core/core.bpf.h"
#include "vmlinux/block.h"
#include "vmlinux/calls.h"
#include "vmlinux/fs.h"
#include "vmlinux/net.h"

#define SOCKFS_MAGIC 0x534F434B
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define NAME_BYTES 256
#define SOCKADDR_BYTES 128

/* An item may start only below this, so it always fits. */
#define ITEMS_START_BYTES 16384

enum scratch_id {
    SCRATCH_ENTRY,
    SCRATCH_EXIT,
    SCRATCH_EXEC,
    SCRATCH_SCAN,
    SCRATCH_WAKE,
    SCRATCH_COUNT,
};

struct scratch {
    u64 values[8]; /* the arguments and the result */
    u32 used_bytes;
    u32 has_faulted;
    struct dentry *dentry; /* how far the walk of a path has come */
    struct vfsmount *mount;
    struct {
        struct vfsmount *mount;
        struct dentry *dentry;
    } root;
    u64 path_bytes;
    struct fs_struct *other_fs; /* where the task is not the running one */
    u8 items[ITEMS_START_BYTES + CAPTURE_ITEM_BYTES + 1024];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_COUNT);
    __type(key, u32);
    __type(value, struct scratch);
} scratches SEC(".maps");

const volatile struct calls_config calls_config;

static __always_inline struct scratch *scratch_of(u32 id)
{
    return bpf_map_lookup_elem(&scratches, &id);
}

/* Makes the verifier see the bound that clang would otherwise prove, and then drop. */
static __always_inline u64 at_most(u64 value, u64 most)
{
    asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(most));
    return value;
}

static __always_inline struct item *item_begin(struct scratch *scratch, u8 op, u8 arg)
{
    if (!scratch || scratch->used_bytes >= ITEMS_START_BYTES)
        return NULL;

    struct item *item = (struct item *)&scratch->items[scratch->used_bytes % ITEMS_START_BYTES];
    *item = (struct item){.op = op, .arg = arg};
    return item;
}

static __always_inline void item_end(struct scratch *scratch, struct item *item, long size_bytes)
{
    if (size_bytes < 0) {
        item->flags |= ITEM_FAULTED;
        scratch->has_faulted = true;
        size_bytes = 0;
    }
    item->size_bytes = size_bytes;
    scratch->used_bytes += sizeof(*item) + ((size_bytes + 7) & ~7);
}

/* `tag` is the item's op and, from bit 8, its argument. */
__noinline int capture_bytes(u32 id, u32 tag, u64 address, u64 size_bytes, u64 most_bytes)
{
    struct scratch *scratch = scratch_of(id);
    struct item *item = item_begin(scratch, tag, tag >> 8);

    if (!item)
        return 0;
    if (size_bytes > most_bytes) {
        size_bytes = most_bytes;
        item->flags = ITEM_CUT;
    }
    size_bytes = at_most(size_bytes, CAPTURE_ITEM_BYTES);
    item_end(scratch, item,
             bpf_probe_read_user(item + 1, size_bytes, (void *)address) ?: size_bytes);
    return 0;
}

/* The item holds the string's NUL too. */
__noinline int capture_string(u32 id, u32 tag, u64 address, u64 most_bytes)
{
    struct scratch *scratch = scratch_of(id);
    struct item *item = item_begin(scratch, tag, tag >> 8);

    if (!item)
        return 0;

    long length = bpf_probe_read_user_str(item + 1, at_most(most_bytes + 1, CAPTURE_ITEM_BYTES),
                                          (void *)address);
    if (length > (long)most_bytes)
        item->flags = ITEM_CUT;
    item_end(scratch, item, length);
    return 0;
}

/* Word `index` of an array of the caller's pointers or sizes. All ones if it cannot be read. */
__noinline long read_user_word(u64 address, u32 index, u32 is_compat)
{
    u64 word = 0;

    if (is_compat)
        return bpf_probe_read_user(&word, 4, (void *)address + index * 4UL) ? -1 : word;
    return bpf_probe_read_user(&word, 8, (void *)address + index * 8UL) ? -1 : word;
}

__noinline int capture_word_of_argv(u32 id, u32 tag, u64 address, u32 index, u32 is_compat)
{
    u64 word = read_user_word(address, index, is_compat);

    if (word)
        capture_string(id, tag, word, NAME_BYTES);
    return word && word != ~0ULL;
}

static __always_inline void capture_first_buffer(u32 id, u32 tag, u64 vector, u64 most_bytes,
                                                 u32 is_compat)
{
    u64 size_bytes = read_user_word(vector, 1, is_compat);

    capture_bytes(id, tag, read_user_word(vector, 0, is_compat),
                  size_bytes < most_bytes ? size_bytes : most_bytes, calls_config.data_bytes);
}

static __always_inline u32 read_user_int(u64 address)
{
    return read_user_word(address, 0, true);
}

/* Every op but those on descriptors. `size` is the step's, or the value of the argument it names.
 */
__noinline int capture_memory(u32 id, u32 tag, u64 address, u64 size, u32 is_compat)
{
    switch (tag & 0xff) {
    case CAPTURE_STRING:
        return capture_string(id, tag, address, CAPTURE_PATH_BYTES);
    case CAPTURE_STRINGS:
        for (u32 i = 0; i <= CAPTURE_MAX_STRINGS; i++)
            if (!capture_word_of_argv(id, tag, address, i, is_compat))
                break;
        return 0;
    case CAPTURE_TEXT:
        return capture_bytes(id, tag, address, size, CAPTURE_PATH_BYTES);
    case CAPTURE_DATA:
        return capture_bytes(id, tag, address, size, calls_config.data_bytes);
    case CAPTURE_MESSAGE:
        address = read_user_word(address, 2, is_compat);
        __attribute__((fallthrough));
    case CAPTURE_VECTOR:
        capture_first_buffer(id, tag, address, size, is_compat);
        return 0;
    case CAPTURE_MESSAGE_NAME:
        size = (u32)read_user_word(address, 1, is_compat);
        address = read_user_word(address, 0, is_compat);
        return address ? capture_bytes(id, tag, address, size, SOCKADDR_BYTES) : 0;
    case CAPTURE_RESULT_ADDRESS:
        return capture_bytes(id, tag, address, read_user_int(size), SOCKADDR_BYTES);
    default:
        return capture_bytes(id, tag, address, size, CAPTURE_STRUCT_BYTES);
    }
}

enum walk {
    WALK_ON,
    WALK_DONE,
    WALK_TOO_LONG,
};

/* Takes one step towards the root, adding a name to the open item or crossing a mount. */
__noinline int walk_path(u32 id)
{
    struct scratch *scratch = scratch_of(id);

    if (!scratch)
        return WALK_DONE;

    struct dentry *dentry = scratch->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
    struct vfsmount *vfsmount = scratch->mount;
    if (dentry == scratch->root.dentry && vfsmount == scratch->root.mount)
        return WALK_DONE;
    if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
        struct mount *mount = NULL;
        u64 offset = bpf_core_field_offset(mount->mnt);

        mount = (void *)vfsmount - offset;
        struct mount *above = BPF_CORE_READ(mount, mnt_parent);
        scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        scratch->mount = (void *)above + offset;
        return above == mount ? WALK_DONE : WALK_ON;
    }
    if (scratch->path_bytes > CAPTURE_PATH_BYTES)
        return WALK_TOO_LONG;

    u64 at =
        scratch->used_bytes + sizeof(struct item) + sizeof(struct file_item) + scratch->path_bytes;
    long length =
        bpf_probe_read_kernel_str(&scratch->items[at_most(at, sizeof(scratch->items) - NAME_BYTES)],
                                  NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
    if (length < 0)
        return WALK_TOO_LONG;
    scratch->path_bytes += length;
    scratch->dentry = parent;
    return parent == dentry ? WALK_DONE : WALK_ON;
}

/* A client has no address of its own, and its peer has the server's. Returns the length. */
static __always_inline u64 copy_unix_address(void *to, struct unix_sock *sock)
{
    struct unix_address *address = NULL;

    if (!bpf_core_type_exists(struct unix_sock))
        return 0;
    address = BPF_CORE_READ(sock, addr);
    if (!address) {
        sock = (struct unix_sock *)BPF_CORE_READ(sock, peer);
        address = BPF_CORE_READ(sock, addr);
    }
    if (!address)
        return 0;

    u64 size_bytes = at_most((u32)BPF_CORE_READ(address, len), SOCKADDR_BYTES);
    return bpf_probe_read_kernel(to, size_bytes,
                                 (void *)address + bpf_core_field_offset(address->name))
               ? 0
               : size_bytes;
}

/* Returns the length of what it put after `data`. */
static __always_inline u64 describe_socket(struct file_item *data, struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);

    data->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    data->protocol = BPF_CORE_READ(sock, sk_protocol);
    data->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    data->remote_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    if (data->family == AF_INET) {
        bpf_core_read(data->local_address, 4, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(data->remote_address, 4, &sock->__sk_common.skc_daddr);
    } else if (data->family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(data->local_address, 16, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(data->remote_address, 16, &sock->__sk_common.skc_v6_daddr);
    }
    return data->family == AF_UNIX ? copy_unix_address(data + 1, (struct unix_sock *)sock) : 0;
}

/* A descriptor that is not open gives an item with no magic. Returns whether there was room. */
__noinline int capture_file(u32 id, u32 arg, int fd, u64 file_address)
{
    struct scratch *scratch = scratch_of(id);
    struct item *item = item_begin(scratch, CAPTURE_FILE, arg);
    struct file *file = (struct file *)file_address;

    if (!item)
        return false;

    struct file_item *data = (struct file_item *)(item + 1);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    *data = (struct file_item){.fd = fd,
                               .inode = BPF_CORE_READ(inode, i_ino),
                               .magic = BPF_CORE_READ(inode, i_sb, s_magic)};
    scratch->path_bytes = 0;
    if (data->magic == SOCKFS_MAGIC) {
        scratch->path_bytes = describe_socket(data, file);
    } else if (file) {
        struct fs_struct *fs = scratch->other_fs;
        struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
        int outcome = WALK_ON;

        if (!fs)
            fs = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), fs);
        bpf_core_read(&scratch->root, sizeof(scratch->root), &fs->root);
        scratch->mount = BPF_CORE_READ(file, f_path.mnt);
        scratch->dentry = dentry;
        if (!BPF_CORE_READ((struct dentry___hashed *)dentry, d_hash.pprev) &&
            BPF_CORE_READ(dentry, d_parent) != dentry)
            item->flags = ITEM_DELETED;
        for (int step = 0; step < CAPTURE_MAX_COMPONENTS && outcome == WALK_ON; step++)
            outcome = walk_path(id);
        if (outcome != WALK_DONE)
            item->flags |= ITEM_CUT;
    }
    item_end(scratch, item, sizeof(*data) + scratch->path_bytes);
    return true;
}

static __always_inline u32 disk_number(struct gendisk *disk)
{
    return BPF_CORE_READ(disk, major) << 20 | BPF_CORE_READ(disk, first_minor);
}

/* Gives no item where the requests appear under other disks: device-mapper, btrfs, overlays. */
__noinline int capture_disk(u32 id, u64 file_address)
{
    struct scratch *scratch = scratch_of(id);
    struct item *item = item_begin(scratch, CAPTURE_DISK, 0);
    struct file *file = (struct file *)file_address;
    struct gendisk *disk = BPF_CORE_READ(file, f_inode, i_sb, s_bdev, bd_disk);

    if (item && BPF_CORE_READ((struct gendisk___queued *)disk, queue, mq_ops)) {
        *(u32 *)(item + 1) = disk_number(disk);
        item_end(scratch, item, sizeof(u32));
    }
    return 0;
}

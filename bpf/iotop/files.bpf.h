/* Counters by file, for the views by file and by device. The other views load none of this. */
#pragma once

#include "bpf/iotop/settings.bpf.h"

struct file_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(struct file_key));
    __uint(value_size, sizeof(struct file_counts));
};

/* User space swaps two tables at each tick, and empties the one that it took out. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, u32);
    __array(values, struct file_table);
} file_tables SEC(".maps");

static __always_inline bool counts_files(void)
{
    return config.has_files && state.file_detail;
}

/* The verifier would follow every sum of lengths, so the length lives where it cannot see. */
#define NAMES_BYTES(record) (*(volatile u32 *)&(record)->header.detail)

static __always_inline bool add_name(struct path_record *record, struct dentry *dentry,
                                     const u32 room_bytes)
{
    u64 used_bytes = NAMES_BYTES(record);

    OPAQUE(used_bytes);
    if (used_bytes > room_bytes)
        return false;

    long length = bpf_probe_read_kernel_str(record->names + used_bytes, PATH_NAME_BYTES,
                                            BPF_CORE_READ(dentry, d_name.name));
    NAMES_BYTES(record) += length;
    return length > 0;
}

/* Returns whether it reached the root. `mount` may be NULL. */
static __always_inline bool walk_path(struct path_record *record, struct dentry *dentry,
                                      struct mount *mount, const u32 room_bytes, const int depth)
{
#pragma nounroll
    for (int step = 0; step <= depth; step++) {
        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount *above = BPF_CORE_READ(mount, mnt_parent);

            if (above == mount)
                return true;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = above;
            continue;
        }

        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry) {
            /* A memfd or an eventfd has a name, but no place. */
            record->is_detached = !NAMES_BYTES(record);
            return !record->is_detached || add_name(record, dentry, room_bytes);
        }
        if (!add_name(record, dentry, room_bytes))
            return false;
        dentry = parent;
    }
    return false;
}

/* Returns false if the path needs a larger record. */
static __always_inline bool send_path_in(const struct file_id *id, struct dentry *dentry,
                                         struct mount *mount, u32 kind, const u32 room_bytes,
                                         const int depth)
{
    struct path_record *record =
        ring_reserve(RECORD_PATH, sizeof(*record) + room_bytes + PATH_NAME_BYTES, RING_PART);

    if (!record)
        return true;
    record->id = *id;
    record->kind = kind;
    record->is_detached = false;
    record->is_cut = !walk_path(record, dentry, mount, room_bytes, depth);
    if (record->is_cut && room_bytes < PATH_MAX_BYTES) {
        ring_discard(record);
        return false;
    }
    ring_submit(record);
    return true;
}

static __always_inline struct dentry *any_name_of(struct inode *inode)
{
    char *link = (char *)BPF_CORE_READ((struct inode___io *)inode, i_dentry.first);
    struct dentry___in_union *old = NULL;
    struct dentry___io *new = NULL;

    if (!link)
        return NULL;
    if (bpf_core_field_exists(old->d_u))
        return (struct dentry *)(link - bpf_core_field_offset(old->d_u));
    return (struct dentry *)(link - bpf_core_field_offset(new->d_alias));
}

/* Global, like the others that take addresses as numbers, so that it is verified only once. */
__noinline int send_path(const struct file_id *id, u64 dentry, u64 mount, u32 kind)
{
    if (config.has_paths && id && dentry &&
        !send_path_in(id, (void *)dentry, (void *)mount, kind, PATH_SHORT_BYTES, PATH_SHORT_DEPTH))
        send_path_in(id, (void *)dentry, (void *)mount, kind, PATH_MAX_BYTES, PATH_MAX_DEPTH);
    return 0;
}

static __always_inline void name_file(const struct file_id *id, struct file_counts *counts,
                                      struct file *file, struct inode *inode)
{
    u32 kind = file ? PATH_FULL : PATH_IN_FILESYSTEM;

    if (!config.has_paths || !id->inode || counts->path_sent >= kind)
        return;
    counts->path_sent = kind;
    if (file)
        send_path(id, (u64)BPF_CORE_READ(file, f_path.dentry),
                  (u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt),
                  kind);
    else
        send_path(id, (u64)any_name_of(inode), 0, kind);
}

static __always_inline void identify(struct file_id *id, struct inode *inode)
{
    if (!inode || id->type == IO_SOCKET || id->type == IO_PIPE)
        return;
    if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK) {
        id->device = BPF_CORE_READ(inode, i_rdev);
        return;
    }
    id->device = BPF_CORE_READ(inode, i_sb, s_dev);
    if (state.file_detail == DETAIL_FILES) {
        id->inode = BPF_CORE_READ(inode, i_ino);
        id->generation = BPF_CORE_READ(inode, i_generation);
    }
}

static __always_inline bool goes_straight_to_disk(struct file *file, struct inode *inode)
{
    return BPF_CORE_READ((struct file___io *)file, f_flags) & O_DIRECT &&
           ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK ||
            BPF_CORE_READ(inode, i_sb, s_magic) != TMPFS_MAGIC);
}

static __always_inline struct file_counts *counts_of(const struct file_key *key)
{
    static const struct file_counts zero;
    void *table = bpf_map_lookup_elem(&file_tables, &(u32){0});

    if (!table)
        return NULL;

    struct file_counts *counts = bpf_map_lookup_elem(table, key);
    if (counts)
        return counts;
    bpf_map_update_elem(table, key, &zero, BPF_NOEXIST);
    return bpf_map_lookup_elem(table, key);
}

/* Takes an open file, or else an inode. A counter that has a number of calls after it gets both. */
__noinline int count_by_file(u64 file_address, u64 inode_address, u64 type, u64 counter, u64 amount)
{
    if (!config.has_files || type >= IO_TYPE_COUNT || counter >= FILE_COUNTER_COUNT)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct file *file = (struct file *)file_address;
    struct inode *inode = file ? BPF_CORE_READ(file, f_inode) : (struct inode *)inode_address;
    struct file_key key = {.id.type = type, .uid = task->real_cred->euid.val};
    u32 pid = task_pid(task);

    if ((state.files_pid && pid != state.files_pid) ||
        (state.file_detail == DETAIL_DEVICES && type != IO_FILE))
        return 0;
    identify(&key.id, inode);

    struct file_counts *counts = counts_of(&key);
    if (counts) {
        counts->pid = pid;
        name_file(&key.id, counts, file, inode);
    } else {
        counts = &state.other_files[type];
    }
    atomic_add(&counts->of[counter], amount);
    if (counter <= FILE_SYNC_NS)
        atomic_add(&counts->of[counter + 1], 1);
    if (counter <= FILE_WRITE_BYTES && type == IO_FILE && goes_straight_to_disk(file, inode))
        atomic_add(&counts->of[FILE_DISK_READ_BYTES + counter / 2], amount);
    return 0;
}

static __always_inline u32 folio_order(void *folio)
{
    struct folio___with_order *old = folio;
    struct folio___io *new = folio;
    u64 flags = 0;

    bpf_probe_read_kernel(&flags, sizeof(flags), folio);
    if (!(flags >> bpf_core_enum_value(enum pageflags___io, PG_head___io) & 1))
        return 0;
    if (bpf_core_field_exists(old->_folio_order))
        return BPF_CORE_READ(old, _folio_order);
    return bpf_core_field_exists(new->_flags_1) ? BPF_CORE_READ(new, _flags_1) & 0xff : 0;
}

static __always_inline struct inode *host_of(void *mapping)
{
    return BPF_CORE_READ((struct address_space___io *)mapping, host);
}

static __always_inline void count_dirtied(void *mapping, u32 order)
{
    count_by_file(0, (u64)host_of(mapping), IO_FILE, FILE_DISK_WRITE_BYTES,
                  1ULL << (config.page_shift + order));
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirty_folio, void *folio, void *mapping)
{
    if (counts_files() && mapping && current_issuer())
        count_dirtied(mapping, folio_order(folio));
    return 0;
}

SEC("tp_btf/writeback_dirty_page")
int BPF_PROG(on_dirty_page, void *page, void *mapping)
{
    if (counts_files() && mapping && current_issuer())
        count_dirtied(mapping, 0);
    return 0;
}

/* A tail page's second word is odd. It holds the head's address or, in 7.x, a mask to get it. */
static __always_inline struct page___io *head_of(void *page)
{
    u64 link = 0;

    bpf_probe_read_kernel(&link, sizeof(link), page + sizeof(long));
    if (!(link & 1))
        return page;
    return (void *)(link >> 32 == 0xffffffff ? (u64)page & link : link - 1);
}

/* Reads into the page cache. Direct ones are counted by their call, and clones have no pages. */
SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_bio, struct bio *bio)
{
    struct bio___io *pages = (void *)bio;

    if (!counts_files() || (bio->bi_opf & REQ_OP_MASK) != REQ_OP_READ || !pages->bi_vcnt ||
        !current_issuer())
        return 0;

    struct bio_vec___io *first = (void *)BPF_CORE_READ(pages, bi_io_vec);
    struct page___io *page = head_of(BPF_CORE_READ(first, bv_page));
    void *mapping = BPF_CORE_READ(page, mapping);
    /* Anonymous memory is marked in the low bits. */
    if (!mapping || (u64)mapping & 3)
        return 0;

    struct inode *inode = host_of(mapping);
    u32 magic = BPF_CORE_READ(inode, i_sb, s_magic);
    if (magic != TMPFS_MAGIC && magic != HUGETLBFS_MAGIC)
        count_by_file(0, (u64)inode, IO_FILE, FILE_DISK_READ_BYTES, bio->bi_iter.bi_size);
    return 0;
}

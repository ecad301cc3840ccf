/*
 * Integer types and the parts of the BPF ABI that bpf/ uses. The other headers here list only the
 * fields that are read; libbpf finds their real offsets at load time.
 */
#pragma once

typedef signed char __s8, s8;
typedef unsigned char __u8, u8;
typedef short __s16, s16;
typedef unsigned short __u16, u16, __be16;
typedef int __s32, s32;
typedef unsigned int __u32, u32, __be32, __wsum;
typedef long long __s64, s64;
typedef unsigned long long __u64, u64;
typedef _Bool bool;

#define true 1
#define false 0

/* Marks a struct whose field offsets come from the running kernel. */
#define KERNEL_TYPE __attribute__((preserve_access_index))

enum bpf_map_type {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PERCPU_HASH = 5,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
};

#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_EXIST 2
#define BPF_F_NO_PREALLOC (1U << 0)
#define BPF_F_MMAPABLE (1U << 10)
#define BPF_LOCAL_STORAGE_GET_F_CREATE 1
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2
#define BPF_RB_AVAIL_DATA 0

typedef struct {
    int counter;
} KERNEL_TYPE atomic_t;

struct bpf_iter_meta {
    struct seq_file *seq;
    u64 seq_num;
} KERNEL_TYPE;

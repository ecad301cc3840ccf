/* Tasks, their PIDs and their cgroups. */
#pragma once

#include "vmlinux/types.h"

#ifdef __TARGET_ARCH_arm64
#include "vmlinux/arm64.h"
#else
#include "vmlinux/x86.h"
#endif

#define TASK_COMM_LEN 16

#define TASK_RUNNING 0x0000
#define TASK_INTERRUPTIBLE 0x0001
#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define TASK_NOLOAD 0x0400

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct kernfs_node {
    const char *name;
    u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup_root {
    int hierarchy_id;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_root *root;
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
} KERNEL_TYPE;

struct css_set {
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct mm_struct {
    unsigned long start_code, end_code, start_brk, brk, start_stack, arg_start, arg_end, env_start,
        env_end;
    struct file *exe_file;
} KERNEL_TYPE;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
} KERNEL_TYPE;

typedef struct {
    u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
    kuid_t uid, euid;
} KERNEL_TYPE;

struct task_io_accounting {
    u64 rchar, wchar, syscr, syscw, read_bytes, write_bytes, cancelled_write_bytes;
} KERNEL_TYPE;

struct sched_entity {
    u64 sum_exec_runtime;
} KERNEL_TYPE;

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    unsigned int flags;
    int on_cpu;
    struct sched_entity se;
    struct mm_struct *mm;
    int exit_state, exit_code;
    unsigned in_iowait : 1;
    int pid, tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    u64 start_time, start_boottime;
    unsigned long min_flt, maj_flt;
    void *stack;
    const struct cred *real_cred;
    char comm[TASK_COMM_LEN];
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
    struct task_io_accounting ioac;
    struct css_set *cgroups;
    struct thread_struct thread;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;

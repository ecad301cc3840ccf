/*
 * Which tasks are traced, and their IDs. Every `task` must be a pointer whose type the verifier
 * knows: bpf_get_current_task_btf(), or an argument of a tp_btf or iterator program.
 *
 * Processes are marked in a flat array. That costs a bystander one load, and works in interrupts,
 * where task storage may be busy. Every new process has its mark written, so a reused PID is safe.
 */
#pragma once

#include "bpf/core/core.bpf.h"

#define MAX_CGROUP_DEPTH 32

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MARKS_BYTES / 8);
    __type(key, u32);
    __type(value, u8[8]);
} target_marks SEC(".maps");

/* The marks that user space asks for, by PID in the tool's namespace. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u8);
} target_roots SEC(".maps");

/* The kernel holds one lock over every cgroup_mkdir event. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, char[2 * CGROUP_PATH_BYTES]);
} target_scratch SEC(".maps");

static __always_inline u8 *mark_address(u32 tgid)
{
    u32 word = tgid / 8;
    u8 *marks = bpf_map_lookup_elem(&target_marks, &word);

    return marks ? marks + tgid % 8 : NULL;
}

static __always_inline u8 mark_of(u32 tgid)
{
    const u8 *mark = mark_address(tgid);

    return mark ? *mark : MARK_NONE;
}

static __always_inline void set_mark(u32 tgid, u8 value)
{
    u8 *mark = mark_address(tgid);

    if (mark)
        *mark = value;
    if (value == MARK_TARGET)
        atomic_add(&core_state.marks_made, 1);
}

static __always_inline struct upid upid_at(struct pid *pid, u32 level)
{
    struct upid upid = {0};

    bpf_probe_read_kernel(&upid, sizeof(upid),
                          (void *)pid + bpf_core_field_offset(pid->numbers) +
                              (u64)(level & 63) * sizeof(upid));
    return upid;
}

static __always_inline u32 number_in_our_namespace(struct pid *pid)
{
    if (pid->level < core_state.pid_namespace_level)
        return 0;

    struct upid upid = upid_at(pid, core_state.pid_namespace_level);
    return (u64)upid.ns == core_state.pid_namespace ? upid.nr : 0;
}

/* These give 0 for a task outside the tool's namespace, and in a container for one already reaped.
 */
static __always_inline u32 task_tid(struct task_struct *task)
{
    return core_config.in_root_pid_namespace ? task->pid
                                             : number_in_our_namespace(task->thread_pid);
}

static __always_inline u32 task_pid(struct task_struct *task)
{
    return core_config.in_root_pid_namespace
               ? task->tgid
               : number_in_our_namespace(task->group_leader->thread_pid);
}

static __always_inline bool in_target_cgroup(struct task_struct *task)
{
    struct cgroup_subsys_state *level = &task->cgroups->dfl_cgrp->self;

    for (int depth = 0; level && depth < MAX_CGROUP_DEPTH; depth++, level = level->parent)
        if (level->cgroup->kn->id == core_state.cgroup_id)
            return true;
    return false;
}

static __always_inline bool is_target(struct task_struct *task)
{
    u32 tgid = task->tgid;
    u8 mark = mark_of(tgid);

    if (core_config.target_mode == TARGET_PROCESSES)
        return mark == MARK_TARGET;
    if (mark == MARK_IGNORED || !tgid || !core_state.tool_tgid)
        return false;
    if (core_config.target_mode == TARGET_CGROUP && !in_target_cgroup(task))
        return false;
    return core_config.in_root_pid_namespace || task_pid(task);
}

/* The running task if it is a target, else NULL. */
static __always_inline struct task_struct *current_target(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return is_target(task) ? task : NULL;
}

static __always_inline bool has_wanted_name(struct task_struct *task, const char *kernel_name)
{
    char name[PROCESS_NAME_BYTES] = {0};

    if (!core_config.name.accepts || task->pid != task->tgid)
        return false;
    bpf_probe_read_kernel_str(name, sizeof(name), kernel_name);
    return name_glob_matches(&core_config.name, name) && task_pid(task);
}

/* An exec renames too, before anything is heard of it. */
SEC("tp_btf/task_rename")
int BPF_PROG(target_rename, struct task_struct *task, const char *name)
{
    if (mark_of(task->tgid) == MARK_IGNORED || task->pid != task->tgid)
        return 0;
    if (has_wanted_name(task, name))
        set_mark(task->tgid, MARK_TARGET);
    else if (!core_config.follows_children)
        set_mark(task->tgid, MARK_NONE);
    return 0;
}

/* A unit or a container that restarts gets a new cgroup at the old path. */
SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(target_mkdir, struct cgroup *cgroup, const char *path)
{
    u32 zero = 0, length = core_config.cgroup_path.length;
    char *made = bpf_map_lookup_elem(&target_scratch, &zero);

    if (!made || cgroup->root->hierarchy_id)
        return 0;

    long extra = bpf_probe_read_kernel_str(made, 2 * CGROUP_PATH_BYTES, path) - 1 - length;
    if (extra < 0 || extra >= CGROUP_PATH_BYTES || (extra && core_config.cgroup_path.is_whole))
        return 0;
    for (u32 i = 0; i < length && i < CGROUP_PATH_BYTES; i++)
        if (made[extra + i] != core_config.cgroup_path.text[i])
            return 0;
    core_state.cgroup_id = cgroup->kn->id;
    return 0;
}

/* Attached before the command's own programs, so they see the child already marked. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(target_fork, struct task_struct *parent, struct task_struct *child)
{
    u32 parent_tgid = parent->tgid, tgid = child->tgid;

    if (tgid == parent_tgid)
        return 0;
    if (parent_tgid == core_state.tool_tgid) {
        if (core_state.is_launching)
            core_state.launched_tgid = tgid;
        set_mark(tgid, MARK_IGNORED);
    } else if ((core_config.follows_children && mark_of(parent_tgid) == MARK_TARGET) ||
               has_wanted_name(child, child->comm)) {
        set_mark(tgid, MARK_TARGET);
    } else {
        set_mark(tgid, MARK_NONE);
    }
    return 0;
}

static __always_inline void learn_own_identity(void)
{
    struct task_struct *tool = bpf_get_current_task_btf();
    u32 level = tool->thread_pid->level;

    core_state.pid_namespace_level = level;
    core_state.pid_namespace = (u64)upid_at(tool->thread_pid, level).ns;
    set_mark(tool->tgid, MARK_IGNORED);
    core_state.tool_tgid = tool->tgid;
}

static __always_inline void seed(struct task_struct *task)
{
    u32 pid = task_pid(task);
    const u8 *wanted = bpf_map_lookup_elem(&target_roots, &pid);

    if (wanted)
        set_mark(task->tgid, *wanted);
    else if ((core_config.follows_children && mark_of(task->real_parent->tgid) == MARK_TARGET) ||
             has_wanted_name(task, task->comm))
        set_mark(task->tgid, MARK_TARGET);
}

/* Runs in the tool's own context, over the tasks of its namespace. */
SEC("iter/task")
int target_scan(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (!core_state.tool_tgid)
        learn_own_identity();
    if (!task)
        return 0;
    if (core_state.is_seeding && mark_of(task->tgid) == MARK_NONE)
        seed(task);
    if (!core_state.living_pid && !task->exit_state && mark_of(task->tgid) == MARK_TARGET)
        core_state.living_pid = task_pid(task);
    return 0;
}

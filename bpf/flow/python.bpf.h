/*
 * CPython's function__entry and function__return probes: file name, function name, line. In 3.11
 * most entries come from its RESUME opcode instead; see user/flow/functions/python.c.
 */
#pragma once

#include "bpf/flow/python.h"
#include "bpf/flow/script.bpf.h"

#include <bpf/usdt.bpf.h>

struct python_thread {
    u64 state_pointer; /* where the process keeps the state of the thread that has the GIL */
    u64 entered_frame; /* if its entry was the last event, since two probes may see one entry */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct python_thread);
} python_threads SEC(".maps");

const volatile bool python_probes_resume;

static __always_inline struct python_thread *current_python_thread(void)
{
    return python_probes_resume ? bpf_task_storage_get(&python_threads, bpf_get_current_task_btf(),
                                                       NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)
                                : NULL;
}

static __always_inline u64 running_python_frame(const struct python_thread *python)
{
    u64 state = read_user_u64(python->state_pointer);

    return read_user_u64(read_user_u64(state + PY311_THREAD_C_FRAME) + PY311_C_FRAME_CURRENT);
}

static __always_inline bool is_new_entry(struct python_thread *python, u64 frame)
{
    bool is_new = frame && frame != python->entered_frame;

    python->entered_frame = frame;
    return is_new;
}

/* The depth is counted here, so that it survives lost records. */
static __always_inline struct script_record *reserve_python(struct traced_thread *thread,
                                                            enum script_step step)
{
    u64 depth = step == SCRIPT_ENTRY ? ++thread->interpreter : thread->interpreter--;

    return reserve_script(thread, step, SCRIPT_TOP_POSITION - depth);
}

static __always_inline void send_python(struct pt_regs *regs, enum script_step step)
{
    struct traced_thread *thread = current_script_thread();
    struct python_thread *python = thread ? current_python_thread() : NULL;
    long file = 0, name = 0;

    if (python && step == SCRIPT_RETURN)
        python->entered_frame = 0;
    if (!thread ||
        (python && step == SCRIPT_ENTRY && !is_new_entry(python, running_python_frame(python))))
        return;

    struct script_record *record = reserve_python(thread, step);
    if (!record)
        return;
    bpf_usdt_arg(regs, 0, &file);
    bpf_usdt_arg(regs, 1, &name);
    bpf_probe_read_user_str(record->file, sizeof(record->file), (void *)file);
    bpf_probe_read_user_str(record->name, sizeof(record->name), (void *)name);
    ring_submit(record);
}

SEC("usdt")
int python_entry(struct pt_regs *regs)
{
    SCRIPT_TIMED(send_python(regs, SCRIPT_ENTRY));
    return 0;
}

SEC("usdt")
int python_return(struct pt_regs *regs)
{
    SCRIPT_TIMED(send_python(regs, SCRIPT_RETURN));
    return 0;
}

/* Returns the size of a character, or 0 for ASCII. */
static __always_inline u8 read_python_text(char *to, u64 most_bytes, u64 field)
{
    u64 text = read_user_u64(field), state = read_user_u64(text + PY311_TEXT_STATE);
    u64 unit_bytes = state >> PY311_TEXT_KIND_SHIFT & 7;

    if (!(state & PY311_TEXT_IS_COMPACT))
        return 0;
    if (state & PY311_TEXT_IS_ASCII) {
        bpf_probe_read_user_str(to, most_bytes, (void *)text + PY311_TEXT_ASCII_DATA);
        return 0;
    }

    u64 size_bytes = (read_user_u64(text + PY311_TEXT_LENGTH) + 1) * unit_bytes;
    bpf_probe_read_user(to, at_most(size_bytes, most_bytes),
                        (void *)text + PY311_TEXT_COMPACT_DATA);
    return unit_bytes;
}

/* The cookie leads from the probe to the pointer to the running thread's state. */
static __always_inline void send_resume(struct pt_regs *regs)
{
    struct traced_thread *thread = current_script_thread();
    struct python_thread *python = thread ? current_python_thread() : NULL;
    u8 opcode = 0;

    if (!python)
        return;
    python->state_pointer = ARCH_IP(regs) + bpf_get_attach_cookie(regs);

    /* The compiler may have let other opcodes share this code. */
    u64 frame = running_python_frame(python);
    bpf_probe_read_user(&opcode, 1, (void *)read_user_u64(frame + PY311_FRAME_INSTRUCTION));
    if ((opcode != PY311_RESUME && opcode != PY311_RESUME_QUICK) || !is_new_entry(python, frame))
        return;

    struct script_record *record = reserve_python(thread, SCRIPT_ENTRY);
    if (!record)
        return;

    u64 code = read_user_u64(frame + PY311_FRAME_CODE);
    record->name_unit_bytes =
        read_python_text(record->name, sizeof(record->name), code + PY311_CODE_NAME);
    record->file_unit_bytes =
        read_python_text(record->file, sizeof(record->file), code + PY311_CODE_FILE);
    ring_submit(record);
}

SEC("uprobe")
int python_resume(struct pt_regs *regs)
{
    SCRIPT_TIMED(send_resume(regs));
    return 0;
}

/* Carries the probe that raises the semaphore of `line`. */
SEC("uprobe")
int python_switch(struct pt_regs *regs)
{
    return 0;
}

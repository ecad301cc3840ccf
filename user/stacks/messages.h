/*
 * What the pipeline's threads tell each other. Messages keep their order, so a binary or a process
 * is announced as gone only after the last stack that mentions it.
 */
#pragma once

#include <stdarg.h>

#include "bpf/stacks/stacks.h"
#include "core/util.h"
#include "process/binaries.h"
#include "stacks/queue.h"
#include "symbols/jit.h"
#include "symbols/maps.h"

enum message_type {
    /* From the draining thread; those that the unwinding thread has no use for go on. */
    MESSAGE_RECORD,
    MESSAGE_LOST,
    MESSAGE_ROUND,
    MESSAGE_WARNING,
    MESSAGE_MAPPING,
    MESSAGE_EXEC,
    MESSAGE_GAP,
    MESSAGE_SECOND,
    MESSAGE_LAST_SECOND,

    /* From the unwinding thread. */
    MESSAGE_STACK,
    MESSAGE_PROCESS,
    MESSAGE_PROCESS_GONE,
    MESSAGE_BINARY_GONE,
    MESSAGE_ADDON,
};

/* Unix time is a stamp plus `origin_ns`. */
struct record_message {
    struct queue_entry header;
    int64_t origin_ns;
    uint64_t record_bytes;
    struct record record;
};

/* Of a loss, a round and a second. */
struct time_message {
    struct queue_entry header;
    int64_t origin_ns;
    uint64_t mono_ns, lost_count;
    unsigned cpu;
};

struct warning_message {
    struct queue_entry header;
    char text[];
};

/* An exec has only the PID. */
struct mapping_message {
    struct queue_entry header;
    pid_t pid, tid;
    struct mapping mapping;
    char path[];
};

enum raw_kind {
    RAW_KERNEL,
    RAW_BINARY,
    RAW_GENERATED,
    RAW_TEXT,
};

struct raw_frame {
    enum raw_kind kind;
    uint32_t text_bytes;
    struct binary *binary;
    uint64_t address; /* of a text, its offset after the last frame */
};

struct raw_text {
    uint32_t kind, line; /* an enum frame_kind */
    char texts[];        /* the runtime, the function and the file, each with its NUL */
};

#define THREAD_NAME_BYTES 64

struct stack_message {
    struct queue_entry header;
    uint64_t id, values[STACK_VALUES];
    uint64_t serial, mono_ns;
    int64_t origin_ns;
    uint32_t tid, cpu, purpose, frame_count;
    const char *truncation; /* a string constant, or NULL */
    bool has_generated_code, has_readable_runtime;
    char thread_name[THREAD_NAME_BYTES];
    struct raw_frame frames[]; /* innermost first, and then their texts */
};

/* Comes before a process's first stack, and again when any of it changes. */
struct process_message {
    struct queue_entry header;
    uint64_t serial;
    struct jit_process identity;
    char comm[PROCESS_COMM_BYTES];
    char texts[]; /* the command line and the cgroup, each with its NUL */
};

struct gone_message {
    struct queue_entry header;
    uint64_t serial;
    struct binary *binary;
};

struct addon_message {
    struct queue_entry header;
    const struct stack_addon *addon;
    uint64_t serial, data_bytes;
    int64_t origin_ns;
    char data[];
};

/* These are false when memory is short. */
bool message_copy(struct queue *queue, const struct queue_entry *message);
bool message_time(struct queue *queue, enum message_type type, struct time_message time);
bool message_warn(struct queue *queue, const char *format, ...) PRINTF_LIKE(2, 3);
bool message_warn_list(struct queue *queue, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

/* What a thread dropped for lack of memory. */
struct memory_losses {
    uint64_t count, reported_count;
};

/* Passes on those that it has not passed on yet. */
void message_report_losses(struct queue *queue, struct memory_losses *losses, uint64_t mono_ns,
                           int64_t origin_ns);

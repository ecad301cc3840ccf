/*
 * What the capture thread tells the naming thread. Messages keep their order, so a binary or a
 * process is announced as gone only after the last sample that mentions it.
 */
#pragma once

#include "bpf/stacksample/stacksample.h"
#include "symbols/jit.h"
#include "symbols/object.h"

#define MAX_USER_FRAMES 2048
#define UNKNOWN_ADDRESS UINT64_MAX

/* The capture thread makes it and unwinds with it; the naming thread frees it. */
struct binary {
    struct object *object; /* NULL if the file could not be read */
    char path[];
};

struct raw_frame {
    struct binary *binary; /* NULL in generated code and in the kernel */
    uint64_t address;
};

enum message_type {
    MESSAGE_SAMPLE,
    MESSAGE_PROCESS,
    MESSAGE_PROCESS_GONE,
    MESSAGE_BINARY_GONE,
    MESSAGE_LOST,
    MESSAGE_WARNING,
};

struct message {
    uint32_t type, size_bytes;
};

struct sample_message {
    struct message header;
    uint64_t serial, mono_ns;
    int64_t unix_ns;
    uint64_t wait_ns[WAIT_PARTS];
    uint32_t tid, cpu;
    char thread_name[SAMPLE_COMM_BYTES];
    uint16_t kernel_count, user_count;
    bool is_truncated, has_generated_code;
    struct raw_frame frames[]; /* innermost first, so the kernel's come first */
};

/* Comes before a process's first sample, and again when any of it changes. */
struct process_message {
    struct message header;
    uint64_t serial;
    struct jit_process identity;
    char comm[SAMPLE_COMM_BYTES];
    char texts[]; /* the command line and the cgroup, each with its NUL */
};

struct gone_message {
    struct message header;
    uint64_t serial;
    struct binary *binary;
};

struct lost_message {
    struct message header;
    uint64_t count;
    int64_t unix_ns;
};

struct warning_message {
    struct message header;
    char text[];
};

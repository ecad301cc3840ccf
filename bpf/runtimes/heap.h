/* What BPF and user space share to walk the frames that an interpreter keeps on its heap. */
#pragma once

#include "bpf/core/core.h"
#include "bpf/core/records.h"

#define HEAP_MAX_FRAMES 1024
#define HEAP_MAX_STEPS 4096 /* the search for the thread counts too */
#define HEAP_RECORD_FRAMES 32
#define HEAP_LAYOUT_WORDS 52
#define HEAP_ROOTS 3
#define HEAP_MAX_PROGRAMS 1024
#define HEAP_SEEN_SLOTS 65536
#define HEAP_HINT_SLOTS 2048
#define HEAP_NAME_BYTES 256
#define HEAP_FILE_BYTES 512
#define HEAP_TABLE_BYTES 1024
#define HEAP_BLOCK_BYTES 256

/*
 * A process and its forks, by their start_stack. Or, with that 0, every process that runs some
 * executable, by the ends of its code and its data, both counted from the start of its code.
 */
struct heap_key {
    __u64 start_stack;
    __u32 code_end, data_end;
};

/* How to walk one interpreter. */
struct heap_program {
    /* Variables of the interpreter, or 0. Under an executable's key, counted from its code. */
    __u64 roots[HEAP_ROOTS];
    __u32 binary; /* user space's hash of the file's layout */
    __u16 walker;
    __u16 wants_lines;
    __u32 layout[HEAP_LAYOUT_WORDS]; /* the walker's own struct */
};

enum heap_phase {
    HEAP_SEARCHING,
    HEAP_WALKING,
    /* The rest end the walk. */
    HEAP_WHOLE,
    HEAP_NO_THREAD,
    HEAP_UNREADABLE,
    HEAP_CYCLIC,
    HEAP_TOO_DEEP,
    HEAP_RING_FULL,
};

struct heap_frame {
    __u64 code; /* its identity; 0 if the frame is only a mark */
    /*
     * 0, or of an entry, an address in the native frame that runs it. Of another frame, a native
     * function: the frame is a guess at its name, and is shown above it if it is on the stack.
     */
    __u64 address;
    __u32 position; /* a line, or what the runtime finds one from; 0 if not known */
    __u32 is_entry; /* native code entered the interpreter's loop to run it */
};

enum heap_text_role {
    HEAP_SCOPE,
    HEAP_NAME,
    HEAP_FILE,
    HEAP_TABLE, /* of lines */
    HEAP_TEXTS,
};

struct heap_text {
    __u64 address;
    __u32 size_bytes;
    __u32 unit_bytes; /* of each code point; 0 for UTF-8 */
};

/* A function, as it lies in the target. */
struct heap_code {
    __u64 address;
    __u32 kind; /* the walker's own */
    __u32 first_line;
    struct heap_text texts[HEAP_TEXTS];
};

struct heap_span {
    __u64 low, high;
};

struct heap_walk {
    struct heap_program program;
    __u64 start_stack, thread_pointer;
    __u64 kept_register; /* the one in which PHP keeps its instruction */
    __u64 memory, hints; /* in user space, a struct process_memory and a struct table */

    __u32 phase, frame_count;
    __u32 search_steps, links;
    __u64 earlier_link; /* to find a cycle by */
    /* These five are the walker's own, and start as 0. */
    __u32 flag;
    __u64 cursor, bound, context, guess;
    __u64 loop_address; /* some instruction of the interpreter's loop, or 0 */

    struct heap_span own_stack; /* the interpreter's, in case it lies within the native one */

    /* What a step found. */
    struct heap_frame frame;
    struct heap_code code;
    __u64 has_failed;

    __u64 word, tail[4];
    union {
        char scratch[HEAP_FILE_BYTES];
        __u64 block[HEAP_BLOCK_BYTES / 8];
    };
};

/* In these three, `detail` is the walker. Frames are innermost first. */

struct heap_stack_record {
    struct record header;
    __u64 token;
    struct heap_key executable;
    struct heap_walk walk;
    struct heap_frame frames[HEAP_RECORD_FRAMES]; /* those after the last heap_frames_record's */
};

struct heap_frames_record {
    struct record header;
    __u64 token, first;
    struct heap_frame frames[HEAP_RECORD_FRAMES];
};

/* Sent when an identity is first met, since the process may be gone before user space can look. */
struct heap_code_record {
    struct record header;
    __u64 identity;
    __u64 has_failed; /* a page was absent, so the texts must be read from the process */
    struct heap_code code;
    /* The end of a file's name, and the start of the others. */
    char scope[HEAP_NAME_BYTES], name[HEAP_NAME_BYTES], file[HEAP_FILE_BYTES];
    char table[HEAP_TABLE_BYTES];
};

/* Both are indexed by a hash, and a collision only costs time. */
struct heap_notes {
    __u32 seen[HEAP_SEEN_SLOTS];  /* the high half of each identity that was sent */
    __u64 hints[HEAP_HINT_SLOTS]; /* where a thread's state was found last */
};

/* What the files of this folder share: one JVM, and what has been learnt of its code. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/memo.h"
#include "runtimes/runtime.h"
#include "symbols/infer.h"

enum hotspot_table {
    HOTSPOT_SITES,   /* a pc, and whether it was interrupted -> struct hotspot_site */
    HOTSPOT_METHODS, /* a Method * -> struct hotspot_method */
    HOTSPOT_THREADS, /* a TID -> struct hotspot_thread */
    HOTSPOT_TABLE_COUNT,
};

struct hotspot {
    const struct runtime_host *host;
    const struct runtime_target *target;
    struct hotspot_layout *layout; /* NULL until it has been read */
    bool is_unreadable;
    unsigned failures;
    struct memo memo;

    /* For the walk in hand. */
    uint64_t thread, thread_sp;
    bool left_safepoint;

    struct hotspot_name_fields {
        uint64_t thread_name, string_value, string_coder, header_bytes;
    } name_fields;
};

/* Texts are numbers in the memo. */
struct hotspot_scope {
    uint32_t name, file, line;
};

struct hotspot_method {
    uint64_t constant, bytecodes, checked_ns;
    uint32_t bytecode_bytes, name, file;
};

/* A reader of the JVM's variable-length numbers. */
struct hotspot_stream {
    struct peek *peek;
    uint64_t address;
    unsigned version;
};

uint32_t hotspot_stream_next(struct hotspot_stream *stream);
/* Appends the symbol at an index of a constant pool. */
void hotspot_pool_symbol(const struct hotspot_layout *layout, struct peek *peek, uint64_t pool,
                         uint64_t index, struct out *text);
bool hotspot_method_find(struct hotspot *vm, uint64_t address, struct hotspot_method *method);
#define HOTSPOT_NO_INDEX INT32_MIN
/* Any other negative index stands for the method's entry. */
struct hotspot_scope hotspot_method_scope(struct hotspot *vm, const struct hotspot_method *method,
                                          int32_t bytecode_index);

enum hotspot_site_kind {
    HOTSPOT_COMPILED,
    HOTSPOT_DEOPTIMISED, /* a return address that the JVM replaced; the frame has the true one */
    HOTSPOT_STUB,
    HOTSPOT_DISPATCH, /* a stub on the way from a call to its method, which makes no frame */
    HOTSPOT_SAFEPOINT,
    HOTSPOT_BARRIER, /* the return address that stands for a virtual thread's frames on the heap */
};

/* What is known of one address in the code cache, outside the interpreter. */
struct hotspot_site {
    struct hotspot_range blob;
    uint64_t checked_ns;
    uint64_t callee; /* of the call that ends here, if it is a direct one */
    uint32_t compile_id;
    uint32_t frame_bytes; /* from sp to the caller's sp; 0 if it is not known */
    int32_t original_pc_offset;
    uint32_t scopes; /* innermost first */
    uint8_t kind;
    bool follows_call, has_saved_fp;
};

/* Where a compiled method's instructions lie. */
struct hotspot_body {
    uint64_t entry, frame_complete, stubs;
};

bool hotspot_is_in_code_cache(const struct hotspot_layout *layout, uint64_t pc);
bool hotspot_site_find(struct hotspot *vm, uint64_t pc, bool was_interrupted,
                       struct hotspot_site *site);

/* The number in the memo of the scopes at `pc`, which is 0 outside the method's body. */
uint32_t hotspot_read_scopes(struct hotspot *vm, struct peek *peek, struct hotspot_range blob,
                             uint64_t pc);

/* x86-64's instructions, as the JVM emits them. */

/* The first jump or return in some code. */
bool hotspot_find_branch(const struct process_memory *memory, struct hotspot_range range,
                         struct branch *branch);
/* Fills in `follows_call` and `callee`. */
void hotspot_read_call(struct peek *peek, uint64_t pc, struct hotspot_site *site);
/* Corrects `frame_bytes` and `has_saved_fp` if `pc` is in a prologue or an epilogue. */
void hotspot_read_frame_state(struct peek *peek, uint64_t pc, const struct hotspot_body *body,
                              struct hotspot_site *site);

enum hotspot_phase {
    HOTSPOT_RUNNING,
    HOTSPOT_ENTERING,  /* it has no frame yet */
    HOTSPOT_PUSHED_FP, /* and has not set the new one */
    HOTSPOT_BUILDING,  /* the frame pointer is set, and the slots below it may not be */
    HOTSPOT_LEFT,      /* the frame is gone, and the return address is on top */
    HOTSPOT_POPPED,    /* the return address is in a register */
    HOTSPOT_RESTORED_SP,
};

struct hotspot_interruption {
    enum hotspot_phase phase;
    uint8_t pc_register, sp_register; /* which hold the caller's, once it has left */
};

struct hotspot_interruption hotspot_read_interruption(const struct hotspot *vm, uint64_t pc);

/* The walk is at an address in the code cache. False if it cannot go on. */
bool hotspot_step(struct hotspot *vm, struct unwind_walk *walk, struct runtime_stack *stack);

struct hotspot_thread {
    uint64_t checked_ns;
    uint32_t name;
};

/* The sampled thread's full name, or NULL. */
const char *hotspot_thread_name(struct hotspot *vm, pid_t tid);

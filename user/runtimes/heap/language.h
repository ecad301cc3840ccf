/*
 * A runtime whose frames lie on the heap is a walker in bpf/runtimes/NAME/walk.h, and a struct
 * heap_language that HEAP_RUNTIME() makes into a struct runtime.
 */
#pragma once

#include "bpf/runtimes/walkers.h"
#include "runtimes/heap/loops.h"
#include "runtimes/runtime.h"

/* What is known of one binary. Its addresses are the file's own. */
struct heap_build {
    struct heap_program program;
    struct heap_loops loops;
    struct object_extent fiber_start; /* empty, or code without unwind rules that has no caller */
    bool needs_roots;                 /* the walker cannot find a thread's state by itself */
};

/* A function, in UTF-8. The texts are empty if it has none. */
struct heap_function {
    uint32_t kind;
    const char *scope, *name, *file;
};

struct heap_lines {
    uint32_t first_line;
    const uint8_t *table;
    size_t size_bytes;
};

/* What goes on with a loop's frames, when that loop calls it through at most one function. */
enum heap_nesting {
    HEAP_NEVER_NESTS,
    HEAP_NESTS_LOOPS,
    HEAP_NESTS_COMPILED,
};

struct heap_language {
    const char *name, *title; /* "python", "Python" */
    enum heap_walker walker;
    const char *what_works;
    /* Reasons for a truncation. HEAP_REASONS() gives them. */
    const char *unreadable, *unknown_yet;
    enum heap_nesting nesting;

    /* Fills in the layout, the roots and any loop that it knows. Or says why not. */
    bool (*inspect)(struct object *object, struct heap_build *build, struct out *why_not);
    /* Appends the function's name, or nothing if its frames are to be left out. */
    void (*put_name)(const struct heap_function *function, struct out *name);
    /* The line at a frame's position, or 0. NULL if positions are lines. */
    uint32_t (*find_line)(const struct heap_program *program, const struct heap_lines *lines,
                          uint32_t position);
    /*
     * If the walk is in the script's compiled code, which stands for the loop, moves it to the
     * caller and returns true. NULL if nothing is compiled.
     */
    bool (*leave_compiled)(struct object *object, const struct heap_loops *loops,
                           struct unwind_walk *walk);
};

#define HEAP_REASONS(title)                                                                        \
    .unreadable = "in unreadable " title " frames", .unknown_yet = "before " title " was found"

/* A row of a layouts.inc. The version is 100 times the major one, plus the minor. */
#define HEAP_ROW(layout_type)                                                                      \
    struct {                                                                                       \
        unsigned version, variant;                                                                 \
        struct layout_type layout;                                                                 \
        _Static_assert(sizeof(struct layout_type) <= HEAP_LAYOUT_WORDS * sizeof(__u32), "fits");   \
    }

void heap_configure(const struct runtime_host *host);
void *heap_start(const struct runtime_host *host, const struct heap_language *language);
void heap_stop(void *shared);
void *heap_attach(void *shared, const struct runtime_host *host,
                  const struct runtime_target *target);
void heap_detach(void *state);
bool heap_step(void *state, const struct runtime_sample *sample, struct unwind_walk *walk,
               struct runtime_stack *stack);
void heap_take_record(void *shared, const struct record *record, size_t size_bytes);
void heap_splice(void *state, const struct runtime_sample *sample, struct runtime_stack *stack);

/* Defines NAME_runtime. Further fields of it follow the language. */
#define HEAP_RUNTIME(NAME, language, ...)                                                          \
    static void *start_##NAME(const struct runtime_host *host)                                     \
    {                                                                                              \
        return heap_start(host, &(language));                                                      \
    }                                                                                              \
    const struct runtime NAME##_runtime = {.name = #NAME,                                          \
                                           .configure = heap_configure,                            \
                                           .start = start_##NAME,                                  \
                                           .stop = heap_stop,                                      \
                                           .attach = heap_attach,                                  \
                                           .detach = heap_detach,                                  \
                                           .step = heap_step,                                      \
                                           .take_record = heap_take_record,                        \
                                           .splice = heap_splice,                                  \
                                           __VA_ARGS__}

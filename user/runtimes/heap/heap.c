/* The operations of runtime.h, for every runtime whose frames lie on the heap. */
#include <stdlib.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/table.h"
#include "runtimes/heap/programs.h"
#include "runtimes/heap/reading.h"
#include "runtimes/heap/weave.h"

/* A walk waits for its sample, which may have been lost. */
#define MAX_WAITING_WALKS 256
#define WALK_WAITS_NS NS_PER_SEC
#define RETRY_NS (100 * NS_PER_MS)

struct used_build {
    struct heap_build build;
    size_t users;
};

struct sent_walk {
    struct walked_frames walked;
    uint64_t mono_ns, root;
    uint32_t binary;
    struct heap_key executable;
};

struct heap_shared {
    const struct heap_language *language;
    const struct runtime_host *host;
    struct heap_maps maps;
    bool is_loaded;
    struct table *builds; /* from an object to its struct used_build * */
    struct table *walks;  /* from a token to its struct sent_walk */
    struct table *hints;  /* for the walks of sleepers */
    struct heap_codes *codes;
    struct weaver *weaver;
    struct woven_frame frames[HEAP_MAX_FRAMES];
};

struct heap_process {
    struct heap_shared *shared;
    const struct runtime_target *target;
    struct used_build *used;
    struct heap_program program; /* with the addresses that it has in this process */
    uint64_t told_ns;            /* when BPF was last given it */
    bool knows_executable;
};

void *heap_start(const struct runtime_host *host, const struct heap_language *language)
{
    struct heap_shared *shared = calloc(1, sizeof(*shared));

    if (!shared)
        return NULL;
    shared->language = language;
    shared->host = host;
    shared->is_loaded = heap_maps_find(&shared->maps, host->bpf);
    shared->builds = table_new(sizeof(struct object *), sizeof(struct used_build *));
    shared->walks = table_new(sizeof(uint32_t), sizeof(struct sent_walk));
    shared->hints = table_new(sizeof(uint64_t), sizeof(uint64_t));
    shared->codes = heap_codes_new(language);
    shared->weaver = weaver_new();
    if (shared->builds && shared->walks && shared->hints && shared->codes && shared->weaver)
        return shared;
    heap_stop(shared);
    return NULL;
}

static void drop_walks_before(struct heap_shared *shared, uint64_t mono_ns)
{
    for (struct table_cursor at = {0}; table_next(shared->walks, &at);) {
        struct sent_walk *walk = at.value;

        if (walk->mono_ns < mono_ns) {
            free(walk->walked.frames);
            table_remove(shared->walks, at.key);
        }
    }
}

void heap_stop(void *context)
{
    struct heap_shared *shared = context;

    if (shared->walks)
        drop_walks_before(shared, UINT64_MAX);
    table_free(shared->walks);
    table_free(shared->builds);
    table_free(shared->hints);
    heap_codes_free(shared->codes);
    weaver_free(shared->weaver);
    free(shared);
}

static void warn_unreadable(const struct heap_shared *shared, const struct object *object,
                            const char *why, const char *what_works)
{
    struct out text = OUT_MEMORY;

    out_printf(&text, "cannot read the %s frames of %s: %s; %s would work", shared->language->title,
               object_path(object), why, what_works);
    shared->host->warn(shared->host->context, out_string(&text));
    out_free(&text);
}

static bool inspect(const struct heap_shared *shared, struct object *object,
                    struct heap_build *build)
{
    const struct heap_language *language = shared->language;
    struct out why_not = OUT_MEMORY;
    Elf64_Phdr header;
    bool is_readable = false;

    if (!shared->is_loaded) {
        warn_unreadable(shared, object, "no target seemed able to start an interpreter",
                        "giving its PID to -p");
        return false;
    }
    if (!object_segment(object, 0, &header))
        out_str(&why_not, "it is a 32-bit program");
    else
        is_readable = language->inspect(object, build, &why_not);
    if (!is_readable)
        warn_unreadable(shared, object, out_string(&why_not), language->what_works);
    out_free(&why_not);
    build->program.walker = language->walker;
    build->program.wants_lines = shared->host->wants_lines;
    build->program.binary = (uint32_t)hash_bytes(&build->program, sizeof(build->program));
    return is_readable;
}

static struct used_build *use_build(struct heap_shared *shared, struct object *object)
{
    struct used_build **slot = table_insert(shared->builds, &object);

    if (!slot)
        return NULL;
    if (!*slot) {
        *slot = calloc(1, sizeof(**slot));
        if (!*slot || !inspect(shared, object, &(*slot)->build)) {
            free(*slot);
            table_remove(shared->builds, &object);
            return NULL;
        }
    }
    (*slot)->users++;
    return *slot;
}

static void tell_bpf(struct heap_process *process)
{
    const struct heap_maps *maps = &process->shared->maps;

    heap_maps_add_process(maps, process->target->start_stack, &process->program);
    heap_maps_add_executable(maps, process->target->object, &process->used->build);
    process->told_ns = clock_kernel_ns();
}

void *heap_attach(void *context, const struct runtime_host *host,
                  const struct runtime_target *target)
{
    struct heap_shared *shared = context;
    struct heap_process *process = calloc(1, sizeof(*process));

    (void)host;
    if (process)
        process->used = use_build(shared, target->object);
    if (!process || !process->used) {
        free(process);
        return NULL;
    }
    process->shared = shared;
    process->target = target;
    process->program = process->used->build.program;
    for (size_t i = 0; i < HEAP_ROOTS; i++)
        process->program.roots[i] += process->program.roots[i] ? target->bias : 0;
    process->knows_executable = heap_is_executable(target->object);
    tell_bpf(process);
    return process;
}

/* BPF's entry stays, for the process's forks, until newer ones push it out. */
void heap_detach(void *state)
{
    struct heap_process *process = state;

    if (!--process->used->users) {
        table_remove(process->shared->builds, &process->target->object);
        free(process->used);
    }
    free(process);
}

bool heap_step(void *state, const struct runtime_sample *sample, struct unwind_walk *walk,
               struct runtime_stack *stack)
{
    const struct heap_process *process = state;
    const struct heap_language *language = process->shared->language;
    const struct heap_build *build = &process->used->build;
    struct runtime_frame found = {.pc = walk->pc, .code = walk->code};

    (void)sample;
    if (walk->code.object == process->target->object && !walk->was_interrupted &&
        walk->code.address >= build->fiber_start.start &&
        walk->code.address < build->fiber_start.end)
        unwind_finish(walk, UNWIND_WHOLE);
    else if (walk->code.is_generated && language->leave_compiled &&
             language->leave_compiled(process->target->object, &build->loops, walk))
        found.runtime = language->name;
    else
        return false;

    struct runtime_frame *frame = runtime_stack_add(stack);
    if (frame)
        *frame = found;
    return true;
}

static void make_room_for_codes(struct heap_shared *shared)
{
    if (heap_codes_make_room(shared->codes))
        heap_maps_forget_codes(&shared->maps);
}

static void append_frames(struct walked_frames *walked, const struct heap_frame *frames,
                          size_t first, size_t count)
{
    if (count && first + count <= HEAP_MAX_FRAMES &&
        !ARRAY_RESERVE(walked->frames, walked->capacity, first + count))
        memcpy(walked->frames + first, frames, count * sizeof(*frames));
    else if (count)
        walked->phase = HEAP_UNREADABLE;
}

/* This record is reserved first, and holds the last frames. The others follow it in order. */
static void take_walk(struct heap_shared *shared, const struct heap_stack_record *record)
{
    const struct heap_walk *walk = &record->walk;
    uint32_t token = (uint32_t)record->token;
    size_t last_count = walk->frame_count % HEAP_RECORD_FRAMES;

    if (table_count(shared->walks) >= MAX_WAITING_WALKS)
        drop_walks_before(shared, record->header.mono_ns - WALK_WAITS_NS);
    if (table_count(shared->walks) >= MAX_WAITING_WALKS * 16)
        drop_walks_before(shared, UINT64_MAX);

    struct sent_walk *sent = table_insert(shared->walks, &token);
    if (!sent)
        return;
    free(sent->walked.frames);
    *sent = (struct sent_walk){.walked = {.phase = walk->phase, .loop_address = walk->loop_address},
                               .mono_ns = record->header.mono_ns,
                               .root = walk->program.roots[0],
                               .binary = walk->program.binary,
                               .executable = record->executable};
    append_frames(&sent->walked, record->frames, walk->frame_count - last_count, last_count);
    sent->walked.count = sent->walked.frames || !last_count ? walk->frame_count : 0;
}

static void take_frames(struct heap_shared *shared, const struct heap_frames_record *record)
{
    uint32_t token = (uint32_t)record->token;
    struct sent_walk *sent = table_find(shared->walks, &token);

    if (sent)
        append_frames(&sent->walked, record->frames, record->first, HEAP_RECORD_FRAMES);
}

void heap_take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct heap_shared *shared = context;

    (void)size_bytes;
    if (record->detail != shared->language->walker)
        return;
    if (record->type == RECORD_HEAP_STACK) {
        take_walk(shared, (const void *)record);
    } else if (record->type == RECORD_HEAP_FRAMES) {
        take_frames(shared, (const void *)record);
    } else if (record->type == RECORD_HEAP_CODE) {
        make_room_for_codes(shared);
        heap_codes_add(shared->codes, (const void *)record);
    }
}

/* False if BPF sent none, or took the process for another. The caller frees the frames. */
static bool claim_walk(struct heap_process *process, const struct runtime_sample *sample,
                       struct walked_frames *walked)
{
    struct heap_shared *shared = process->shared;
    const struct sent_walk *found = table_find(shared->walks, &sample->token);

    if (!found)
        return false;

    struct sent_walk sent = *found;
    table_remove(shared->walks, &sample->token);
    *walked = sent.walked;
    if (sent.binary != process->program.binary ||
        (sent.root && sent.root != process->program.roots[0]))
        return false;
    if (!process->knows_executable)
        heap_maps_add_launcher(&shared->maps, &sent.executable, &process->used->build);
    process->knows_executable = true;
    return true;
}

static bool name_frame(struct heap_process *process, const struct heap_frame *from,
                       struct woven_frame *frame)
{
    const struct heap_language *language = process->shared->language;
    struct heap_codes *codes = process->shared->codes;
    struct known_code *code = heap_codes_find(codes, from->code);

    if (code && code->lacks_names)
        code = heap_read_names(&process->program, process->target, codes, from->code);
    if (!code)
        return false;
    frame->function = code->function;
    frame->file = code->file;
    frame->line = from->position;
    if (from->position && language->find_line) {
        if (code->lacks_lines)
            heap_codes_read_lines(codes, code, &process->target->memory);
        frame->line = language->find_line(&process->program, &code->lines, from->position);
    }
    return true;
}

static const char *truncation_of(const struct heap_language *language, enum heap_phase phase)
{
    if (phase == HEAP_WHOLE)
        return NULL;
    if (phase == HEAP_RING_FULL)
        return "for lack of buffer space";
    return phase == HEAP_TOO_DEEP || phase == HEAP_WALKING ? "too deep" : language->unreadable;
}

static void name_frames(struct heap_process *process, const struct walked_frames *walked,
                        struct runtime_stack *stack, struct weave_input *input)
{
    input->truncation = truncation_of(input->language, walked->phase);
    /* It would look like recursion. */
    if (walked->phase == HEAP_CYCLIC)
        return;
    for (size_t i = 0; i < min_u64(walked->count, walked->capacity); i++) {
        const struct heap_frame *from = &walked->frames[i];
        struct woven_frame frame = {.is_entry = from->is_entry, .stack_address = from->address};

        if (!from->is_entry && from->address) {
            struct runtime_frame *caller = weave_find_caller(input, stack, from->address);

            if (caller && name_frame(process, from, &frame) && frame.function)
                *caller = weave_script_frame(input, &frame);
            continue;
        }
        if (from->code && !name_frame(process, from, &frame)) {
            input->truncation = input->language->unreadable;
            return;
        }
        process->shared->frames[input->count++] = frame;
    }
}

void heap_splice(void *state, const struct runtime_sample *sample, struct runtime_stack *stack)
{
    struct heap_process *process = state;
    struct heap_shared *shared = process->shared;
    const struct runtime_target *target = process->target;
    struct heap_loops *loops = &process->used->build.loops;
    struct weave_input input = {shared->language, target->object, loops, .frames = shared->frames};
    struct walked_frames walked = {.phase = HEAP_WHOLE};
    bool may_run_script = weave_may_have_loop(&input, stack);

    if (sample->is_asleep) {
        make_room_for_codes(shared);
        if (may_run_script || stack->truncation)
            heap_read_walk(&process->program, target, sample, shared->codes, shared->hints,
                           &walked);
    } else if (!claim_walk(process, sample, &walked)) {
        free(walked.frames);
        if (may_run_script && !stack->truncation)
            stack->truncation = sample->mono_ns < process->told_ns ? shared->language->unknown_yet
                                                                   : shared->language->unreadable;
        if (may_run_script && sample->mono_ns > process->told_ns + RETRY_NS)
            tell_bpf(process);
        return;
    }
    if (walked.loop_address)
        heap_loops_add(loops, target->object, walked.loop_address - target->bias);
    name_frames(process, &walked, stack, &input);
    free(walked.frames);
    weave(shared->weaver, &input, stack);
}

#include "runtimes/heap/reading.h"

#include "core/array.h"

#define SMALLEST_PAGE_BYTES 4096
#define MAX_HINTS 24000

long heap_copy(const struct heap_walk *walk, void *to, __u32 size_bytes, __u64 from)
{
    int error = size_bytes ? process_memory_read((void *)walk->memory, from, to, size_bytes) : 0;

    if (error)
        memset(to, 0, size_bytes);
    return error;
}

long heap_copy_string(const struct heap_walk *walk, char *to, __u32 size_bytes, __u64 from)
{
    for (size_t done = 0, piece; done < size_bytes; done += piece) {
        piece =
            min_u64(size_bytes - done, SMALLEST_PAGE_BYTES - (from + done) % SMALLEST_PAGE_BYTES);

        long error = heap_copy(walk, to + done, (__u32)piece, from + done);
        const char *end = memchr(to + done, '\0', piece);
        if (error || end)
            return error ? error : end - to + 1;
    }
    return size_bytes;
}

__u64 *heap_hint(const struct heap_walk *walk, __u64 key)
{
    struct table *hints = (void *)walk->hints;

    if (table_count(hints) >= MAX_HINTS)
        table_clear(hints);
    return table_insert(hints, &key);
}

static struct heap_walk begin_walk(const struct heap_program *program,
                                   const struct runtime_target *target)
{
    return (struct heap_walk){.program = *program,
                              .start_stack = target->start_stack,
                              .memory = (uintptr_t)&target->memory};
}

static void learn_code(struct heap_walk *walk, struct heap_codes *codes)
{
    struct heap_code_record record;

    heap_describe(walk);
    heap_identify(walk);
    if (heap_codes_find(codes, walk->frame.code))
        return;
    heap_fill_code_record(walk, &record);
    heap_codes_add(codes, &record);
}

void heap_read_walk(const struct heap_program *program, const struct runtime_target *target,
                    const struct runtime_sample *sample, struct heap_codes *codes,
                    struct table *hints, struct walked_frames *walked)
{
    struct heap_walk walk = begin_walk(program, target);

    walk.hints = (uintptr_t)hints;
    walk.thread_pointer = sample->thread_pointer;
    for (int step = 0; step < HEAP_MAX_STEPS && walk.phase <= HEAP_WALKING; step++) {
        if (!heap_advance(&walk))
            continue;
        if (walk.code.address)
            learn_code(&walk, codes);
        if (ARRAY_RESERVE(walked->frames, walked->capacity, walk.frame_count + 1))
            walk.phase = HEAP_UNREADABLE;
        else
            walked->frames[walk.frame_count++] = walk.frame;
    }
    walked->phase = walk.phase;
    walked->count = walk.frame_count;
    walked->loop_address = walk.loop_address;
}

struct known_code *heap_read_names(const struct heap_program *program,
                                   const struct runtime_target *target, struct heap_codes *codes,
                                   uint64_t identity)
{
    const struct heap_code *then = &heap_codes_find(codes, identity)->source;
    struct heap_walk walk = begin_walk(program, target);
    struct heap_code_record record;

    walk.code = (struct heap_code){.address = then->address, .kind = then->kind};
    walk.frame.code = identity;
    heap_describe(&walk);
    heap_fill_code_record(&walk, &record);
    /* The function may have been freed since, and another made in its place. */
    for (size_t i = 0; i < HEAP_TEXTS; i++)
        record.has_failed |=
            then->texts[i].size_bytes && then->texts[i].address != walk.code.texts[i].address;
    return record.has_failed ? NULL : heap_codes_add(codes, &record);
}

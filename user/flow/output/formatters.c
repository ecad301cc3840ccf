#include "flow/output/formatters.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "core/thread.h"

/* With this much to write in one round, the rest of the round goes to the threads. */
#define HEAVY_BYTES (64 * KIB)
#define BATCH_BYTES (256 * KIB)

/* In a batch: a syscall's event and its texts, or with no name, lines that are formatted already.
 */
struct packed_event {
    uint64_t mono_ns, duration_ns, goroutine;
    int64_t value, origin_ns;
    const char *name;
    char comm[THREAD_NAME_BYTES];
    uint32_t cpu, pid, tid, depth, flags;
    int fd;
    uint32_t args_bytes, path_bytes, other_path_bytes, text_bytes;
    uint8_t type;
    bool has_text, was_shown_incomplete;
};

struct formatter {
    struct formatters *all;
    pthread_t thread;
    sem_t has_batch, has_turn, is_idle;
    struct out batch, lines;
    struct wallclock *clock;
    int64_t origin_ns;
    struct writer *writer;
    struct call call; /* its texts point into the batch */
};

struct formatters {
    struct writer *writer;
    struct writer *(*make)(const struct writer_options *);
    struct out *out;
    struct out batch, lines; /* the second is the writer's output while batches are made */
    bool is_ending;
    int error; /* of whichever thread has the turn */
    size_t wanted_count, count, next;
    struct formatter threads[];
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static const char *unpack_text(struct out *text, const char *at, size_t size_bytes)
{
    text->data = (char *)at;
    text->size_bytes = size_bytes;
    return at + size_bytes;
}

static void format_event(struct formatter *self, const struct packed_event *packed)
{
    struct call *call = &self->call;
    const char *at = unpack_text(&call->text.args, (const char *)(packed + 1), packed->args_bytes);

    at = unpack_text(&call->text.path, at, packed->path_bytes);
    at = unpack_text(&call->text.other_path, at, packed->other_path_bytes);
    call->name = packed->name;
    call->text.fd = packed->fd;
    call->point.goroutine = packed->goroutine;
    call->was_shown_incomplete = packed->was_shown_incomplete;
    call->json.size_bytes = 0;
    if (packed->origin_ns != self->origin_ns)
        wallclock_add_origin(self->clock, 0, self->origin_ns = packed->origin_ns);

    struct event event = {packed->type,
                          packed->flags,
                          packed->cpu,
                          packed->pid,
                          packed->tid,
                          packed->depth,
                          packed->mono_ns,
                          packed->duration_ns,
                          packed->value,
                          call,
                          .text = packed->has_text ? at : NULL,
                          .text_bytes = packed->text_bytes};
    memcpy(event.comm, packed->comm, sizeof(event.comm));
    self->writer->format(self->writer, &event);
}

static size_t footprint_bytes(const struct packed_event *packed)
{
    size_t size_bytes = sizeof(*packed) + packed->args_bytes + packed->path_bytes +
                        packed->other_path_bytes + packed->text_bytes;

    return size_bytes + -size_bytes % _Alignof(struct packed_event);
}

static void write_in_turn(struct formatter *self)
{
    struct formatters *all = self->all;
    struct out file = self->lines;

    await(&self->has_turn);
    file.fd = all->out->fd;
    if (!all->error)
        all->error = self->call.json.error ? -ENOMEM : out_flush(&file);
    self->lines.size_bytes = 0;
    sem_post(&all->threads[(size_t)(self + 1 - all->threads) % all->count].has_turn);
}

static void *run(void *context)
{
    struct formatter *self = context;

    for (await(&self->has_batch); !self->all->is_ending; await(&self->has_batch)) {
        for (size_t at = 0; at < self->batch.size_bytes;) {
            const struct packed_event *packed = (const void *)(self->batch.data + at);

            if (packed->name)
                format_event(self, packed);
            else
                out_bytes(&self->lines, packed + 1, packed->text_bytes);
            at += footprint_bytes(packed);
        }
        self->batch.size_bytes = 0;
        write_in_turn(self);
        sem_post(&self->is_idle);
    }
    return NULL;
}

static void release(struct formatter *formatter)
{
    writer_free(formatter->writer);
    wallclock_free(formatter->clock);
    out_free(&formatter->batch);
    out_free(&formatter->lines);
    out_free(&formatter->call.json);
}

static bool start(struct formatters *all, struct formatter *formatter)
{
    struct writer_options options = all->writer->options;

    *formatter = (struct formatter){.all = all,
                                    .batch = OUT_MEMORY,
                                    .lines = OUT_MEMORY,
                                    .clock = wallclock_new_fixed(0),
                                    .call = {KIND_SYSCALL, .json = OUT_MEMORY}};
    sem_init(&formatter->has_batch, 0, 0);
    sem_init(&formatter->has_turn, 0, formatter == all->threads);
    sem_init(&formatter->is_idle, 0, 1);
    options.out = &formatter->lines;
    options.wallclock = formatter->clock;
    if (formatter->clock && (formatter->writer = all->make(&options))) {
        formatter->writer->first_ns = all->writer->first_ns;
        if (!thread_start(&formatter->thread, run, formatter))
            return true;
    }
    release(formatter);
    return false;
}

struct formatters *formatters_new(struct writer *writer,
                                  struct writer *(*make)(const struct writer_options *),
                                  size_t thread_count)
{
    struct formatters *all = malloc(sizeof(*all) + thread_count * sizeof(*all->threads));

    if (all)
        *all = (struct formatters){writer,     make,       writer->options.out,
                                   OUT_MEMORY, OUT_MEMORY, .wanted_count = thread_count};
    return all;
}

void formatters_free(struct formatters *all)
{
    if (!all)
        return;
    formatters_settle(all);
    all->is_ending = true;
    for (size_t i = 0; i < all->count; i++) {
        sem_post(&all->threads[i].has_batch);
        pthread_join(all->threads[i].thread, NULL);
        release(&all->threads[i]);
    }
    out_free(&all->batch);
    out_free(&all->lines);
    free(all);
}

static void hand_over(struct formatters *all)
{
    struct formatter *formatter = &all->threads[all->next++ % all->count];

    await(&formatter->is_idle);

    struct out empty = formatter->batch;
    formatter->batch = all->batch;
    all->batch = empty;
    all->batch.error = formatter->batch.error;
    sem_post(&formatter->has_batch);
}

static char *put_text(char *at, const char *text, size_t size_bytes)
{
    if (text)
        memcpy(at, text, size_bytes);
    return at + size_bytes;
}

static void pack_lines(struct formatters *all)
{
    struct packed_event packed = {.text_bytes = (uint32_t)all->lines.size_bytes};
    char *at = out_reserve(&all->batch, footprint_bytes(&packed));

    if (at) {
        memcpy(at, &packed, sizeof(packed));
        put_text(at + sizeof(packed), all->lines.data, all->lines.size_bytes);
        out_commit(&all->batch, at + footprint_bytes(&packed));
    }
    all->lines.size_bytes = 0;
}

static void pack_event(struct formatters *all, const struct event *event)
{
    const struct call *call = event->call;
    const struct call_text *text = &call->text;
    struct packed_event *packed = (void *)out_reserve(
        &all->batch, sizeof(*packed) + text->args.size_bytes + text->path.size_bytes +
                         text->other_path.size_bytes + event->text_bytes + sizeof(uint64_t));

    if (!packed)
        return;
    *packed = (struct packed_event){
        .mono_ns = event->mono_ns,
        .duration_ns = event->duration_ns,
        .goroutine = call->point.goroutine,
        .value = event->value,
        .origin_ns = wallclock_unix_ns(all->writer->options.wallclock, event->mono_ns) -
                     (int64_t)event->mono_ns,
        .name = call->name,
        .cpu = event->cpu,
        .pid = event->pid,
        .tid = event->tid,
        .depth = event->depth,
        .flags = event->flags,
        .fd = text->fd,
        .args_bytes = (uint32_t)text->args.size_bytes,
        .path_bytes = (uint32_t)text->path.size_bytes,
        .other_path_bytes = (uint32_t)text->other_path.size_bytes,
        .text_bytes = (uint32_t)event->text_bytes,
        .type = (uint8_t)event->type,
        .has_text = event->text != NULL,
        .was_shown_incomplete = call->was_shown_incomplete,
    };
    memcpy(packed->comm, event->comm, sizeof(packed->comm));

    char *at = put_text((char *)(packed + 1), text->args.data, text->args.size_bytes);
    at = put_text(at, text->path.data, text->path.size_bytes);
    at = put_text(at, text->other_path.data, text->other_path.size_bytes);
    put_text(at, event->text, event->text_bytes);
    out_commit(&all->batch, (char *)packed + footprint_bytes(packed));
}

/* With threads that cannot be started, the writer goes on alone. */
static void begin_batches(struct formatters *all)
{
    while (all->count < all->wanted_count && start(all, &all->threads[all->count]))
        all->count++;
    all->wanted_count = all->count;
    if (all->count && !out_flush(all->out))
        all->writer->options.out = &all->lines;
}

void formatters_take(void *context, const struct event *event)
{
    struct formatters *all = context;
    struct writer *writer = all->writer;

    if (writer->options.out == all->out) {
        writer->take(writer, event);
        if (all->out->size_bytes >= HEAVY_BYTES)
            begin_batches(all);
        return;
    }

    bool is_plain = event->call && event->call->kind == KIND_SYSCALL &&
                    !event->call->has_explanation &&
                    (event->type == EVENT_ENTER || event->type == EVENT_EXIT);
    if (!is_plain)
        writer->take(writer, event);
    else if (writer->prepare)
        writer->prepare(writer, event);
    if (all->lines.size_bytes)
        pack_lines(all);
    if (is_plain)
        pack_event(all, event);
    if (all->batch.size_bytes >= BATCH_BYTES)
        hand_over(all);
}

void formatters_settle(struct formatters *all)
{
    if (!all || all->writer->options.out == all->out)
        return;
    hand_over(all);
    for (size_t i = 0; i < all->count; i++) {
        await(&all->threads[i].is_idle);
        sem_post(&all->threads[i].is_idle);
    }
    all->writer->options.out = all->out;
    if (!all->out->error)
        all->out->error = all->batch.error || all->lines.error ? -ENOMEM : all->error;
}

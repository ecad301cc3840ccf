#include "stacksample/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/thread.h"
#include "recording/batch.h"
#include "recording/schema.h"

#define COMMIT_INTERVAL_NS (2 * NS_PER_SEC)
/* At high rates a batch would fill before that. */
#define COMMIT_SAMPLES 65536
#define MAX_WARNING_BYTES (64 * KIB)

/* A batch, and what goes with it. */
struct delivery {
    struct batch *batch;
    int64_t now_ns;
    struct out warnings; /* each ends in a NUL */
};

/* Only the writing thread uses this. */
struct writer {
    struct store *store;
    const char *name;
    struct out warnings; /* not yet committed */
    bool is_paused, has_failed_upkeep, has_warned_of_drops;
    uint64_t missed_count;
};

struct recorder {
    struct writer writer;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct delivery handed; /* under the lock; its batch is NULL once it has been written */
    bool is_ending;

    struct delivery filling;
    const struct stacks *stacks;
    struct recorder_time reached;
    uint64_t oldest_sample_ns, newest_sample_ns, span_from_ns, committed_ns; /* monotonic */
    bool has_span;
};

static void add_warning(struct out *warnings, const char *text, size_t size_bytes)
{
    if (warnings->size_bytes + size_bytes <= MAX_WARNING_BYTES)
        out_bytes(warnings, text, size_bytes);
}

static const char *commit(struct writer *writer, struct delivery *delivery)
{
    char text[128];

    store_begin(writer->store);
    batch_write(delivery->batch, writer->store);
    for (size_t at = 0; at < writer->warnings.size_bytes;
         at += strlen(writer->warnings.data + at) + 1)
        store_add_warning(writer->store, delivery->now_ns, writer->warnings.data + at);
    if (writer->is_paused) {
        snprintf(text, sizeof(text),
                 "recording paused while the file could not be written, and missed %" PRIu64
                 " samples",
                 writer->missed_count);
        store_add_warning(writer->store, delivery->now_ns, text);
    }
    return store_commit(writer->store);
}

static void write_delivery(struct writer *writer, struct delivery *delivery)
{
    add_warning(&writer->warnings, delivery->warnings.data, delivery->warnings.size_bytes);
    if (batch_dropped_count(delivery->batch) && !writer->has_warned_of_drops) {
        log_warning("%s is being written too slowly, so samples are lost; it keeps their count",
                    writer->name);
        writer->has_warned_of_drops = true;
    }

    const char *failure = commit(writer, delivery);
    if (failure && !writer->is_paused)
        log_warning("cannot write %s: %s; recording is paused, and resumes when it can",
                    writer->name, failure);
    else if (!failure && writer->is_paused)
        log_status("recording resumed; %" PRIu64 " samples were missed", writer->missed_count);
    writer->is_paused = failure;
    writer->missed_count = failure ? writer->missed_count + batch_sample_count(delivery->batch) : 0;
    if (!failure)
        writer->warnings.size_bytes = 0;

    failure = store_upkeep(writer->store, delivery->now_ns);
    if (failure && !writer->is_paused && !writer->has_failed_upkeep)
        log_warning("cannot sum or drop old data in %s: %s", writer->name, failure);
    writer->has_failed_upkeep = failure;
}

static void free_delivery(struct delivery *delivery)
{
    batch_free(delivery->batch);
    out_free(&delivery->warnings);
}

static void *run_writer(void *context)
{
    struct recorder *recorder = context;

    pthread_mutex_lock(&recorder->lock);
    while (recorder->handed.batch || !recorder->is_ending) {
        struct delivery delivery = recorder->handed;

        if (!delivery.batch) {
            pthread_cond_wait(&recorder->changed, &recorder->lock);
            continue;
        }
        pthread_mutex_unlock(&recorder->lock);
        write_delivery(&recorder->writer, &delivery);
        free_delivery(&delivery);
        pthread_mutex_lock(&recorder->lock);
        recorder->handed.batch = NULL;
    }
    pthread_mutex_unlock(&recorder->lock);
    return NULL;
}

struct recorder *recorder_new(struct store *store)
{
    struct recorder *recorder = malloc(sizeof(*recorder));

    if (!recorder) {
        log_no_memory();
        return NULL;
    }
    *recorder = (struct recorder){
        .writer = {store, store_name(store), .warnings = OUT_MEMORY},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .filling = {.batch = batch_new(), .warnings = OUT_MEMORY},
        .oldest_sample_ns = UINT64_MAX,
    };
    if (!recorder->filling.batch)
        log_no_memory();
    else
        recorder->is_running = !thread_start_worker(&recorder->thread, run_writer, recorder);
    if (recorder->is_running)
        return recorder;
    recorder_free(recorder);
    return NULL;
}

static void stop_writer(struct recorder *recorder)
{
    if (!recorder->is_running)
        return;
    pthread_mutex_lock(&recorder->lock);
    recorder->is_ending = true;
    pthread_cond_signal(&recorder->changed);
    pthread_mutex_unlock(&recorder->lock);
    pthread_join(recorder->thread, NULL);
    recorder->is_running = false;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    stop_writer(recorder);
    free_delivery(&recorder->filling);
    out_free(&recorder->writer.warnings);
    free(recorder);
}

/* The file has times to the microsecond. */
static int64_t unix_time_ns(uint64_t mono_ns, int64_t origin_ns)
{
    return round_down(clamp_time((int64_t)mono_ns + origin_ns), NS_PER_US);
}

void recorder_start(struct recorder *recorder, struct recorder_time now)
{
    recorder->reached = now;
    recorder->committed_ns = now.mono_ns;
    recorder->span_from_ns = now.mono_ns;
}

void recorder_use_stacks(struct recorder *recorder, const struct stacks *stacks)
{
    recorder->stacks = stacks;
    batch_change_source(recorder->filling.batch);
}

void recorder_take_sample(void *context, const struct sample *sample)
{
    struct recorder *recorder = context;
    uint64_t length_ns = sample->mode == MODE_CPU ? 0 : sample->weight_ns + NS_PER_US;

    batch_add_sample(recorder->filling.batch, recorder->stacks, sample);
    recorder->newest_sample_ns = max_u64(recorder->newest_sample_ns, sample->mono_ns);
    recorder->oldest_sample_ns =
        min_u64(recorder->oldest_sample_ns, sample->mono_ns - min_u64(length_ns, sample->mono_ns));
}

void recorder_take_loss(void *context, uint64_t count, int64_t unix_ns)
{
    struct recorder *recorder = context;

    batch_add_loss(recorder->filling.batch, count, unix_ns);
}

void recorder_take_warning(void *context, const char *text)
{
    struct recorder *recorder = context;

    add_warning(&recorder->filling.warnings, text, strlen(text) + 1);
}

static void close_span(struct recorder *recorder, int64_t origin_ns)
{
    if (!recorder->has_span)
        recorder->span_from_ns = min_u64(recorder->span_from_ns, recorder->oldest_sample_ns);
    batch_add_span(recorder->filling.batch, unix_time_ns(recorder->span_from_ns, origin_ns),
                   unix_time_ns(recorder->reached.mono_ns, origin_ns));
    recorder->span_from_ns = recorder->reached.mono_ns;
    recorder->has_span = true;
}

static void follow_clock(struct recorder *recorder, struct recorder_time reached)
{
    struct recorder_time previous = recorder->reached;

    reached.mono_ns =
        max_u64(max_u64(reached.mono_ns, previous.mono_ns), recorder->newest_sample_ns + NS_PER_US);
    recorder->reached = reached;
    if (reached.origin_ns != previous.origin_ns) {
        /* The step came at some time since the last call, so both readings claim that time. */
        close_span(recorder, previous.origin_ns);
        recorder->span_from_ns = previous.mono_ns;
    }
}

static void seal(struct recorder *recorder)
{
    close_span(recorder, recorder->reached.origin_ns);
    recorder->filling.now_ns = unix_time_ns(recorder->reached.mono_ns, recorder->reached.origin_ns);
    recorder->committed_ns = recorder->reached.mono_ns;
}

void recorder_advance(struct recorder *recorder, struct recorder_time reached)
{
    follow_clock(recorder, reached);
    if (recorder->reached.mono_ns - recorder->committed_ns < COMMIT_INTERVAL_NS &&
        batch_sample_count(recorder->filling.batch) < COMMIT_SAMPLES)
        return;

    pthread_mutex_lock(&recorder->lock);

    struct batch *next = recorder->handed.batch ? NULL : batch_new();
    if (next) {
        seal(recorder);
        recorder->handed = recorder->filling;
        recorder->filling = (struct delivery){.batch = next, .warnings = OUT_MEMORY};
        pthread_cond_signal(&recorder->changed);
    }
    pthread_mutex_unlock(&recorder->lock);
}

int recorder_finish(struct recorder *recorder, struct recorder_time reached)
{
    follow_clock(recorder, reached);
    seal(recorder);
    stop_writer(recorder);
    write_delivery(&recorder->writer, &recorder->filling);
    if (!recorder->writer.is_paused)
        return 0;
    log_error("the last %" PRIu64 " samples could not be written to %s; free some space",
              recorder->writer.missed_count, recorder->writer.name);
    return -EIO;
}

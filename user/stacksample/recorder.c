#include "stacksample/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/thread.h"
#include "recording/schema.h"

#define COMMIT_INTERVAL_NS (2 * NS_PER_SEC)
/* At high rates a batch would fill before that. */
#define COMMIT_SAMPLES 65536
#define RESIDENTS_PERIOD_NS (10 * MINUTE_NS)
#define MAX_WARNING_BYTES (64 * KIB)

/* A batch, and what goes with it. */
struct commit {
    struct batch *batch;
    int64_t now_ns;
    struct out warnings; /* each ends in a NUL */
};

/* Only the writing thread uses this. */
struct recorder_writer {
    struct store *store;
    const char *name;
    struct out warnings; /* not yet committed */
    char failure[256];
    bool is_paused, has_failed_upkeep, has_warned_of_drops;
    uint64_t missed_count;
};

/* When the sizes of all processes are listed. Times are Unix times. */
struct residents_plan {
    int64_t period_ns, due_ns;
    int64_t last_share_ns, origin_ns; /* of the last interval */
    bool has_listed;
};

struct recorder {
    struct recorder_writer writer;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct commit handed; /* under the lock; its batch is NULL once it has been written */
    bool is_ending;
    bool has_new_span; /* the writer had to start one, so the sizes of processes are listed anew */

    struct commit filling; /* from here on, all is under the lock too */
    struct residents_plan residents;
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

static const char *try_commit(struct recorder_writer *writer, struct commit *pending)
{
    char text[128];

    store_begin(writer->store);
    batch_write(pending->batch, writer->store);
    for (size_t at = 0; at < writer->warnings.size_bytes;
         at += strlen(writer->warnings.data + at) + 1)
        store_add_warning(writer->store, pending->now_ns, writer->warnings.data + at);
    if (writer->is_paused) {
        snprintf(text, sizeof(text),
                 "recording paused while the file could not be written, and missed %" PRIu64
                 " samples",
                 writer->missed_count);
        store_add_warning(writer->store, pending->now_ns, text);
    }
    return store_commit(writer->store);
}

static void write_commit(struct recorder_writer *writer, struct commit *pending)
{
    add_warning(&writer->warnings, pending->warnings.data, pending->warnings.size_bytes);
    if (batch_dropped_count(pending->batch) && !writer->has_warned_of_drops) {
        log_warning("%s is being written too slowly, so samples are lost; it keeps their count",
                    writer->name);
        writer->has_warned_of_drops = true;
    }

    const char *failure = try_commit(writer, pending);
    if (failure && !writer->is_paused)
        log_warning("cannot write %s: %s; recording is paused, and resumes when it can",
                    writer->name, failure);
    else if (!failure && writer->is_paused)
        log_status("recording resumed; %" PRIu64 " samples were missed", writer->missed_count);
    if (failure)
        snprintf(writer->failure, sizeof(writer->failure), "%s", failure);
    writer->is_paused = failure;
    writer->missed_count = failure ? writer->missed_count + batch_sample_count(pending->batch) : 0;
    if (!failure)
        writer->warnings.size_bytes = 0;

    failure = store_upkeep(writer->store, pending->now_ns);
    if (failure && !writer->is_paused && !writer->has_failed_upkeep)
        log_warning("cannot sum or drop old data in %s: %s", writer->name, failure);
    writer->has_failed_upkeep = failure;
}

static void free_commit(struct commit *pending)
{
    batch_free(pending->batch);
    out_free(&pending->warnings);
}

static void *run_writer(void *context)
{
    struct recorder *recorder = context;

    pthread_mutex_lock(&recorder->lock);
    while (recorder->handed.batch || !recorder->is_ending) {
        struct commit pending = recorder->handed;

        if (!pending.batch) {
            pthread_cond_wait(&recorder->changed, &recorder->lock);
            continue;
        }
        pthread_mutex_unlock(&recorder->lock);

        unsigned file_number = store_file_number(recorder->writer.store);
        write_commit(&recorder->writer, &pending);
        free_commit(&pending);
        pthread_mutex_lock(&recorder->lock);
        recorder->handed.batch = NULL;
        recorder->has_new_span |=
            recorder->writer.is_paused || file_number != store_file_number(recorder->writer.store);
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
        .residents.period_ns = RESIDENTS_PERIOD_NS,
    };
    /* Sizes are unknown until the oldest list that is kept. */
    if (store_keep_ns(store) && store_keep_ns(store) < 8 * RESIDENTS_PERIOD_NS)
        recorder->residents.period_ns = (int64_t)store_keep_ns(store) / 8;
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
    free_commit(&recorder->filling);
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
    pthread_mutex_lock(&recorder->lock);
    recorder->reached = now;
    recorder->committed_ns = now.mono_ns;
    recorder->span_from_ns = now.mono_ns;
    pthread_mutex_unlock(&recorder->lock);
}

static struct batch *lock_batch(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    return recorder->filling.batch;
}

/* The recorded time must take in what was added, which is from `from_ns` to `to_ns`. */
static void unlock_batch(struct recorder *recorder, uint64_t from_ns, uint64_t to_ns)
{
    recorder->oldest_sample_ns = min_u64(recorder->oldest_sample_ns, from_ns);
    recorder->newest_sample_ns = max_u64(recorder->newest_sample_ns, to_ns);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_use_stacks(struct recorder *recorder, const struct stacks *stacks)
{
    batch_change_source(lock_batch(recorder));
    recorder->stacks = stacks;
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_take_sample(void *context, const struct sample *sample)
{
    struct recorder *recorder = context;
    uint64_t length_ns = layer_has_instants(sample->mode) ? 0 : sample->weight_ns + NS_PER_US;

    batch_add_sample(lock_batch(recorder), recorder->stacks, sample);
    unlock_batch(recorder, sample->mono_ns - min_u64(length_ns, sample->mono_ns), sample->mono_ns);
}

void recorder_take_loss(void *context, uint64_t count, int64_t unix_ns)
{
    struct recorder *recorder = context;

    batch_add_loss(lock_batch(recorder), count, unix_ns);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_take_warning(void *context, const char *text)
{
    struct recorder *recorder = context;

    pthread_mutex_lock(&recorder->lock);
    add_warning(&recorder->filling.warnings, text, strlen(text) + 1);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_take_request(void *context, const struct request *request,
                           const struct sample_process *process)
{
    struct recorder *recorder = context;

    batch_add_request(lock_batch(recorder), recorder->stacks, request, process);
    unlock_batch(recorder, request->mono_ns, request->mono_ns);
}

void recorder_take_request_sum(void *context, const struct request_sum *sum, int64_t unix_ns)
{
    struct recorder *recorder = context;
    struct batch *batch = lock_batch(recorder);
    int64_t origin_ns = recorder->reached.origin_ns;
    /* The first and last seconds' times may lie outside the run, where no query would look. */
    int64_t from_ns =
        (int64_t)(recorder->has_span ? 0 : recorder->span_from_ns + NS_PER_US) + origin_ns;
    int64_t at_ns = later(
        from_ns, earlier(unix_ns, (int64_t)(recorder->reached.mono_ns - NS_PER_US) + origin_ns));

    batch_add_request_sum(batch, sum, at_ns);
    unlock_batch(recorder, UINT64_MAX, (uint64_t)(at_ns - origin_ns));
}

void recorder_take_kill(void *context, const struct oom_kill *kill)
{
    struct recorder *recorder = context;

    batch_add_kill(lock_batch(recorder), kill);
    unlock_batch(recorder, kill->mono_ns, kill->mono_ns);
}

/*
 * The time to list the sizes at, or 0. A span's first list comes at once. Later ones lie on whole
 * minutes, since the changes that follow a list must be found after minutes have been merged.
 */
static int64_t plan_residents(struct residents_plan *plan, const struct usage_interval *interval)
{
    int64_t first_ns = batch_usage_time_ns(interval, false), list_ns = 0;
    int64_t grid_ns = plan->period_ns < MINUTE_NS ? (int64_t)NS_PER_SEC : MINUTE_NS;

    if (!plan->has_listed || interval->origin_ns != plan->origin_ns) {
        list_ns = first_ns;
        plan->due_ns = first_ns;
    } else if (round_down(first_ns, grid_ns) > later(plan->last_share_ns, plan->due_ns - 1)) {
        list_ns = round_down(first_ns, grid_ns);
        plan->due_ns = list_ns + plan->period_ns;
    }
    plan->has_listed = true;
    plan->origin_ns = interval->origin_ns;
    plan->last_share_ns = batch_usage_time_ns(interval, true);
    return list_ns;
}

void recorder_take_usage(void *context, const struct usage_interval *interval)
{
    struct recorder *recorder = context;
    struct batch *batch = lock_batch(recorder);

    recorder->residents.has_listed &= !recorder->has_new_span;
    recorder->has_new_span = false;

    int64_t list_ns = plan_residents(&recorder->residents, interval);
    if (list_ns)
        batch_add_residents(batch, interval, list_ns);
    batch_add_usage(batch, interval);
    unlock_batch(recorder, interval->from_ns,
                 (uint64_t)(recorder->residents.last_share_ns - interval->origin_ns));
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
    pthread_mutex_lock(&recorder->lock);
    follow_clock(recorder, reached);

    bool is_due = recorder->reached.mono_ns - recorder->committed_ns >= COMMIT_INTERVAL_NS ||
                  batch_sample_count(recorder->filling.batch) >= COMMIT_SAMPLES;
    struct batch *next = is_due && !recorder->handed.batch ? batch_new() : NULL;
    if (next) {
        seal(recorder);
        recorder->handed = recorder->filling;
        recorder->filling = (struct commit){.batch = next, .warnings = OUT_MEMORY};
        pthread_cond_signal(&recorder->changed);
    }
    pthread_mutex_unlock(&recorder->lock);
}

int recorder_finish(struct recorder *recorder, struct recorder_time reached)
{
    follow_clock(recorder, reached);
    seal(recorder);
    stop_writer(recorder);
    write_commit(&recorder->writer, &recorder->filling);
    if (!recorder->writer.is_paused)
        return 0;
    log_error("the last %" PRIu64 " samples could not be written to %s: %s",
              recorder->writer.missed_count, recorder->writer.name, recorder->writer.failure);
    return -EIO;
}

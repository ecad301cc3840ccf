#include "stacksample/push/push.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/intern.h"
#include "core/log.h"
#include "core/thread.h"
#include "export/pprof.h"
#include "recording/schema.h"
#include "stacksample/push/client.h"
#include "stacksample/push/service.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_SEC)
#define FINISH_NS (3 * NS_PER_SEC)
/* Each service costs a request; a range's further ones go together as "other". */
#define MAX_SERVICES 128
/* Pyroscope's default limit. A part that it finds too large is halved. */
#define MOST_PART_ENTRIES 16000
#define LEAST_PART_ENTRIES 1

/* A range that is being sent, as one profile for each service. */
struct upload {
    struct unsent_range range;
    struct intern *services;
    struct profile *profiles[MAX_SERVICES + 1];
    uint32_t sent_count;             /* of the profiles */
    size_t sent_entries, sent_parts; /* of the next */
    size_t part_entries;
};

struct push {
    struct push_options options;
    struct push_client *client;
    struct outbox *outbox;
    struct upload upload;
    bool is_failing, has_caught_up;
    uint64_t rejected_count;

    pthread_t thread;
    bool is_running;
    pthread_mutex_t lock;
    pthread_cond_t ending;
    _Atomic int64_t deadline_ns; /* monotonic; 0 until the end is near */
};

static bool is_out_of_time(void *context)
{
    struct push *push = context;
    int64_t deadline_ns = push->deadline_ns;

    return deadline_ns && clock_read_ns(CLOCK_MONOTONIC) >= deadline_ns;
}

static void clear_upload(struct upload *upload)
{
    for (size_t i = 0; i < ARRAY_LEN(upload->profiles); i++)
        profile_free(upload->profiles[i]);
    intern_free(upload->services);
    *upload = (struct upload){0};
}

static int add_row(void *context, const struct recording_row *row)
{
    struct push *push = context;
    struct upload *upload = &push->upload;
    char own_name[SERVICE_NAME_BYTES];
    const char *name = push->options.service ? push->options.service : own_name;

    service_name(own_name, row->process->cgroup, row->process->comm);

    uint32_t number = intern_find(upload->services, name, strlen(name));
    if (!number)
        number = intern_string(upload->services,
                               intern_count(upload->services) < MAX_SERVICES ? name : "other");
    if (!number)
        return log_no_memory();

    struct profile **profile = &upload->profiles[number - 1];
    if (!*profile)
        *profile =
            profile_new(outbox_stacks(push->outbox), upload->range.mode, upload->range.hertz);
    if (!*profile || profile_add(*profile, row->thread_name, row->stack,
                                 (double)row->weight_ns / (double)(*profile)->unit_ns))
        return log_no_memory();
    return 0;
}

/* Returns whether there is now something to send. */
static bool load_upload(struct push *push)
{
    struct upload *upload = &push->upload;

    if (upload->services)
        return true;

    int found = outbox_next(push->outbox, &upload->range);
    push->has_caught_up = !found;
    if (found <= 0)
        return false;
    upload->part_entries = MOST_PART_ENTRIES;
    upload->services = intern_new();
    if (upload->services && !outbox_read(push->outbox, add_row, push))
        return true;
    clear_upload(upload);
    return false;
}

static void report(struct push *push, enum client_result result)
{
    if (result == CLIENT_TRY_LATER && !push->is_failing)
        log_warning("cannot push to %s: %s; it will be sent later from the file", push->options.url,
                    client_reason(push->client));
    else if (result != CLIENT_TRY_LATER && push->is_failing)
        log_status("pushing to %s again", push->options.url);
    push->is_failing = result == CLIENT_TRY_LATER;
    if (result != CLIENT_REJECTED)
        return;

    /* At the 1st, 2nd, 4th, 8th... */
    uint64_t count = ++push->rejected_count;
    if (!(count & (count - 1)))
        log_warning("%s refused a profile, which is only in the file now (%" PRIu64 " so far): %s",
                    push->options.url, count, client_reason(push->client));
}

/* Sends some of the profile's entries, from the first that has not gone. */
static enum client_result send_part(struct push *push, const struct profile *whole, size_t count)
{
    struct upload *upload = &push->upload;
    const char *service = intern_get(upload->services, upload->sent_count + 1, NULL);
    struct profile *part = profile_new(whole->stacks, whole->mode, whole->hertz);
    const struct profile_entry *entries = whole->entries + upload->sent_entries;
    enum client_result result = CLIENT_TRY_LATER;
    struct out pprof = OUT_MEMORY;
    int error = part ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < count; i++)
        error = profile_add(part, entries[i].thread_name, entries[i].stack, entries[i].value);
    if (!error) {
        /* Pyroscope takes profiles with the same labels and time for copies of one. */
        part->from_ns = upload->range.from_ns + (int64_t)upload->sent_parts * (int64_t)NS_PER_MS;
        part->to_ns = later(upload->range.to_ns, part->from_ns + 1);
        error = pprof_write(&pprof, part);
    }
    if (error || pprof.error) {
        log_no_memory();
    } else if (!is_out_of_time(push)) {
        result = client_send(push->client, service, &upload->range, &pprof);
        if (result == CLIENT_TOO_LARGE && count <= LEAST_PART_ENTRIES)
            result = CLIENT_REJECTED;
        report(push, result);
    }
    out_free(&pprof);
    profile_free(part);
    return result;
}

/* Returns whether it is done with. What has gone is not sent again on a retry. */
static bool send_upload(struct push *push)
{
    struct upload *upload = &push->upload;

    while (upload->sent_count < intern_count(upload->services)) {
        const struct profile *whole = upload->profiles[upload->sent_count];
        size_t count = min_u64(whole->count - upload->sent_entries, upload->part_entries);
        enum client_result result = send_part(push, whole, count);

        if (result == CLIENT_TRY_LATER)
            return false;
        if (result == CLIENT_TOO_LARGE) {
            upload->part_entries = (count + 1) / 2;
            continue;
        }
        upload->sent_entries += count;
        upload->sent_parts++;
        if (upload->sent_entries == whole->count) {
            upload->sent_count++;
            upload->sent_entries = upload->sent_parts = 0;
        }
    }
    if (!outbox_mark_sent(push->outbox))
        return false;
    clear_upload(upload);
    return true;
}

static void wait_for_turn(struct push *push)
{
    uint64_t until_ns = (uint64_t)clock_read_ns(CLOCK_MONOTONIC) + push->options.interval_ns;
    struct timespec until = {(time_t)(until_ns / NS_PER_SEC), (long)(until_ns % NS_PER_SEC)};

    pthread_mutex_lock(&push->lock);
    while (!push->deadline_ns && !pthread_cond_timedwait(&push->ending, &push->lock, &until))
        continue;
    pthread_mutex_unlock(&push->lock);
}

static void *run(void *context)
{
    struct push *push = context;

    for (bool is_last = false; !is_last;) {
        wait_for_turn(push);
        is_last = push->deadline_ns;
        push->has_caught_up = false;
        while (!is_out_of_time(push) && load_upload(push) && send_upload(push))
            continue;
    }
    return NULL;
}

struct push *push_new(const struct push_options *options)
{
    struct push *push = malloc(sizeof(*push));

    if (!push) {
        log_no_memory();
        return NULL;
    }
    *push = (struct push){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&push->ending, &attributes);
    pthread_condattr_destroy(&attributes);
    if (!options->interval_ns)
        push->options.interval_ns = DEFAULT_INTERVAL_NS;
    push->client = client_new(options, is_out_of_time, push);
    if (push->client)
        return push;
    free(push);
    return NULL;
}

int push_start(struct push *push, struct store *store)
{
    push->outbox = outbox_open(store);
    push->is_running = push->outbox && !thread_start_worker(&push->thread, run, push);
    return push->is_running ? 0 : -EIO;
}

static void stop(struct push *push, uint64_t allowed_ns)
{
    if (!push->is_running)
        return;
    pthread_mutex_lock(&push->lock);
    push->deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + (int64_t)allowed_ns;
    pthread_cond_signal(&push->ending);
    pthread_mutex_unlock(&push->lock);
    pthread_join(push->thread, NULL);
    push->is_running = false;
}

void push_finish(struct push *push)
{
    stop(push, FINISH_NS);
    if (push->rejected_count)
        log_warning("%s refused %" PRIu64 " profiles in all", push->options.url,
                    push->rejected_count);
    if (!push->has_caught_up)
        log_warning("some samples have not been pushed; the next 'record --push' on this file "
                    "sends them");
}

void push_free(struct push *push)
{
    if (!push)
        return;
    stop(push, 0);
    clear_upload(&push->upload);
    outbox_close(push->outbox);
    client_free(push->client);
    free(push);
}

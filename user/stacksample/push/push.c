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
#include "stacksample/push/client.h"
#include "stacksample/push/service.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_SEC)
#define FINISH_NS (3 * NS_PER_SEC)
/* Each service costs a request; a parcel's further ones go together as "other". */
#define MAX_SERVICES 128

/* A parcel on its way, as one profile for each service. */
struct shipment {
    struct parcel parcel;
    struct intern *services;
    struct profile *profiles[MAX_SERVICES + 1];
    uint32_t sent_count;
};

struct push {
    struct push_options options;
    struct client *client;
    struct outbox *outbox;
    struct shipment shipment;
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

static void clear_shipment(struct shipment *shipment)
{
    for (size_t i = 0; i < ARRAY_LEN(shipment->profiles); i++)
        profile_free(shipment->profiles[i]);
    intern_free(shipment->services);
    *shipment = (struct shipment){0};
}

static int add_row(void *context, const struct recording_row *row)
{
    struct push *push = context;
    struct shipment *shipment = &push->shipment;
    char own_name[SERVICE_NAME_BYTES];
    const char *name = push->options.service ? push->options.service : own_name;

    service_name(own_name, row->process->cgroup, row->process->comm);

    uint32_t number = intern_find(shipment->services, name, strlen(name));
    if (!number)
        number = intern_string(shipment->services,
                               intern_count(shipment->services) < MAX_SERVICES ? name : "other");
    if (!number)
        return log_no_memory();

    struct profile **profile = &shipment->profiles[number - 1];
    if (!*profile)
        *profile =
            profile_new(outbox_stacks(push->outbox), shipment->parcel.mode, shipment->parcel.hertz);
    if (!*profile || profile_add(*profile, row->thread_name, row->stack,
                                 (double)row->weight_ns / (double)(*profile)->unit_ns))
        return log_no_memory();
    (*profile)->from_ns = shipment->parcel.from_ns;
    (*profile)->to_ns = shipment->parcel.to_ns;
    return 0;
}

/* Returns whether there is now something to send. */
static bool load_shipment(struct push *push)
{
    struct shipment *shipment = &push->shipment;

    if (shipment->services)
        return true;

    int found = outbox_next(push->outbox, &shipment->parcel);
    push->has_caught_up = !found;
    if (found <= 0)
        return false;
    shipment->services = intern_new();
    if (shipment->services && !outbox_read(push->outbox, add_row, push))
        return true;
    clear_shipment(shipment);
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

/* Returns whether it is done with. Services that have gone are not sent again on a retry. */
static bool send_shipment(struct push *push)
{
    struct shipment *shipment = &push->shipment;

    while (shipment->sent_count < intern_count(shipment->services)) {
        const char *service = intern_get(shipment->services, shipment->sent_count + 1, NULL);
        struct out pprof = OUT_MEMORY;
        enum client_result result = CLIENT_TRY_LATER;

        if (pprof_write(&pprof, shipment->profiles[shipment->sent_count]) || pprof.error) {
            log_no_memory();
        } else if (!is_out_of_time(push)) {
            result = client_send(push->client, service, &shipment->parcel, &pprof);
            report(push, result);
        }
        out_free(&pprof);
        if (result == CLIENT_TRY_LATER)
            return false;
        shipment->sent_count++;
    }
    if (!outbox_mark_sent(push->outbox))
        return false;
    clear_shipment(shipment);
    return true;
}

static void wait_for_turn(struct push *push)
{
    uint64_t until_ns = (uint64_t)clock_read_ns(CLOCK_MONOTONIC) + push->options.interval_ns;
    struct timespec until = {(time_t)(until_ns / NS_PER_SEC), (long)(until_ns % NS_PER_SEC)};

    pthread_mutex_lock(&push->lock);
    while (!push->deadline_ns &&
           !pthread_cond_clockwait(&push->ending, &push->lock, CLOCK_MONOTONIC, &until))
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
        while (!is_out_of_time(push) && load_shipment(push) && send_shipment(push))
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
    *push = (struct push){
        .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER, .ending = PTHREAD_COND_INITIALIZER};
    if (!options->interval_ns)
        push->options.interval_ns = DEFAULT_INTERVAL_NS;
    push->client = client_new(options, is_out_of_time, push);
    if (push->client)
        return push;
    free(push);
    return NULL;
}

int push_start(struct push *push, const char *path)
{
    push->outbox = outbox_open(path);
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
    clear_shipment(&push->shipment);
    outbox_close(push->outbox);
    client_free(push->client);
    free(push);
}

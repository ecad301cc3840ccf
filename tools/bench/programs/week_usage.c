/*
 * week_usage write FILE LENGTH     records the disk and memory use of a machine, and no stacks
 * week_usage series FILE           the viewer's strips of all of it, by the minute
 *
 * The machine has 2,000 processes and four disks. In each second 40 of the processes read, write,
 * wait and change their size, and every ten seconds one more lives only to write. As in week.c,
 * the last hours are added second by second, and earlier minutes as their sums.
 * Both print the bytes that processes wrote.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/units.h"
#include "recording/usage.h"
#include "recording/writer.h"

#define PROCESSES 2000
#define BUSY_PROCESSES 40
#define DISKS 4
#define BRIEF_PERIOD_S 10
#define CHUNK_S 2
#define MINUTES_PER_COMMIT 60
#define RECENT_NS (480 * MINUTE_NS)
#define LIST_PERIOD_NS (10 * MINUTE_NS)
#define MOST_ENTRIES 4096

struct generated_layer {
    unsigned number;
    struct chunk_entry entries[MOST_ENTRIES];
    size_t count;
};

static struct generated_layer usage = {.number = LAYER_USAGE}, devices = {.number = LAYER_DEVICES};
static uint64_t threads[PROCESSES], disks[DISKS], written_bytes;
static uint32_t last_pid = 1000;

static uint64_t add_process(struct store *store)
{
    char cmdline[128];
    struct sample_process process = {++last_pid, 0, "worker", cmdline,
                                     "/system.slice/jobs.service"};

    snprintf(cmdline, sizeof(cmdline), "/usr/lib/jobs/worker --queue default --job %" PRIu32,
             last_pid);
    return store_thread(store, store_process(store, &process), "worker");
}

static uint64_t draw_up_to(uint64_t most)
{
    return 1 + (uint64_t)random() % most;
}

static void add(struct generated_layer *layer, uint64_t thread, unsigned counter, uint64_t amount,
                int64_t unix_ns)
{
    layer->entries[layer->count++] =
        (struct chunk_entry){thread, counter, amount, .unix_ns = unix_ns};
    if (layer == &usage && counter == USAGE_WRITE_BYTES)
        written_bytes += amount;
}

/* What happens in the `seconds` from `unix_ns`, with threads and counters in rising order. */
static void invent(struct store *store, int64_t unix_ns, uint64_t seconds)
{
    for (size_t i = 0; i < BUSY_PROCESSES; i++) {
        uint64_t change_kib = draw_up_to(4096 * seconds);

        add(&usage, threads[i], USAGE_READ_BYTES, 4096 * draw_up_to(4096 * seconds), unix_ns);
        add(&usage, threads[i], USAGE_WRITE_BYTES, 4096 * draw_up_to(4096 * seconds), unix_ns);
        add(&usage, threads[i], USAGE_IO_WAIT_NS, draw_up_to(10 * NS_PER_MS * seconds), unix_ns);
        if (seconds > 1 || unix_ns / (int64_t)NS_PER_SEC % 2)
            add(&usage, threads[i], RESIDENT_GROWN_KIB, change_kib, unix_ns);
        if (seconds > 1 || !(unix_ns / (int64_t)NS_PER_SEC % 2))
            add(&usage, threads[i], RESIDENT_SHRUNK_KIB, change_kib, unix_ns);
    }
    for (uint64_t i = 0; i < seconds; i++) {
        uint64_t brief =
            ((uint64_t)unix_ns / NS_PER_SEC + i) % BRIEF_PERIOD_S ? 0 : add_process(store);

        if (!brief)
            continue;
        add(&usage, brief, USAGE_WRITE_BYTES, 4096 * draw_up_to(256), unix_ns);
        add(&usage, brief, USAGE_EXITS, 1, unix_ns);
    }
    for (size_t i = 0; i < DISKS; i++)
        for (unsigned counter = 0; counter < DEVICE_COUNTER_COUNT; counter++)
            add(&devices, disks[i], counter, draw_up_to(NS_PER_MS * 10 * seconds), unix_ns);
}

static void store_sums(struct store *store, struct generated_layer *layer, int64_t start_ns)
{
    struct chunk chunk = CHUNK_EMPTY;
    struct chunk_row row = {.level = LEVEL_MINUTE,
                            .mode = layer->number,
                            .start_ns = start_ns,
                            .from_ns = start_ns,
                            .to_ns = start_ns + MINUTE_NS,
                            .unit_ns = 1};

    for (const struct chunk_entry *at = layer->entries; layer->count; at++, layer->count--)
        chunk_put_sum(&chunk, at->thread, at->stack, at->weight);
    if (chunk_end_sums(&chunk))
        store_out_of_memory(store);
    row_insert(store->database, &row, &chunk, false);
    DATABASE_RUN(store->database,
                 "UPDATE chunks SET has_samples = 0 WHERE id = last_insert_rowid()");
    DATABASE_RUN(store->database, "REPLACE INTO facts VALUES ('merged_to_ns', ?)", row.to_ns);
    chunk_free(&chunk);
}

static void store_seconds(struct store *store, struct generated_layer *layer)
{
    store_add_samples(store, layer->number, layer->entries, layer->count);
    layer->count = 0;
}

static void list_sizes(struct store *store, int64_t unix_ns)
{
    static struct chunk_entry sizes[PROCESSES];

    for (size_t i = 0; i < PROCESSES; i++)
        sizes[i] = (struct chunk_entry){.thread = threads[i], .weight = 2000 + i * i / 4};
    store_add_residents(store, unix_ns, sizes, PROCESSES);
}

static void add_minute(struct store *store, int64_t start_ns, bool is_recent)
{
    if (!is_recent) {
        invent(store, start_ns, 60);
        store_sums(store, &usage, start_ns);
        store_sums(store, &devices, start_ns);
    }
    for (int64_t second = 0; is_recent && second < 60; second++) {
        invent(store, start_ns + second * (int64_t)NS_PER_SEC, 1);
        if ((second + 1) % CHUNK_S)
            continue;
        store_seconds(store, &usage);
        store_seconds(store, &devices);
    }
    store_add_span(store, start_ns, start_ns + MINUTE_NS);
}

static bool write_week(const char *path, uint64_t length_ns)
{
    struct store *store = store_open(&(struct store_options){
        .path = path, .hertz = 99, .has_usage = true, .host = "generated", .skips_sync = true});
    int64_t end_ns = round_down(clock_read_ns(CLOCK_REALTIME), MINUTE_NS);
    int64_t start_ns = end_ns - round_up((int64_t)length_ns, MINUTE_NS);

    if (!store)
        return false;
    store_begin(store);
    for (size_t i = 0; i < PROCESSES; i++)
        threads[i] = add_process(store);
    for (size_t i = 0; i < DISKS; i++)
        disks[i] = store_name_id(store, NAME_DEVICE, (char[]){'s', 'd', (char)('a' + i), '\0'});

    const char *failure = store_commit(store);
    for (int64_t at_ns = start_ns; at_ns < end_ns && !failure;) {
        store_begin(store);
        for (int i = 0; i < MINUTES_PER_COMMIT && at_ns < end_ns; i++, at_ns += MINUTE_NS) {
            if ((at_ns - start_ns) % LIST_PERIOD_NS == 0)
                list_sizes(store, at_ns);
            add_minute(store, at_ns, end_ns - at_ns <= RECENT_NS);
        }
        failure = store_commit(store);
        if (!failure)
            failure = store_upkeep(store, at_ns);
    }
    if (failure)
        log_error("cannot write %s: %s", path, failure);
    store_close(store);
    return !failure;
}

static bool read_series(const char *path)
{
    struct recording *recording = recording_open(path);

    if (!recording)
        return false;

    const struct recording_info *info = recording_info(recording);
    size_t count = (size_t)((info->to_ns - info->from_ns) / MINUTE_NS);
    struct recording_usage_bucket *buckets = calloc(count, sizeof(*buckets));
    bool is_read = buckets && !recording_usage_series(recording, &RECORDING_EVERYTHING, MINUTE_NS,
                                                      buckets, count);
    for (size_t i = 0; is_read && i < count; i++)
        written_bytes += buckets[i].counts.of[USAGE_WRITE_BYTES];
    free(buckets);
    recording_close(recording);
    return is_read;
}

int main(int argc, char **argv)
{
    uint64_t length_ns;
    bool is_done = false;

    log_init("week_usage");
    if (argc == 4 && !strcmp(argv[1], "write") && !parse_duration(argv[3], &length_ns))
        is_done = write_week(argv[2], length_ns);
    else if (argc == 3 && !strcmp(argv[1], "series"))
        is_done = read_series(argv[2]);
    else
        log_error("the top of week_usage.c shows how to run it");
    printf("%" PRIu64 "\n", written_bytes);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

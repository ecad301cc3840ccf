/*
 * week write FILE LENGTH          records 16 busy CPUs through the real store
 * week heat FILE                  a heat map of all of it, by the minute
 * week graph FILE FROM TO         the profile between two fractions of its length
 * week scan-heat FILE             the same two answers, from every sample and no roll-up
 * week scan-graph FILE
 *
 * The last hours are added sample by sample, as a recorder adds them. Earlier minutes, whose single
 * samples the store would have dropped by then, are drawn alike but added as their sums.
 * A query prints the number of samples that it counted.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/units.h"
#include "recording/reader.h"
#include "recording/tally.h"
#include "recording/writer.h"

#define CPUS 16
#define HERTZ 99
#define PERIOD_NS (NS_PER_SEC / HERTZ)
#define MINUTE_SAMPLES (CPUS * HERTZ * 60)
#define STACKS 50000
#define FUNCTIONS 6000
#define MAX_DEPTH 48
#define THREADS_PER_SERVICE 4
#define COMMITS_PER_MINUTE 30
#define RECENT_NS (480 * MINUTE_NS)

static const char *const services[] = {"postgres", "nginx",   "redis",   "checkout",
                                       "search",   "billing", "indexer", "mailer"};
static const char *const verbs[] = {"parse", "read",  "write", "hash", "merge",  "sort", "encode",
                                    "flush", "match", "copy",  "plan", "lookup", "send", "check"};
static const char *const nouns[] = {"row",   "page",  "request", "header", "index", "tuple", "key",
                                    "batch", "token", "session", "buffer", "query", "record"};

struct shape {
    uint64_t thread, stack;
    uint32_t tid;
};

/* Walker's alias method: draw a shape, then keep it with this chance or take the other. */
static struct {
    uint32_t chance, other;
} aliases[STACKS];

static struct shape shapes[STACKS];
static uint64_t paths[STACKS][MAX_DEPTH];
static size_t depths[STACKS];
static struct chunk_entry samples[MINUTE_SAMPLES];

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    uint64_t value = state += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static uint64_t add_function(struct store *store, size_t number)
{
    char name[64];

    snprintf(name, sizeof(name), "%s_%s_%zu", verbs[number % ARRAY_LEN(verbs)],
             nouns[number / ARRAY_LEN(verbs) % ARRAY_LEN(nouns)],
             number / ARRAY_LEN(verbs) / ARRAY_LEN(nouns));
    return store_frame(store, name, "/usr/lib/libservice.so", FRAME_USER);
}

/* Each stack branches off an earlier one of its service, as call trees do. */
static void grow_path(struct store *store, size_t index)
{
    size_t service_count = ARRAY_LEN(services), depth = 1, added = 8;

    paths[index][0] = store_frame(store, "main", services[index % service_count], FRAME_USER);
    if (index >= service_count) {
        size_t parent = index - service_count * (1 + next_random() % (index / service_count));

        depth = depths[parent] - next_random() % min_u64(depths[parent], 3);
        depth = min_u64(depth, MAX_DEPTH - 6);
        added = 1 + next_random() % 5;
        memcpy(paths[index], paths[parent], depth * sizeof(paths[0][0]));
    }
    while (added--)
        paths[index][depth++] = add_function(store, next_random() % FUNCTIONS);
    depths[index] = depth;
}

static void add_shape(struct store *store, size_t index)
{
    size_t service = index % ARRAY_LEN(services);
    uint32_t worker = next_random() % THREADS_PER_SERVICE, pid = 1000 + 100 * (uint32_t)service;
    char cmdline[64], cgroup[64], thread_name[32];
    struct sample_process process = {pid, 0, services[service], cmdline, cgroup};

    snprintf(cmdline, sizeof(cmdline), "/usr/bin/%s --foreground", services[service]);
    snprintf(cgroup, sizeof(cgroup), "/system.slice/%s.service", services[service]);
    snprintf(thread_name, sizeof(thread_name), "%s-%u", services[service], worker);
    shapes[index].thread = store_thread(store, store_process(store, &process), thread_name);
    shapes[index].tid = pid + 1 + worker;
    do {
        grow_path(store, index);
        shapes[index].stack = store_stack(store, paths[index], depths[index]);
    } while (shapes[index].stack && shapes[index].stack <= index);
}

/* Zipf's law: the nth commonest stack is seen 1/n as often as the first. Ranks are shuffled. */
static void skew_shapes(void)
{
    static double weights[STACKS];
    static uint32_t small[STACKS], large[STACKS];
    size_t small_count = 0, large_count = 0;
    double total = 0;

    for (size_t i = 0; i < STACKS; i++) {
        size_t place = next_random() % (i + 1);

        weights[i] = weights[place];
        weights[place] = 1.0 / (double)(i + 1);
        total += weights[place];
    }
    for (uint32_t i = 0; i < STACKS; i++) {
        weights[i] *= STACKS / total;
        aliases[i].other = i;
        *(weights[i] < 1 ? &small[small_count++] : &large[large_count++]) = i;
    }
    while (small_count && large_count) {
        uint32_t rare = small[--small_count], common = large[large_count - 1];

        aliases[rare].chance = (uint32_t)(fmax(weights[rare], 0) * UINT32_MAX);
        aliases[rare].other = common;
        weights[common] -= 1 - weights[rare];
        if (weights[common] < 1)
            small[small_count++] = large[--large_count];
    }
}

static int compare_shapes(const void *left, const void *right)
{
    const struct shape *a = left, *b = right;

    return a->thread != b->thread ? compare_u64(a->thread, b->thread)
                                  : compare_u64(a->stack, b->stack);
}

static uint32_t draw(void)
{
    uint64_t random = next_random();
    uint32_t index = (uint32_t)((random >> 32) * STACKS >> 32);
    uint32_t choices[] = {aliases[index].other, index};

    return choices[(uint32_t)random < aliases[index].chance];
}

static void add_samples(struct store *store, enum sample_mode mode, int64_t start_ns,
                        uint32_t count)
{
    int64_t gap_ns = (MINUTE_NS - (int64_t)PERIOD_NS) / count;
    size_t part_count = count / COMMITS_PER_MINUTE;

    for (uint32_t i = 0; i < count; i++) {
        const struct shape *shape = &shapes[draw()];
        int64_t unix_ns = start_ns + (int64_t)PERIOD_NS + i * gap_ns;

        samples[i] = (struct chunk_entry){shape->thread, shape->stack, PERIOD_NS,
                                          unix_ns,       shape->tid,   i % CPUS};
    }
    for (size_t part = 0; part < COMMITS_PER_MINUTE; part++)
        store_add_samples(store, mode, samples + part * part_count, part_count);
}

static void add_sums(struct store *store, enum sample_mode mode, int64_t start_ns, uint32_t count)
{
    static uint32_t counts[STACKS];
    struct chunk chunk = CHUNK_EMPTY;
    struct chunk_row row = {.level = LEVEL_MINUTE,
                            .mode = mode,
                            .start_ns = start_ns,
                            .from_ns = start_ns,
                            .to_ns = start_ns + MINUTE_NS,
                            .unit_ns = mode == MODE_CPU ? PERIOD_NS : NS_PER_US};
    uint64_t weight = PERIOD_NS / row.unit_ns;

    memset(counts, 0, sizeof(counts));
    while (count--)
        counts[draw()]++;
    for (size_t i = 0; i < STACKS; i++)
        if (counts[i])
            chunk_put_sum(&chunk, shapes[i].thread, shapes[i].stack, counts[i] * weight);
    if (chunk_end_sums(&chunk))
        store_out_of_memory(store);
    row_insert(store->database, &row, &chunk, false);
    DATABASE_RUN(store->database,
                 "UPDATE chunks SET has_samples = 0 WHERE id = last_insert_rowid()");
    DATABASE_RUN(store->database, "REPLACE INTO facts VALUES ('merged_to_ns', ?)", row.to_ns);
    chunk_free(&chunk);
}

static void add_minute(struct store *store, int64_t start_ns, bool is_recent)
{
    /* A few stalls at all times, and a pile-up for ten minutes of each night. */
    uint32_t stalls = start_ns / MINUTE_NS % 1440 / 10 == 19 ? MINUTE_SAMPLES : 1200;

    (is_recent ? add_samples : add_sums)(store, MODE_CPU, start_ns, MINUTE_SAMPLES);
    (is_recent ? add_samples : add_sums)(store, MODE_STALL, start_ns, stalls);
    store_add_span(store, start_ns, start_ns + MINUTE_NS);
}

static int write_week(const char *path, uint64_t length_ns)
{
    struct store *store =
        store_open(&(struct store_options){.path = path,
                                           .modes = 1U << MODE_CPU | 1U << MODE_STALL,
                                           .hertz = HERTZ,
                                           .host = "generated",
                                           .skips_sync = true});
    int64_t end_ns = round_down(clock_read_ns(CLOCK_REALTIME), MINUTE_NS);
    int64_t at_ns = end_ns - round_up((int64_t)length_ns, MINUTE_NS);

    if (!store)
        return EXIT_FAILURE;
    store_begin(store);
    for (size_t i = 0; i < STACKS; i++)
        add_shape(store, i);
    qsort(shapes, STACKS, sizeof(*shapes), compare_shapes);
    skew_shapes();

    const char *failure = store_commit(store);
    for (; at_ns < end_ns && !failure; at_ns += MINUTE_NS) {
        store_begin(store);
        add_minute(store, at_ns, end_ns - at_ns <= RECENT_NS);
        failure = store_commit(store);
        if (!failure)
            failure = store_upkeep(store, at_ns + MINUTE_NS);
        log_progress("%" PRId64 " minutes to go", (end_ns - at_ns) / MINUTE_NS);
    }
    log_progress_end();
    if (failure)
        log_error("cannot write %s: %s", path, failure);
    store_close(store);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}

static uint64_t heat(struct recording *recording)
{
    const struct recording_info *info = recording_info(recording);
    size_t count = (size_t)((info->to_ns - info->from_ns) / MINUTE_NS);
    struct recording_bucket *buckets = calloc(count, sizeof(*buckets));
    uint64_t total_ns = 0;

    if (buckets && !recording_heat(recording, &RECORDING_EVERYTHING, MINUTE_NS, buckets, count))
        for (size_t i = 0; i < count; i++)
            total_ns += buckets[i].weight_ns;
    free(buckets);
    return total_ns / PERIOD_NS;
}

static uint64_t graph(struct recording *recording, double from, double to)
{
    const struct recording_info *info = recording_info(recording);
    double length_ns = (double)(info->to_ns - info->from_ns);
    struct recording_query query = {.from_ns = info->from_ns + (int64_t)(from * length_ns),
                                    .to_ns = info->from_ns + (int64_t)(to * length_ns)};
    struct profile *profile;

    if (recording_profile(recording, &query, &profile))
        return 0;

    uint64_t total = (uint64_t)profile->total;
    profile_free(profile);
    return total;
}

/* Reads the finest data that the file has. That is less work than every sample would be. */
static uint64_t scan(struct recording *recording, bool by_stack)
{
    struct database *database = recording->database;
    struct table *tally = tally_new();
    uint64_t total = 0;
    sqlite3_stmt *rows =
        DATABASE_QUERY(database, SELECT_CHUNKS
                       "WHERE mode = 0 AND (level = 0 OR (level = 1 AND NOT has_samples))");

    for (struct chunk_row row; tally && row_next(database, rows, &row);) {
        struct chunk_cursor cursor = row_open_body(database, &row);

        while (chunk_next(&cursor))
            if (!by_stack ||
                tally_add(tally, cursor.entry.thread, cursor.entry.stack, cursor.entry.weight))
                total += cursor.entry.weight;
        row_close(database, &cursor);
    }
    table_free(tally);
    return database_report(database, "read") ? 0 : total;
}

int main(int argc, char **argv)
{
    uint64_t length_ns, total = 0;

    log_init("week");
    if (argc == 4 && !strcmp(argv[1], "write") && !parse_duration(argv[3], &length_ns))
        return write_week(argv[2], length_ns);

    struct recording *recording = argc >= 3 ? recording_open(argv[2]) : NULL;
    if (recording && !strcmp(argv[1], "heat"))
        total = heat(recording);
    else if (recording && !strcmp(argv[1], "graph") && argc == 5)
        total = graph(recording, strtod(argv[3], NULL), strtod(argv[4], NULL));
    else if (recording && !strncmp(argv[1], "scan-", strlen("scan-")))
        total = scan(recording, !strcmp(argv[1], "scan-graph"));
    else
        log_error("the top of week.c shows how to run it");
    recording_close(recording);
    printf("%" PRIu64 "\n", total);
    return total ? EXIT_SUCCESS : EXIT_FAILURE;
}

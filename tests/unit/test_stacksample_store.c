/* The store against a model: a plain list of the samples, which each query adds up for itself. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stacksample/recorder.h"
#include "recording/outbox.h"
#include "recording/retention.h"
#include "recording/writer.h"
#include "support/seeded.h"

#define SECOND ((int64_t)NS_PER_SEC)
#define START_NS (INT64_C(1798000000) * SECOND)
#define PROCESSES 3
#define FUNCTIONS 8
#define MAX_SAMPLES 40000
#define BOTH_MODES (1U << MODE_CPU | 1U << MODE_STALL)

struct fact {
    enum sample_mode mode;
    int64_t from_ns, to_ns;
    uint64_t weight_ns;
    int process, function;
};

static struct fact facts[MAX_SAMPLES];
static size_t fact_count;
static char folder[64], path[96];
static const struct sample_process processes[PROCESSES] = {
    {10, 1, "web", "web --port 80", "/system.slice/web.service"},
    {20, 2, "db", "db -D /data", "/docker/4f1c9e"},
    {20, 3, "cron", "cron", "/"},
};

static int set_up(void **state)
{
    (void)state;
    fact_count = 0;
    snprintf(folder, sizeof(folder), "/tmp/tracekit-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/a?b#c%%20.db", folder);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    unlink(path);
    return rmdir(folder);
}

static struct store *open_store(struct store_options options)
{
    options.path = path;
    options.skips_sync = true;
    options.modes = options.modes ? options.modes : BOTH_MODES;
    options.hertz = options.hertz ? options.hertz : 100;

    struct store *store = store_open(&options);
    assert_non_null(store);
    return store;
}

static void add(struct store *store, enum sample_mode mode, int64_t end_ns, uint64_t weight_ns,
                int process, int function)
{
    char name[16];

    snprintf(name, sizeof(name), "f%d", function);

    uint64_t frames[] = {store_frame(store, "main", "/bin/a", FRAME_USER),
                         store_frame(store, name, NULL, FRAME_KERNEL)};
    struct chunk_entry sample = {
        store_thread(store, store_process(store, &processes[process]), "worker"),
        store_stack(store, frames, 2),
        weight_ns,
        end_ns,
        7,
        3};
    store_add_samples(store, mode, &sample, 1);
    assert_true(fact_count < MAX_SAMPLES);
    facts[fact_count++] =
        mode == MODE_CPU
            ? (struct fact){mode, end_ns, end_ns + 1, weight_ns, process, function}
            : (struct fact){mode,    end_ns - (int64_t)weight_ns, end_ns, weight_ns, process,
                            function};
}

/* Records from one time to another in commits of up to `longest_s`. */
static void record(struct store *store, uint64_t *seed, int64_t from_ns, int64_t to_ns,
                   int longest_s)
{
    while (from_ns < to_ns) {
        int64_t next_ns =
            earlier(to_ns, from_ns + (2 + (int64_t)seeded_below(seed, longest_s)) * SECOND);
        uint64_t room_us = (uint64_t)(next_ns - from_ns) / NS_PER_US;

        store_begin(store);
        for (int i = 0; i < 6; i++) {
            uint64_t offset_us = 1 + seeded_below(seed, room_us - 1);
            uint64_t wait_us = 1 + seeded_below(seed, min_u64(offset_us, 70000000));

            add(store, i % 2 ? MODE_STALL : MODE_CPU, from_ns + (int64_t)(offset_us * NS_PER_US),
                i % 2 ? wait_us * NS_PER_US : NS_PER_SEC / store->options.hertz,
                (int)seeded_below(seed, PROCESSES), (int)seeded_below(seed, FUNCTIONS));
        }
        store_add_span(store, from_ns, next_ns);
        assert_null(store_commit(store));
        assert_null(store_upkeep(store, next_ns));
        from_ns = next_ns;
    }
}

static uint64_t expected_ns(const struct recording_query *query, int process, int function)
{
    uint64_t total_ns = 0;

    for (const struct fact *fact = facts; fact < facts + fact_count; fact++) {
        int64_t inside_ns =
            earlier(fact->to_ns, query->to_ns) - later(fact->from_ns, query->from_ns);

        if (fact->mode == query->mode && inside_ns > 0 &&
            (process < 0 || process == fact->process) &&
            (function < 0 || function == fact->function))
            total_ns += fact->mode == MODE_CPU ? fact->weight_ns : (uint64_t)inside_ns;
    }
    return total_ns;
}

static int add_weight(void *context, const struct recording_row *row)
{
    *(uint64_t *)context += row->weight_ns;
    return 0;
}

static void check_profile(struct recording *recording, struct recording_query *query, int process)
{
    struct profile *profile;
    double weights_ns[FUNCTIONS] = {0};

    assert_int_equal(recording_profile(recording, query, &profile), 0);
    for (size_t i = 0; i < profile->count; i++) {
        size_t depth;
        const uint32_t *frames = stacks_stack(profile->stacks, profile->entries[i].stack, &depth);
        const char *name =
            stacks_name(profile->stacks, stacks_frame(profile->stacks, frames[1])->name);

        weights_ns[name[1] - '0'] += profile->entries[i].value * (double)profile->unit_ns;
    }
    assert_true(profile->from_ns > query->from_ns - MINUTE_NS &&
                profile->from_ns <= query->from_ns);
    assert_true(profile->to_ns < query->to_ns + MINUTE_NS && profile->to_ns >= query->to_ns);
    query->from_ns = profile->from_ns;
    query->to_ns = profile->to_ns;
    for (int function = 0; function < FUNCTIONS; function++)
        assert_int_equal((uint64_t)(weights_ns[function] + 0.5),
                         expected_ns(query, process, function));
    profile_free(profile);
}

static void check_heat(struct recording *recording, struct recording_query query, int process,
                       int64_t step_ns)
{
    struct recording_bucket buckets[5];

    assert_int_equal(recording_heat(recording, &query, (uint64_t)step_ns, buckets, 5), 0);
    for (size_t i = 0; i < ARRAY_LEN(buckets); i++, query.from_ns += step_ns) {
        query.to_ns = query.from_ns + step_ns;
        assert_int_equal(buckets[i].weight_ns, expected_ns(&query, process, -1));
        assert_int_equal(buckets[i].covered_ns, recording_covered_ns(recording, &query));
    }
}

static void check_queries(uint64_t *seed)
{
    static const uint64_t steps_s[] = {0, 7, 60, 450, 600, 3600, 86400};
    struct recording *recording = recording_open(path);
    const struct recording_info *info = recording_info(recording);
    uint64_t length_ns = (uint64_t)(info->to_ns - info->from_ns);

    for (int round = 0; round < 150; round++) {
        int process = round % 3 ? -1 : 1;
        struct recording_query query = {.mode = round % 2 ? MODE_STALL : MODE_CPU,
                                        .cgroup = process < 0 ? NULL : "4f1c"};
        uint64_t scanned_ns = 0, step_ns = steps_s[round % ARRAY_LEN(steps_s)] * NS_PER_SEC;

        query.from_ns = info->from_ns + (round < 2 ? 0 : (int64_t)seeded_below(seed, length_ns));
        query.to_ns =
            earlier(info->to_ns, query.from_ns + 1 + (int64_t)(length_ns >> round / 2 % 12));
        check_profile(recording, &query, process);

        bool has_detail = query.from_ns >= info->detail_from_ns;
        assert_int_equal(recording_scan(recording, &query, step_ns, add_weight, &scanned_ns), 0);
        if (has_detail || step_ns)
            assert_int_equal(scanned_ns, expected_ns(&query, process, -1));
        if (has_detail)
            check_heat(recording, query, process, 1 + (query.to_ns - query.from_ns) / 4);
        query.from_ns = round_up(query.from_ns, MINUTE_NS);
        check_heat(recording, query, process, MINUTE_NS * (1 + round % 90));
    }
    recording_close(recording);
}

static int64_t count_of(struct store *store, const char *sql)
{
    return DATABASE_VALUE(store->database, -1, sql);
}

static void any_range_is_exact_across_rates_gaps_and_a_clock_set_back(void **state)
{
    uint64_t seed = 1;
    struct store *store = open_store((struct store_options){0});

    (void)state;
    record(store, &seed, START_NS, START_NS + 800 * MINUTE_NS, 200);
    assert_true(count_of(store, "SELECT count(*) FROM chunks WHERE level = 4") >= 2);
    store_close(store);
    store = open_store((struct store_options){.hertz = 1000});
    record(store, &seed, START_NS + 900 * MINUTE_NS, START_NS + 1000 * MINUTE_NS, 100);
    record(store, &seed, START_NS + 500 * MINUTE_NS, START_NS + 530 * MINUTE_NS, 50);
    assert_int_equal(count_of(store, "SELECT count(*) FROM stacks"), FUNCTIONS);
    assert_int_equal(count_of(store, "SELECT count(*) FROM frames"), FUNCTIONS + 1);
    check_queries(&seed);

    store_begin(store);
    retention_merge_oldest(store->database, 150 * KIB, 0);
    assert_null(store_commit(store));
    assert_true(count_of(store, "SELECT count(*) FROM chunks WHERE level = 1 AND NOT has_samples") >
                100);
    check_queries(&seed);
    store_close(store);
}

static void keep_drops_old_samples_and_what_only_they_used(void **state)
{
    static const int64_t keeps_s[] = {5, 95, 4000, 25000};
    uint64_t seed = 2;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(keeps_s); i++, fact_count = 0) {
        int64_t keep_ns = keeps_s[i] * SECOND, end_ns = START_NS + 2 * keep_ns + 130 * SECOND;
        struct store *store = open_store((struct store_options){.keep_ns = (uint64_t)keep_ns});

        store_begin(store);
        add(store, MODE_CPU, START_NS, NS_PER_SEC / 100, 0, 99);
        store_thread(store, store_process(store, &(struct sample_process){.pid = 5}), "gone");
        assert_null(store_commit(store));
        record(store, &seed, START_NS, end_ns, 1 + (int)keeps_s[i] / 100);
        assert_int_equal(count_of(store, "SELECT count(*) FROM frames WHERE name = 'f99'"), 0);
        assert_int_equal(count_of(store, "SELECT count(*) FROM processes WHERE pid = 5"), 0);
        assert_in_range(count_of(store, "SELECT min(from_ns) FROM spans"),
                        end_ns - keep_ns - MINUTE_NS, end_ns - keep_ns);
        assert_int_equal(count_of(store, "SELECT count(*) FROM chunks"),
                         count_of(store, "SELECT count(*) FROM bodies"));
        store_close(store);
        check_queries(&seed);
        unlink(path);
    }
}

static void max_size_holds_and_leaves_the_newest_exact(void **state)
{
    uint64_t seed = 3;
    struct store *store = open_store((struct store_options){.max_bytes = 192 * KIB});
    struct stat status;

    (void)state;
    for (int64_t from_ns = START_NS; from_ns < START_NS + 900 * MINUTE_NS;
         from_ns += 10 * MINUTE_NS) {
        record(store, &seed, from_ns, from_ns + 10 * MINUTE_NS, 100);
        assert_int_equal(stat(path, &status), 0);
        assert_in_range(status.st_size, 0, 192 * KIB);
    }
    assert_in_range(count_of(store, "SELECT min(from_ns) FROM spans"), START_NS + MINUTE_NS,
                    START_NS + 840 * MINUTE_NS);
    store_close(store);
    check_queries(&seed);
}

static uint64_t send_unsent(struct outbox *outbox, int most)
{
    uint64_t total_ns = 0;

    for (struct unsent_range range; most-- && outbox_next(outbox, &range) > 0;) {
        assert_int_equal(outbox_read(outbox, add_weight, &total_ns), 0);
        assert_true(outbox_mark_sent(outbox));
    }
    return total_ns;
}

static void each_sample_is_pushed_once_even_after_it_was_merged(void **state)
{
    uint64_t seed = 4;
    struct store *store = open_store((struct store_options){.is_pushed = true});
    struct outbox *outbox = outbox_open(store);
    struct recording_query all = {0, LAST_TIME_NS, .mode = MODE_CPU};

    (void)state;
    record(store, &seed, START_NS, START_NS + 100 * SECOND, 3);

    uint64_t sent_ns = send_unsent(outbox, 1000);
    record(store, &seed, START_NS + 100 * SECOND, START_NS + 900 * SECOND, 3);
    store_begin(store);
    retention_merge_oldest(store->database, 80 * KIB, 0);
    assert_null(store_commit(store));
    assert_true(count_of(store, "SELECT count(*) FROM chunks WHERE level = -1") > 0);
    assert_true(count_of(store, "SELECT count(*) FROM chunks WHERE level = 1 AND is_unsent") > 0);
    sent_ns += send_unsent(outbox, 1000);

    uint64_t cpu_ns = expected_ns(&all, -1, -1);
    all.mode = MODE_STALL;
    assert_int_equal(sent_ns, cpu_ns + expected_ns(&all, -1, -1));
    outbox_close(outbox);
    store_close(store);
    check_queries(&seed);
}

static void a_clock_set_forward_makes_a_gap_and_drops_nothing(void **state)
{
    struct store_options options = {.keep_ns = 3600 * NS_PER_SEC};
    struct store *store = open_store(options);
    struct recorder *recorder = recorder_new(store);
    struct stacks *stacks = stacks_new();
    uint32_t frame = stacks_add_frame(stacks, "spin", NULL, FRAME_USER);
    struct sample sample = {.weight_ns = NS_PER_SEC / 100,
                            .process = &processes[0],
                            .thread_name = "web",
                            .stack = stacks_add_stack(stacks, &frame, 1)};
    struct recorder_time now = {1000 * NS_PER_SEC, START_NS};
    struct profile *profile;
    uint64_t lost;

    (void)state;
    recorder_use_stacks(recorder, stacks);
    recorder_start(recorder, now);
    recorder_take_warning(recorder, "a flag is missing");
    recorder_take_loss(recorder, 7, START_NS + 1001 * SECOND);
    for (int i = 0; i < 100; i++) {
        now.origin_ns += i == 50 ? MINUTE_NS * 1440 * 365 : 0;
        sample.mono_ns = now.mono_ns + NS_PER_MS;
        sample.unix_ns = (int64_t)sample.mono_ns + now.origin_ns;
        recorder_take_sample(recorder, &sample);
        now.mono_ns += NS_PER_SEC / 10;
        recorder_advance(recorder, now);
    }
    assert_int_equal(recorder_finish(recorder, now), 0);
    recorder_free(recorder);
    stacks_free(stacks);
    store_close(store);

    struct recording *recording = recording_open(path);
    assert_int_equal(recording_info(recording)->span_count, 2);
    assert_string_equal(recording_info(recording)->warnings[0].text, "a flag is missing");
    assert_in_range(recording_covered_ns(recording, &RECORDING_EVERYTHING), 10 * SECOND,
                    10.1 * SECOND);
    assert_int_equal(recording_lost(recording, &RECORDING_EVERYTHING, &lost), 0);
    assert_int_equal(lost, 7);
    assert_int_equal(recording_profile(recording, &RECORDING_EVERYTHING, &profile), 0);
    assert_int_equal(profile->total, 100);
    profile_free(profile);
    recording_close(recording);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(any_range_is_exact_across_rates_gaps_and_a_clock_set_back),
        TEST(keep_drops_old_samples_and_what_only_they_used),
        TEST(max_size_holds_and_leaves_the_newest_exact),
        TEST(each_sample_is_pushed_once_even_after_it_was_merged),
        TEST(a_clock_set_forward_makes_a_gap_and_drops_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

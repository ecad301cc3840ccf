/* Disk and memory use through the recorder and back, against a table of what each second held. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "recording/retention.h"
#include "recording/usage.h"
#include "recording/writer.h"
#include "stacksample/recorder.h"
#include "support/seeded.h"

#define SECOND ((int64_t)NS_PER_SEC)
#define ORIGIN_NS (INT64_C(1797984000) * SECOND) /* a midnight */
#define FIRST 37
#define SECONDS 4500
#define PROCESSES 5

/* Sizes are those at the start of each second. */
static uint64_t written[SECONDS][PROCESSES], sizes[SECONDS + 1][PROCESSES];
static char folder[64], path[96];

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof(folder), "/tmp/tracekit-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/usage.db", folder);
    return 0;
}

static int tear_down(void **state)
{
    recording_close(*state);
    unlink(path);
    return rmdir(folder);
}

static struct sample_process process_of(int number)
{
    return (struct sample_process){100 + (uint32_t)number, 0, "db", "db -D /data", "/db.service"};
}

static void invent(uint64_t *seed)
{
    for (int second = 0; second < SECONDS; second++) {
        for (int i = 0; i < PROCESSES; i++) {
            uint64_t luck = seeded_below(seed, 300);

            written[second][i] = luck < 30 ? seeded_below(seed, 8 * GIB) : 0;
            sizes[second + 1][i] = luck == 0  ? 0
                                   : luck < 9 ? KIB * seeded_below(seed, 64 * MIB)
                                              : sizes[second][i];
        }
    }
}

static void add_second(struct recorder *recorder, int second)
{
    struct process_usage used[PROCESSES];
    struct device disk = {.name = "vda", .interval.of[DEVICE_WRITES] = 1};

    for (int i = 0; i < PROCESSES; i++) {
        used[i] = (struct process_usage){process_of(i),
                                         33,
                                         {{[USAGE_WRITE_BYTES] = written[second][i]}},
                                         sizes[second][i],
                                         sizes[second + 1][i]};
        disk.interval.of[DEVICE_WRITE_BYTES] += written[second][i];
    }
    recorder_take_usage(recorder,
                        &(struct usage_interval){second * NS_PER_SEC, (second + 1) * NS_PER_SEC,
                                                 ORIGIN_NS, used, PROCESSES,
                                                 &(struct devices){.list = &disk, .count = 1}});
    recorder_advance(recorder, (struct recorder_time){(second + 1) * NS_PER_SEC, ORIGIN_NS});
}

/* Then merges the oldest `merged_bytes` into minutes, and drops what is before `cutoff`. */
static struct recording *record(uint64_t seed, uint64_t merged_bytes, int cutoff)
{
    struct store *store = store_open(&(struct store_options){
        .path = path, .modes = 1, .hertz = 99, .has_usage = true, .skips_sync = true});
    struct recorder *recorder = recorder_new(store);

    invent(&seed);
    recorder_start(recorder, (struct recorder_time){FIRST * NS_PER_SEC, ORIGIN_NS});
    for (int second = FIRST; second < SECONDS; second++)
        add_second(recorder, second);
    recorder_take_kill(recorder, &(struct oom_kill){4000 * NS_PER_SEC,
                                                    ORIGIN_NS + 4000 * SECOND,
                                                    {999, 0, "hog", "hog --all", "/"},
                                                    3 * GIB});
    assert_int_equal(
        recorder_finish(recorder, (struct recorder_time){SECONDS * NS_PER_SEC, ORIGIN_NS}), 0);
    recorder_free(recorder);
    store_begin(store);
    retention_merge_oldest(store->database, merged_bytes, 0);
    retention_drop_before(store->database, ORIGIN_NS + cutoff * SECOND);
    retention_sweep(store->database, store->run);
    assert_null(store_commit(store));
    store_close(store);
    return recording_open(path);
}

static int second_of(int64_t unix_ns)
{
    return (int)later(FIRST, (unix_ns - ORIGIN_NS) / SECOND);
}

/* Of one process, or of all if it is negative. */
static uint64_t written_in(int from, int to, int process)
{
    uint64_t total = 0;

    for (int second = from; second < to; second++)
        for (int i = 0; i < PROCESSES; i++)
            total += process < 0 || i == process ? written[second][i] : 0;
    return total;
}

static struct recording_query range_of(int from, int to)
{
    return (struct recording_query){.from_ns = ORIGIN_NS + from * SECOND,
                                    .to_ns = ORIGIN_NS + to * SECOND};
}

static void check_range(struct recording *recording, int from, int to)
{
    struct recording_query query = range_of(from, to);
    struct recording_usage_row found[PROCESSES] = {0};
    struct devices devices = {0};
    struct recording_usage usage;

    assert_int_equal(recording_usage(recording, &query, &usage), 0);
    assert_true(usage.has_resident);
    assert_in_range(from - second_of(usage.from_ns), 0, 59);
    assert_in_range(second_of(usage.to_ns) - to, 0, 59);
    from = second_of(usage.from_ns);
    to = second_of(usage.to_ns);
    for (size_t i = 0; i < usage.count; i++) {
        assert_int_equal(usage.rows[i].process->uid, 33);
        found[usage.rows[i].process->pid - 100] = usage.rows[i];
    }
    free(usage.rows);
    for (int i = 0; i < PROCESSES; i++) {
        assert_int_equal(found[i].counts.of[USAGE_WRITE_BYTES], written_in(from, to, i));
        assert_int_equal(found[i].first_resident_bytes, sizes[from][i]);
        assert_int_equal(found[i].last_resident_bytes, sizes[to][i]);
    }
    assert_int_equal(recording_devices(recording, &query, &devices), 0);
    assert_int_equal(devices.list[0].interval.of[DEVICE_WRITES], to - from);
    assert_int_equal(devices_sum(&devices, true).of[DEVICE_WRITE_BYTES], written_in(from, to, -1));
    devices_release(&devices);
}

static void check_ranges(struct recording *recording, uint64_t seed, int first)
{
    check_range(recording, first, SECONDS);
    for (int i = 0; i < 200; i++) {
        int from = first + (int)seeded_below(&seed, (uint64_t)(SECONDS - first));
        int length = 1 + (int)seeded_below(&seed, i % 2 ? 90 : SECONDS);

        check_range(recording, from, (int)earlier(from + length, SECONDS));
    }
}

/* One process's, by `step` seconds from `first`. */
static void check_series(struct recording *recording, int first, int step)
{
    static struct recording_usage_bucket buckets[SECONDS];
    struct recording_query query = range_of(first, SECONDS);
    size_t count = (size_t)((SECONDS - first) / step);

    query.pids = &(pid_t){102};
    query.pid_count = 1;
    assert_int_equal(recording_usage_series(recording, &query, step * NS_PER_SEC, buckets, count),
                     0);
    for (size_t i = 0; i < count; i++, first += step) {
        assert_int_equal(buckets[i].covered_ns, step * SECOND);
        assert_int_equal(buckets[i].counts.of[USAGE_WRITE_BYTES],
                         written_in(first, first + step, 2));
        assert_int_equal(buckets[i].resident_bytes, sizes[first + step][2]);
    }
}

static void any_range_has_its_bytes_and_sizes(void **state)
{
    struct recording *recording = *state = record(1, 0, 0);

    check_ranges(recording, 1, FIRST);
    check_series(recording, FIRST, 1);
    check_series(recording, 60, 600);
}

static void merged_minutes_are_taken_whole_or_spread_evenly(void **state)
{
    struct recording *recording = *state = record(2, 30 * KIB, 0);
    struct recording_query query = range_of(120, 180);
    struct recording_usage_bucket halves[2];

    assert_in_range(second_of(recording_info(recording)->detail_from_ns), 180, SECONDS - 60);
    check_ranges(recording, 2, FIRST);
    check_series(recording, 60, 60);
    assert_int_equal(recording_usage_series(recording, &query, 30 * NS_PER_SEC, halves, 2), 0);
    assert_int_equal(halves[0].counts.of[USAGE_WRITE_BYTES], written_in(120, 180, -1) / 2);
    assert_int_equal(halves[1].counts.of[USAGE_WRITE_BYTES], (written_in(120, 180, -1) + 1) / 2);
}

static void dropping_the_oldest_leaves_sizes_names_and_kills(void **state)
{
    struct recording *recording = *state = record(3, 0, 900);
    const struct recording_info *info = recording_info(recording);
    struct recording_usage usage;

    check_ranges(recording, 3, 900 + 600);
    assert_int_equal(recording_usage(recording, &RECORDING_EVERYTHING, &usage), 0);
    assert_true(usage.has_resident);
    free(usage.rows);
    assert_int_equal(info->kill_count, 1);
    assert_string_equal(info->kills[0].process->cmdline, "hog --all");
    assert_int_equal(info->kills[0].resident_bytes, 3 * GIB);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(any_range_has_its_bytes_and_sizes),
        TEST(merged_minutes_are_taken_whole_or_spread_evenly),
        TEST(dropping_the_oldest_leaves_sizes_names_and_kills),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

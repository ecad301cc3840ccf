/*
 * viewer_script FILE HERTZ FROM_MS TO_MS: appends one run, of cpu and stall, to a recording. What
 * happened in it comes from stdin, a line at a time, with tabs between the fields:
 *
 *     cpu|stall  FROM_MS  TO_MS  EVERY_MS  PID  COMM  CGROUP  THREAD  OUTERMOST ... INNERMOST
 *     warning    AT_MS    TEXT
 *     lost       AT_MS    COUNT
 *
 * Each sample weighs one period. A frame whose name starts with "k:" is the kernel's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "recording/store.h"

struct samples {
    struct chunk_entry *entries;
    size_t count, capacity;
};

static int64_t ns_of(const char *ms)
{
    return strtoll(ms, NULL, 10) * (int64_t)NS_PER_MS;
}

static char *field(char **rest)
{
    if (!*rest)
        abort();
    return strsep(rest, "\t");
}

static uint64_t read_stack(struct store *store, char *rest)
{
    uint64_t frames[512];
    size_t depth = 0;

    while (rest && depth < ARRAY_LEN(frames)) {
        const char *name = field(&rest);

        frames[depth++] = strncmp(name, "k:", 2) == 0
                              ? store_frame(store, name + 2, "[kernel]", FRAME_KERNEL)
                              : store_frame(store, name, "/usr/bin/shop", FRAME_USER);
    }
    return store_stack(store, frames, depth);
}

static void read_samples(struct store *store, struct samples *samples, int64_t period_ns,
                         bool is_wait, char *rest)
{
    int64_t from_ns = ns_of(field(&rest)), to_ns = ns_of(field(&rest));
    int64_t every_ns = ns_of(field(&rest));
    struct sample_process process = {.pid = (uint32_t)strtoul(field(&rest), NULL, 10)};
    char cmdline[256];

    process.serial = process.pid;
    process.comm = field(&rest);
    process.cgroup = field(&rest);
    snprintf(cmdline, sizeof(cmdline), "%s --serve", process.comm);
    process.cmdline = cmdline;

    struct chunk_entry entry = {.weight = (uint64_t)period_ns};
    entry.thread = store_thread(store, store_process(store, &process), field(&rest));
    entry.stack = read_stack(store, rest);
    for (; from_ns < to_ns; from_ns += every_ns) {
        /* The store is told when a wait ended, and files it under when it began. */
        entry.unix_ns = from_ns + (is_wait ? period_ns : 0);
        if (ARRAY_RESERVE(samples->entries, samples->capacity, samples->count + 1))
            abort();
        samples->entries[samples->count++] = entry;
    }
}

int main(int argc, char **argv)
{
    struct samples samples[MODE_COUNT] = {0};
    char *line = NULL;
    size_t capacity = 0;

    if (argc != 5)
        return 2;

    struct store_options options = {.path = argv[1],
                                    .modes = 1U << MODE_CPU | 1U << MODE_STALL,
                                    .hertz = (unsigned)strtoul(argv[2], NULL, 10),
                                    .host = "shop-1",
                                    .skips_sync = true};
    struct store *store = store_open(&options);
    if (!store)
        return 1;

    store_begin(store);
    store_add_span(store, ns_of(argv[3]), ns_of(argv[4]));
    while (getline(&line, &capacity, stdin) > 0) {
        char *rest = line;

        line[strcspn(line, "\n")] = '\0';
        const char *kind = field(&rest);
        if (strcmp(kind, "warning") == 0) {
            int64_t at_ns = ns_of(field(&rest));
            store_add_warning(store, at_ns, field(&rest));
        } else if (strcmp(kind, "lost") == 0) {
            int64_t at_ns = ns_of(field(&rest));
            store_add_loss(store, at_ns, strtoull(field(&rest), NULL, 10));
        } else {
            bool is_wait = strcmp(kind, "stall") == 0;

            read_samples(store, &samples[is_wait ? MODE_STALL : MODE_CPU],
                         (int64_t)NS_PER_SEC / options.hertz, is_wait, rest);
        }
    }
    for (unsigned mode = 0; mode < MODE_COUNT; mode++) {
        if (samples[mode].count)
            store_add_samples(store, mode, samples[mode].entries, samples[mode].count);
        free(samples[mode].entries);
    }

    const char *failure = store_commit(store);
    if (!failure)
        failure = store_upkeep(store, ns_of(argv[4]));
    if (failure)
        fprintf(stderr, "%s\n", failure);
    store_close(store);
    free(line);
    return failure != NULL;
}

#include "walltime/bench.h"

#include "core/clock.h"
#include "core/file.h"
#include "core/units.h"

#define SOURCES "/sys/devices/system/clocksource/clocksource0/"
#define BATCH_READINGS 1000
#define TIME_PER_CLOCK_NS ((int64_t)(30 * NS_PER_MS))

static const struct {
    const char *name;
    clockid_t id;
} clocks[] = {
    {"monotonic", CLOCK_MONOTONIC},
    {"boottime", CLOCK_BOOTTIME},
    {"raw", CLOCK_MONOTONIC_RAW},
    {"realtime", CLOCK_REALTIME},
    {"tai", CLOCK_TAI},
    {"monotonic-coarse", CLOCK_MONOTONIC_COARSE},
    {"realtime-coarse", CLOCK_REALTIME_COARSE},
    {"process-cpu", CLOCK_PROCESS_CPUTIME_ID},
    {"thread-cpu", CLOCK_THREAD_CPUTIME_ID},
};

struct measurement {
    uint64_t batch_ns; /* the fastest batch: the one that nothing interrupted */
    uint64_t step_ns;  /* the least change between two readings */
};

static struct measurement measure(clockid_t clock)
{
    struct measurement best = {UINT64_MAX, UINT64_MAX};
    int64_t previous_ns = clock_read_ns(clock);
    int64_t now_ns = clock_read_ns(CLOCK_MONOTONIC), end_ns = now_ns + TIME_PER_CLOCK_NS;

    while (now_ns < end_ns) {
        int64_t start_ns = now_ns;

        for (int i = 0; i < BATCH_READINGS; i++) {
            int64_t reading_ns = clock_read_ns(clock);

            if (reading_ns > previous_ns)
                best.step_ns = min_u64(best.step_ns, (uint64_t)(reading_ns - previous_ns));
            previous_ns = reading_ns;
        }
        now_ns = clock_read_ns(CLOCK_MONOTONIC);
        best.batch_ns = min_u64(best.batch_ns, (uint64_t)(now_ns - start_ns));
    }
    return best;
}

static void print_source(struct out *out, const char *label, const char *path)
{
    char text[256];
    ssize_t length = file_read_text(path, text, sizeof(text));

    while (length > 0 && (text[length - 1] == '\n' || text[length - 1] == ' '))
        text[--length] = '\0';
    out_printf(out, "%s: %s\n", label, length > 0 ? text : "unknown");
}

void bench_clocks(struct out *out)
{
    out_printf(out, "%-16s %11s %11s %14s\n", "CLOCK", "COST", "RESOLUTION", "SMALLEST STEP");
    for (size_t i = 0; i < ARRAY_LEN(clocks); i++) {
        char resolution[UNITS_TEXT_BYTES], step[UNITS_TEXT_BYTES] = "-";
        struct timespec tick;

        if (clock_getres(clocks[i].id, &tick)) {
            out_printf(out, "%-16s %11s\n", clocks[i].name, "absent");
            continue;
        }

        struct measurement found = measure(clocks[i].id);
        format_duration(resolution, (uint64_t)tick.tv_sec * NS_PER_SEC + (uint64_t)tick.tv_nsec);
        if (found.step_ns != UINT64_MAX)
            format_duration(step, found.step_ns);
        out_printf(out, "%-16s %8.1f ns %11s %14s\n", clocks[i].name,
                   (double)found.batch_ns / BATCH_READINGS, resolution, step);
    }
    out_char(out, '\n');
    print_source(out, "clock source", SOURCES "current_clocksource");
    print_source(out, "available", SOURCES "available_clocksource");
}

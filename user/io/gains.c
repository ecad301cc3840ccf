#include "io/gains.h"

#include <errno.h>
#include <stdlib.h>

#include "core/table.h"
#include "core/util.h"

/* How long a thread that has vanished may take to send its last reading. */
#define EXIT_PATIENCE_NS (30 * NS_PER_SEC)

struct known_thread {
    struct io_counts counts;
    uint64_t missed_since_ns;
    bool was_read;
};

struct io_gains {
    struct table *threads; /* struct thread_serial to struct known_thread */
};

struct io_gains *io_gains_new(void)
{
    struct io_gains *gains = malloc(sizeof(*gains));

    if (!gains)
        return NULL;
    gains->threads = table_new(sizeof(struct thread_serial), sizeof(struct known_thread));
    if (gains->threads)
        return gains;
    free(gains);
    return NULL;
}

void io_gains_free(struct io_gains *gains)
{
    if (gains)
        table_free(gains->threads);
    free(gains);
}

void counters_advance(__u64 *known, const __u64 *now, __u64 *gain, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        __u64 value = now[i];

        gain[i] = value > known[i] ? value - known[i] : 0;
        known[i] += gain[i];
    }
}

int io_gains_take(struct io_gains *gains, const struct io_reading *reading, struct io_counts *gain)
{
    bool is_last = reading->flags & READING_IS_LAST;
    struct known_thread *thread = is_last ? table_find(gains->threads, &reading->serial)
                                          : table_insert(gains->threads, &reading->serial);

    if (thread) {
        counters_advance(thread->counts.of, reading->counts.of, gain->of, COUNTER_COUNT);
        thread->was_read = true;
        thread->missed_since_ns = 0;
        if (is_last && !(reading->flags & READING_HAS_LEFT))
            table_remove(gains->threads, &reading->serial);
        return 0;
    }
    if (!is_last)
        return -ENOMEM;
    if (reading->flags & READING_FOLLOWS_ANOTHER)
        return -ESTALE;
    *gain = reading->counts;
    return 0;
}

/* Their last reading was lost, and what it held is among the unnamed. */
void io_gains_forget_vanished(struct io_gains *gains, uint64_t snapshot_ns)
{
    for (struct table_cursor at = {0}; table_next(gains->threads, &at);) {
        struct known_thread *thread = at.value;

        if (thread->was_read)
            thread->was_read = false;
        else if (!thread->missed_since_ns)
            thread->missed_since_ns = snapshot_ns;
        else if (snapshot_ns - thread->missed_since_ns > EXIT_PATIENCE_NS)
            table_remove(gains->threads, at.key);
    }
}

#include "io/usage_book.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"
#include "io/gains.h"

/* Sizes flutter by a few pages all the time, and each change takes room in a recording. */
#define LEAST_CHANGE_BYTES (64 * KIB)
#define UNNAMED_COMM "(other)"

struct usage_key {
    uint64_t pid, start_ns;
};

/* A process under one set of names. `usage` points into `texts`, which it owns. */
struct usage_entry {
    struct process_usage usage;
    char *texts;
    uint64_t seen_ns;
};

struct usage_book {
    uint64_t page_bytes;
    struct io_gains *gains;
    struct table *living; /* struct usage_key to struct usage_entry */
    struct usage_entry *ended;
    size_t ended_count, ended_capacity;
    struct usage_counts unnamed;
    struct process_usage *listed;
    size_t listed_capacity;
};

struct usage_book *usage_book_new(uint64_t page_bytes)
{
    struct usage_book *book = malloc(sizeof(*book));

    if (!book)
        return NULL;
    *book = (struct usage_book){
        .page_bytes = page_bytes,
        .gains = io_gains_new(),
        .living = table_new(sizeof(struct usage_key), sizeof(struct usage_entry)),
    };
    if (book->gains && book->living)
        return book;
    usage_book_free(book);
    return NULL;
}

static void forget_ended(struct usage_book *book)
{
    while (book->ended_count)
        free(book->ended[--book->ended_count].texts);
}

void usage_book_free(struct usage_book *book)
{
    if (!book)
        return;
    for (struct table_cursor at = {0}; book->living && table_next(book->living, &at);)
        free(((struct usage_entry *)at.value)->texts);
    forget_ended(book);
    table_free(book->living);
    io_gains_free(book->gains);
    free(book->ended);
    free(book->listed);
    free(book);
}

/* Returns whether there was anything to add. */
static bool add_counts(struct usage_counts *into, const struct io_counts *gain)
{
    static const enum io_counter sources[USAGE_EXITS] = {
        [USAGE_READ_BYTES] = COUNT_DISK_READ_BYTES,
        [USAGE_WRITE_BYTES] = COUNT_DISK_WRITE_BYTES,
        [USAGE_CANCELLED_BYTES] = COUNT_CANCELLED_BYTES,
        [USAGE_MAJOR_FAULTS] = COUNT_MAJOR_FAULTS,
        [USAGE_IO_WAIT_NS] = COUNT_IO_WAIT_NS,
    };
    uint64_t any = 0;

    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        into->of[i] += gain->of[sources[i]];
        any |= gain->of[sources[i]];
    }
    return any;
}

/* Moves what the entry holds to those that have ended, and leaves it as zeroes. */
static int end_entry(struct usage_book *book, struct usage_entry *entry)
{
    int error = ARRAY_RESERVE(book->ended, book->ended_capacity, book->ended_count + 1);

    entry->usage.resident_after_bytes = 0;
    if (error || !entry->texts)
        free(entry->texts);
    else
        book->ended[book->ended_count++] = *entry;
    *entry = (struct usage_entry){0};
    return error;
}

static bool has_names(const struct usage_entry *entry, const struct sample_process *names)
{
    const struct sample_process *known = &entry->usage.process;

    /* A process that is on its way out may have lost its command line or its cgroup. */
    return entry->texts && !strcmp(known->comm, names->comm) &&
           (!*names->cmdline || !strcmp(known->cmdline, names->cmdline)) &&
           (!*names->cgroup || !strcmp(known->cgroup, names->cgroup));
}

/* To a recording, a process that changes a name is another one. Its memory goes with it. */
static int rename_entry(struct usage_book *book, struct usage_entry *entry,
                        const struct sample_process *names)
{
    uint64_t size_bytes = entry->usage.resident_after_bytes;
    char *texts = malloc(strlen(names->comm) + strlen(names->cmdline) + strlen(names->cgroup) + 3);

    if (!texts)
        return -ENOMEM;

    int error = end_entry(book, entry);
    char *cmdline = stpcpy(texts, names->comm) + 1, *cgroup = stpcpy(cmdline, names->cmdline) + 1;
    memcpy(cgroup, names->cgroup, strlen(names->cgroup) + 1);
    entry->texts = texts;
    entry->usage.process =
        (struct sample_process){names->pid, names->serial, texts, cmdline, cgroup};
    entry->usage.resident_after_bytes = size_bytes;
    return error;
}

static void resize(struct process_usage *usage, uint64_t size_bytes)
{
    uint64_t before_bytes = usage->resident_before_bytes;
    uint64_t change_bytes = max_u64(size_bytes, before_bytes) - min_u64(size_bytes, before_bytes);

    usage->resident_after_bytes =
        before_bytes && change_bytes < LEAST_CHANGE_BYTES ? before_bytes : size_bytes;
}

int usage_book_add(struct usage_book *book, const struct io_reading *reading,
                   const struct usage_namer *namer)
{
    const struct io_owner *owner = &reading->owner;
    struct usage_key key = {owner->pid, owner->process_start_ns};
    struct usage_entry *entry = table_find(book->living, &key);
    struct io_counts gain;
    int error = io_gains_take(book->gains, reading, &gain);

    if (error)
        return error;
    /* Most short-lived processes touch no disk, and a kernel thread has no memory either. */
    if (!entry && !reading->resident_pages && !add_counts(&(struct usage_counts){0}, &gain))
        return 0;
    entry = table_insert(book->living, &key);
    if (!entry)
        return -ENOMEM;

    struct sample_process names = namer->name(namer->context, owner);
    if (!has_names(entry, &names))
        error = rename_entry(book, entry, &names);
    entry->seen_ns = max_u64(entry->seen_ns, owner->seen_ns);
    entry->usage.uid = owner->uid;
    add_counts(&entry->usage.counts, &gain);
    if (!(reading->flags & READING_IS_LAST))
        resize(&entry->usage, reading->resident_pages * book->page_bytes);
    if (reading->flags & READING_ENDS_PROCESS)
        entry->usage.counts.of[USAGE_EXITS] = 1;
    if (!entry->texts || reading->flags & (READING_ENDS_PROCESS | READING_HAS_LEFT)) {
        error = end_entry(book, entry) ?: error;
        table_remove(book->living, &key);
    }
    return error;
}

void usage_book_add_unnamed(struct usage_book *book, const struct io_counts *counts, uint64_t exits)
{
    add_counts(&book->unnamed, counts);
    book->unnamed.of[USAGE_EXITS] += exits;
}

void usage_book_begin(struct usage_book *book)
{
    for (struct table_cursor at = {0}; table_next(book->living, &at);) {
        struct process_usage *usage = &((struct usage_entry *)at.value)->usage;

        usage->resident_before_bytes = usage->resident_after_bytes;
    }
}

void usage_book_end_vanished(struct usage_book *book, uint64_t snapshot_ns)
{
    io_gains_forget_vanished(book->gains, snapshot_ns);
    for (struct table_cursor at = {0}; table_next(book->living, &at);) {
        if (((struct usage_entry *)at.value)->seen_ns < snapshot_ns) {
            end_entry(book, at.value);
            table_remove(book->living, at.key);
        }
    }
}

int usage_book_close(struct usage_book *book, struct usage_interval *interval,
                     void (*visit)(void *context, const struct usage_interval *interval),
                     void *context)
{
    size_t count = 0;

    if (ARRAY_RESERVE(book->listed, book->listed_capacity,
                      table_count(book->living) + book->ended_count + 1))
        return -ENOMEM;
    for (struct table_cursor at = {0}; table_next(book->living, &at);) {
        struct process_usage *usage = &((struct usage_entry *)at.value)->usage;

        book->listed[count++] = *usage;
        usage->counts = (struct usage_counts){0};
        usage->resident_before_bytes = usage->resident_after_bytes;
    }
    for (size_t i = 0; i < book->ended_count; i++)
        book->listed[count++] = book->ended[i].usage;
    if (memcmp(&book->unnamed, &(struct usage_counts){0}, sizeof(book->unnamed)) != 0)
        book->listed[count++] =
            (struct process_usage){.process = {.comm = UNNAMED_COMM, .cmdline = "", .cgroup = ""},
                                   .counts = book->unnamed};
    interval->processes = book->listed;
    interval->process_count = count;
    visit(context, interval);
    forget_ended(book);
    book->unnamed = (struct usage_counts){0};
    return 0;
}

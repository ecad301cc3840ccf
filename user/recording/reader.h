/* What the files that implement recording.h share. A failure is left in the database. */
#pragma once

#include "recording/recording.h"
#include "recording/rows.h"

struct recording {
    struct database *database;
    struct recording_catalog *catalog;
    struct recording_info info;
    size_t span_capacity, warning_capacity, kill_capacity;
};

/* Takes over the connection, even if it fails. */
struct recording *recording_adopt(struct database *database);

/* The threads, processes and stacks that have been read from the file, by their ids there. */
struct recording_catalog *catalog_new(struct database *database);
void catalog_free(struct recording_catalog *catalog);
struct stacks *catalog_stacks(const struct recording_catalog *catalog);
size_t catalog_memory_bytes(const struct recording_catalog *catalog);

/* A copy that lasts as long as the catalog. */
const char *catalog_text(struct recording_catalog *catalog, const char *text);
/* These two give numbers in catalog_stacks(). */
uint32_t catalog_stack(struct recording_catalog *catalog, uint64_t stack);
uint32_t catalog_thread_name(struct recording_catalog *catalog, uint64_t thread);
/* Never NULL. */
const struct recording_process *catalog_process(struct recording_catalog *catalog, uint64_t thread);

/* A device's name or a request's label, with its enum name_kind. */
struct catalog_name {
    const char *text;
    unsigned kind;
};
struct catalog_name catalog_name(struct recording_catalog *catalog, uint64_t id);

bool query_has_filter(const struct recording_query *query);
/* Remembers its verdicts until catalog_start_query(). */
bool catalog_matches(struct recording_catalog *catalog, const struct recording_query *query,
                     uint64_t thread);
void catalog_start_query(struct recording_catalog *catalog);

/* Sums nanoseconds by thread and stack over whatever chunks make up a range. */
struct summation {
    struct recording *recording;
    const struct recording_query *query; /* for its filters */
    unsigned layer;
    bool ignores_stacks;
    struct table *tally;
    uint64_t *counters; /* if set, the USAGE_KEY_LIMIT sums over all threads go here instead */

    /* With neither, it only counts the chunks, and notes the last. */
    size_t chunk_count;
    struct chunk_row last_chunk;
};

/* With a tally, which the caller frees. */
struct summation summation_start(struct recording *recording, const struct recording_query *query,
                                 unsigned layer);
void summation_add_range(struct summation *summation, int64_t from_ns, int64_t to_ns);
void summation_add_weight(struct summation *summation, const struct chunk_entry *entry,
                          uint64_t weight);
void summation_add_row(struct summation *summation, const struct chunk_row *row, int64_t from_ns,
                       int64_t to_ns);
/* Visits the tally's entries as rows at `unix_ns`, and empties it. Returns as `visit` does. */
int summation_visit(struct summation *summation, int64_t unix_ns, recording_visit *visit,
                    void *context);

/* Sums a range and visits it as rows at `unix_ns`. Returns as `visit` does. */
int summation_visit_range(struct summation *summation, int64_t from_ns, int64_t to_ns,
                          int64_t unix_ns, recording_visit *visit, void *context);

/* The query's range within the recording, widened to take in merged minutes at its ends. */
void query_range(struct recording *recording, const struct recording_query *query, unsigned layer,
                 int64_t *from_ns, int64_t *to_ns);
bool minute_is_merged(struct recording *recording, unsigned layer, int64_t unix_ns);
bool span_has_layer(const struct recording_span *span, unsigned layer);
uint64_t layer_covered_ns(const struct recording *recording, unsigned layer, int64_t from_ns,
                          int64_t to_ns);
/* How much of a single sample lies in a range. */
uint64_t sample_weight_ns(const struct chunk_row *row, const struct chunk_entry *sample,
                          int64_t from_ns, int64_t to_ns);

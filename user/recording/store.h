/*
 * Writes a recording. For one thread at a time.
 *
 * Additions come between store_begin() and store_commit(), which reports their failures. Ids are
 * the file's own, and last until the next store_upkeep() that drops something.
 */
#pragma once

#include "recording/recording.h"
#include "recording/chunk.h"

struct store_options {
    const char *path; /* NULL for a temporary file with no name */
    unsigned modes, hertz;
    bool user_only, kernel_only;
    bool has_usage, has_requests;
    const char *host;      /* NULL for this machine's name */
    uint64_t keep_ns;      /* 0 for no limit */
    uint64_t max_bytes;    /* 0 for no limit */
    bool is_pushed;        /* marks what is added as still to be sent */
    bool defers_migration; /* an older file stays as it is until store_start() */
    bool skips_sync;       /* for a file that can be made again */
};

struct store;

/*
 * Creates or appends, migrates an older format, and keeps other recorders out. Explains on stderr
 * if it returns NULL.
 */
struct store *store_open(const struct store_options *options);
/* Does what `defers_migration` put off, before anything is added. Explains a failure on stderr. */
int store_start(struct store *store);
void store_close(struct store *store);
/* Closes the store, and removes the file if store_open() made it. */
void store_abandon(struct store *store);
/* Closes a temporary store and opens its file for reading. Explains on stderr if it fails. */
struct recording *store_into_recording(struct store *store);

/* Its options' limit on age, or 0. */
uint64_t store_keep_ns(const struct store *store);
/* For messages. */
const char *store_name(const struct store *store);

/* If the file was deleted, moved, cut short or wiped, this starts a new one, and warns. */
void store_begin(struct store *store);
/* Counts the files that it has written. Ids are of one file only. */
unsigned store_file_number(const struct store *store);

uint64_t store_frame_text(struct store *store, const struct frame_text *frame);
uint64_t store_frame(struct store *store, const char *name, const char *module,
                     enum frame_kind kind);
/* `frames` go from the outermost to the innermost. */
uint64_t store_stack(struct store *store, const uint64_t *frames, size_t count);
uint64_t store_process(struct store *store, const struct sample_process *process);
uint64_t store_thread(struct store *store, uint64_t process, const char *name);
void store_set_uid(struct store *store, uint64_t process, uint32_t uid);
/* `kind` is an enum name_kind. */
uint64_t store_name_id(struct store *store, unsigned kind, const char *text);

/*
 * Here a sample's `unix_ns` is when it ends and its `weight` is in nanoseconds or bytes, as
 * the sampler gives them. `layer` is a mode or an enum counter_layer. The array is left changed.
 */
void store_add_samples(struct store *store, unsigned layer, struct chunk_entry *samples,
                       size_t count);
/* Every process's thread, with its size in KiB as the weight. The array is left changed. */
void store_add_residents(struct store *store, int64_t unix_ns, struct chunk_entry *sizes,
                         size_t count);
void store_add_kill(struct store *store, int64_t unix_ns, uint64_t thread, uint64_t resident_bytes);

/* A slow request, as request_codec.h spells it. */
struct stored_request {
    int64_t unix_ns;
    uint64_t thread, label;
    struct stored_bytes head, explanation;
    const uint64_t *stacks;
    size_t stack_count;
};
void store_add_request(struct store *store, const struct stored_request *request);

/* Says that this time was recorded. Samples outside all spans may never be read. */
void store_add_span(struct store *store, int64_t from_ns, int64_t to_ns);
void store_add_warning(struct store *store, int64_t unix_ns, const char *text);
void store_add_loss(struct store *store, int64_t unix_ns, uint64_t count);
/* Makes the transaction fail. */
void store_out_of_memory(struct store *store);

/* These two return NULL; or why they failed, in which case the file is as it was. */
const char *store_commit(struct store *store);
/* Sums the periods that have finished, and applies the limits on age and size. */
const char *store_upkeep(struct store *store, int64_t now_ns);

/* Sums threads' readings into what each process did in an interval. It reads nothing itself. */
#pragma once

#include "bpf/io/io.h"
#include "io/usage.h"

struct usage_book;

struct usage_book *usage_book_new(uint64_t page_bytes);
void usage_book_free(struct usage_book *book);

/* Names the process of a reading that is worth keeping. The strings are copied. */
struct usage_namer {
    void *context;
    struct sample_process (*name)(void *context, const struct io_owner *owner);
};

/* Returns as io_gains_take() does. */
int usage_book_add(struct usage_book *book, const struct io_reading *reading,
                   const struct usage_namer *namer);
/* The I/O of threads whose last reading was lost. It goes to a process called "(other)". */
void usage_book_add_unnamed(struct usage_book *book, const struct io_counts *counts,
                            uint64_t exits);
/* Takes the sizes so far for those that the first interval began with. */
void usage_book_begin(struct usage_book *book);
/* After all living threads were read, from `snapshot_ns` on: ends the processes that had none. */
void usage_book_end_vanished(struct usage_book *book, uint64_t snapshot_ns);

/* Fills in the interval's processes, visits it, and starts the next. Returns 0 or -ENOMEM. */
int usage_book_close(struct usage_book *book, struct usage_interval *interval,
                     void (*visit)(void *context, const struct usage_interval *interval),
                     void *context);

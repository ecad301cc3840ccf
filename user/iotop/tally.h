/* The I/O of one row over some time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/iotop/iotop.h"
#include "core/histogram.h"

/* Start it as zeroes. */
struct tally {
    struct io_counts counts;
    struct histogram latency; /* of block requests, in nanoseconds */
    uint64_t exits;           /* of processes */
};

extern const char *const io_type_names[IO_TYPE_COUNT];

/* Returns 0 or -ENOMEM. */
int tally_add(struct tally *into, const struct tally *from);
void tally_reset(struct tally *tally);
/* Whether there was any I/O. An exit alone is none. */
bool tally_is_active(const struct tally *tally);

/* Over all types. */
uint64_t tally_bytes(const struct tally *tally, enum io_direction direction);
uint64_t tally_calls(const struct tally *tally, enum io_direction direction);
/* In both directions. */
uint64_t tally_type_bytes(const struct tally *tally, enum io_type type);
/* Logical and disk bytes together: what makes a row large or small. */
uint64_t tally_weight(const struct tally *tally);

/* Turns the threads' counters, which only grow, into what each did since its reading before. */
#pragma once

#include <stdint.h>

#include "bpf/io/io.h"

struct io_gains;

struct io_gains *io_gains_new(void);
void io_gains_free(struct io_gains *gains);

/*
 * Returns 0, -ENOMEM, or -ESTALE for a last reading that came so late that it cannot be told from
 * what was already counted.
 */
int io_gains_take(struct io_gains *gains, const struct io_reading *reading, struct io_counts *gain);
/* Every thread that was alive at `snapshot_ns` must have been read since the last call. */
void io_gains_forget_vanished(struct io_gains *gains, uint64_t snapshot_ns);

/* Raises `count` values of `known` to those of `now`, and gives what each one gained. */
void counters_advance(__u64 *known, const __u64 *now, __u64 *gain, unsigned count);

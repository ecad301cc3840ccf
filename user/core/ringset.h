/* Makes and maps the per-CPU rings of bpf/core/ring.bpf.h. Functions return 0 or a negative errno.
 */
#pragma once

#include <stddef.h>

#include "bpf/core/core.h"
#include "core/ring.h"
#include "core/util.h"

#define RING_LEAST_BYTES (4 * KIB)
#define RING_MOST_BYTES GIB
/* The default size shrinks on a large machine to keep all rings together under this. */
#define RINGS_DEFAULT_TOTAL_BYTES (256 * MIB)

struct bpf_object;
struct ringset_filler;

struct ringset {
    struct ring *rings; /* one for each CPU that was online */
    int *ring_fds;
    size_t ring_count;
    uint64_t ring_bytes;
    struct ring_state *states; /* one for each possible CPU */
    size_t cpu_count;

    int outer_fd;
    unsigned *ring_of_cpu;
    struct ringset_filler *fillers;
};

/* The size of each ring: `asked_bytes` rounded up, or else `default_bytes` under the ceiling. */
uint64_t ringset_choose_bytes(uint64_t asked_bytes, uint64_t default_bytes, size_t ring_count);

/* Before the object is loaded. `set` must be zeroes, and must be released even after a failure. */
int ringset_create(struct ringset *set, struct bpf_object *object, uint64_t asked_bytes,
                   uint64_t default_bytes);
/* After it is loaded. */
int ringset_map(struct ringset *set, struct bpf_object *object);
void ringset_release(struct ringset *set);

/* Asks producers for a wake-up. False if a ring is filling already, so that sleep must wait. */
bool ringset_prepare_to_sleep(struct ringset *set);
/* From now on producers neither reserve nor count losses. */
void ringset_close(struct ringset *set);

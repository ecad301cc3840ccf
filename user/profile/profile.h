/* Weighted stacks in memory: what every format but perf-script is written from. */
#pragma once

#include "profile/sample.h"
#include "profile/stacks.h"

/* "cpu", "offcpu", "stall", "wall" and a NULL. */
extern const char *const mode_names[MODE_COUNT + 1];

enum profile_unit {
    PROFILE_SAMPLES,      /* cpu and wall */
    PROFILE_MICROSECONDS, /* offcpu and stall */
    PROFILE_COUNTS,       /* read from a folded file, which does not say */
};

struct profile_entry {
    uint32_t thread_name; /* a name in `stacks`, drawn as the root of the stack; 0 for none */
    uint32_t stack;
    double value; /* in the profile's unit; it may have a fraction */
};

/* Read its fields freely; change `entries` only through profile_add(). */
struct profile {
    struct stacks *stacks; /* borrowed */
    enum sample_mode mode;
    enum profile_unit unit;
    uint64_t unit_ns;       /* the time that a value of 1 stands for; 0 for PROFILE_COUNTS */
    unsigned hertz;         /* the sampling rate; 0 for PROFILE_COUNTS */
    bool has_mixed_rates;   /* slower runs were weighted by time, and are given at `hertz` */
    int64_t from_ns, to_ns; /* Unix time that it covers; both 0 if that is unknown */

    struct profile_entry *entries; /* one for each thread name and stack, in no set order */
    size_t count;
    double total;

    size_t capacity;
    struct table *index;
};

/* A `hertz` of 0 makes a profile of PROFILE_COUNTS. */
struct profile *profile_new(struct stacks *stacks, enum sample_mode mode, unsigned hertz);
void profile_free(struct profile *profile);

/* Returns 0 or -ENOMEM. */
int profile_add(struct profile *profile, uint32_t thread_name, uint32_t stack, double value);
/* "samples", "microseconds" or "counts". */
const char *profile_unit_name(const struct profile *profile);

/* A function is a name and a kind, whatever object it is in. Recursion counts once in `total`. */
struct profile_function {
    uint32_t name, kind;
    uint32_t module; /* of the first frame seen */
    double self, total;
};

/* Sorted by self, then total, then name. The caller frees the array. Returns 0 or -ENOMEM. */
int profile_functions(const struct profile *profile, struct profile_function **functions,
                      size_t *count);

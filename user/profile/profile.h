/* Weighted stacks in memory: what every format but perf-script is written from. */
#pragma once

#include "profile/sample.h"
#include "profile/stacks.h"

enum profile_unit {
    PROFILE_SAMPLES,      /* cpu and wall */
    PROFILE_MICROSECONDS, /* offcpu and stall */
    PROFILE_COUNTS,       /* read from a file that does not say, or counts something else */
    PROFILE_BYTES,        /* memory and faults */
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
    /* The weight that a value of 1 stands for: so many nanoseconds, 1 byte or 1,000 thousandths. */
    union {
        uint64_t unit_weight, unit_ns;
    };
    const char *measure;    /* what another tool called it, if no mode says it: "cycles"; or NULL */
    unsigned hertz;         /* the sampling rate; 0 if there is none */
    bool has_mixed_rates;   /* slower runs were weighted by time, and are given at `hertz` */
    int64_t from_ns, to_ns; /* Unix time that it covers; both 0 if that is unknown */
    uint64_t recorded_ns;   /* how long it watched, less any gaps; 0 if that is unknown */

    struct profile_entry *entries; /* one for each thread name and stack, in no set order */
    size_t count;
    double total;

    size_t capacity;
    struct table *index;
};

/* In the modes that measure time, a `hertz` of 0 makes a profile of PROFILE_COUNTS. */
struct profile *profile_new(struct stacks *stacks, enum sample_mode mode, unsigned hertz);
/* With all that `model` says of itself, and no entries. */
struct profile *profile_new_like(const struct profile *model, struct stacks *stacks);
void profile_free(struct profile *profile);

/* Returns 0 or -ENOMEM. */
int profile_add(struct profile *profile, uint32_t thread_name, uint32_t stack, double value);
/* "samples", "microseconds", "bytes", "counts" or the `measure` that is counted. */
const char *profile_unit_name(const struct profile *profile);

bool profile_is_time(const struct profile *profile);

#define PROFILE_TEXT_BYTES 48
/* A value for people: "1905", "0.003", or for bytes "1.5 MiB". Returns `text`. */
const char *profile_format_value(char text[PROFILE_TEXT_BYTES], const struct profile *profile,
                                 double value);

/* What two profiles are compared by. */
enum profile_basis {
    PROFILE_BY_SHARE,  /* of each one's total */
    PROFILE_BY_RATE,   /* for each second recorded */
    PROFILE_BY_AMOUNT, /* as they stand */
};

/* Whether values of the two measure one thing, and for a rate whether both have a duration. */
bool profile_can_compare(const struct profile *a, const struct profile *b,
                         enum profile_basis basis);
/* What to multiply the profile's values by. Time comes out in seconds, so one busy CPU is 1. */
double profile_scale(const struct profile *profile, enum profile_basis basis);
/* A value that was so multiplied: "57.00%", "1.5 MiB/s", "2.5 s". Returns `text`. */
const char *profile_format_scaled(char text[PROFILE_TEXT_BYTES], const struct profile *profile,
                                  enum profile_basis basis, double scaled);
/* Whether that is a percentage. */
bool profile_is_percentage(const struct profile *profile, enum profile_basis basis);

/* A function is a name and a kind, whatever object it is in. Recursion counts once in `total`. */
struct profile_function {
    uint32_t name, kind;
    uint32_t module; /* of the first frame seen */
    double self, total;
};

/* The caller frees the array. Returns 0 or -ENOMEM. */
int profile_sum_functions(const struct profile *profile, struct profile_function **functions,
                          size_t *count);
/* The same, sorted by self, then total, then name. */
int profile_functions(const struct profile *profile, struct profile_function **functions,
                      size_t *count);

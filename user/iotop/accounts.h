/* All that there is to show, from the kernel or from a recording. */
#pragma once

#include "io/devices.h"
#include "iotop/ledger.h"
#include "iotop/losses.h"
#include "iotop/names.h"
#include "iotop/options.h"

/* A stretch of time that has been accounted for. */
struct period {
    uint64_t duration_ns;
    int64_t start_unix_ns; /* only from a recording, which may have gaps */
    int64_t end_unix_ns;
    struct losses losses;
};

/* Start it as zeroes. */
struct accounts {
    struct ledger *ledger;
    struct names *names;
    struct devices devices;
    struct period interval, total;
    bool is_recorded;   /* so only the columns that a recording has are known */
    const char *notice; /* something that this machine keeps from being counted, or NULL */
};

/* Whether some output shows this view. */
bool accounts_need_view(const struct options *options, enum view_kind kind);
/* Opens those views that are of tasks. Explains a failure on stderr. */
int accounts_open(struct accounts *accounts, const struct options *options,
                  struct ledger_options ledger);
/* Leaves it as zeroes. */
void accounts_release(struct accounts *accounts);

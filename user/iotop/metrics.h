/*
 * Counters in Prometheus's text format. A name that gets series keeps them for good, so none ever
 * falls; once the limit is reached, new names share the series labelled "(other)".
 */
#pragma once

#include "iotop/collector.h"

#define METRICS_DEFAULT_NAMES 200

struct metrics;

struct metrics *metrics_new(enum view_kind kind, size_t max_names);
void metrics_free(struct metrics *metrics);

/* Takes in the interval that was just closed. Returns 0 or -ENOMEM. */
int metrics_add_interval(struct metrics *metrics, const struct accounts *accounts);
void metrics_write(const struct metrics *metrics, const struct accounts *accounts, struct out *out);

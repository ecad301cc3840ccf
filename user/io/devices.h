/* What the block devices really did, from /proc/diskstats. It covers the whole machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/io/owner.h"

enum device_counter {
    DEVICE_READ_BYTES,
    DEVICE_WRITE_BYTES,
    DEVICE_READS,
    DEVICE_WRITES, /* discards too, though they have no bytes */
    DEVICE_BUSY_NS,
    DEVICE_WAIT_NS, /* summed over requests */
    DEVICE_COUNTER_COUNT,
};

struct device_counts {
    uint64_t of[DEVICE_COUNTER_COUNT];
};

struct device {
    uint32_t number;
    char name[32];
    bool is_partition;
    bool is_virtual; /* loop, device-mapper, md, zram: its traffic lands on another, or on none */
    struct device_counts last, interval, total;
};

/* Start it as zeroes. */
struct devices {
    struct device *list;
    size_t count, capacity;
    bool has_baseline;
};

/* Closes an interval. The first call only sets the baseline. Returns 0 or -ENOMEM. */
int devices_update(struct devices *devices);
void devices_release(struct devices *devices);

/* One line of the file. False if it is not one. */
bool device_parse(const char *line, struct device *device);

const struct device_counts *device_counts(const struct device *device, bool is_total);
/* Whether it is a whole device that did something. */
bool device_is_listed(const struct device *device, bool is_total);
/* Over the whole devices that are not virtual, so that no byte is counted twice. */
struct device_counts devices_sum(const struct devices *devices, bool is_total);

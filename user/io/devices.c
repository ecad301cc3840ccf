#include "io/devices.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/array.h"
#include "core/util.h"

#define SECTOR_BYTES 512

/* The numbers after the name. */
enum field {
    READS,
    READ_SECTORS = 2,
    READ_MS,
    WRITES,
    WRITE_SECTORS = 6,
    WRITE_MS,
    BUSY_MS = 9,
    DISCARDS = 11,
    DISCARD_MS = 14,
    FIELD_COUNT,
};

static bool take_number(const char **text, uint64_t *value)
{
    const char *start = *text;
    char *end;

    *value = strtoull(start, &end, 10);
    *text = end;
    return end != start;
}

bool device_parse(const char *line, struct device *device)
{
    uint64_t major, minor, field[FIELD_COUNT] = {0};

    if (!take_number(&line, &major) || !take_number(&line, &minor))
        return false;
    line += strspn(line, " ");

    size_t length = strcspn(line, " \n");
    if (length >= sizeof(device->name))
        return false;
    *device = (struct device){.number = (uint32_t)(major << DEVICE_MINOR_BITS | minor)};
    memcpy(device->name, line, length);
    line += length;
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!take_number(&line, &field[i]) && i <= BUSY_MS)
            return false;
    device->last = (struct device_counts){{
        [DEVICE_READ_BYTES] = field[READ_SECTORS] * SECTOR_BYTES,
        [DEVICE_WRITE_BYTES] = field[WRITE_SECTORS] * SECTOR_BYTES,
        [DEVICE_READS] = field[READS],
        [DEVICE_WRITES] = field[WRITES] + field[DISCARDS],
        [DEVICE_BUSY_NS] = field[BUSY_MS] * NS_PER_MS,
        [DEVICE_WAIT_NS] = (field[READ_MS] + field[WRITE_MS] + field[DISCARD_MS]) * NS_PER_MS,
    }};
    return true;
}

static bool sysfs_has(const struct device *device, const char *entry)
{
    char path[96];

    snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s", device->number >> DEVICE_MINOR_BITS,
             device->number & ((1U << DEVICE_MINOR_BITS) - 1), entry);
    return !access(path, F_OK);
}

/* The file keeps its order, so the search starts where the last one ended. */
static struct device *find(struct devices *devices, const struct device *wanted, size_t *cursor)
{
    for (size_t i = 0; i < devices->count; i++) {
        struct device *device = &devices->list[(*cursor)++ % devices->count];

        if (device->number == wanted->number && !strcmp(device->name, wanted->name))
            return device;
    }
    return NULL;
}

static struct device *append(struct devices *devices, const struct device *now)
{
    if (ARRAY_RESERVE(devices->list, devices->capacity, devices->count + 1))
        return NULL;

    struct device *device = &devices->list[devices->count++];
    *device = *now;
    device->is_partition = sysfs_has(device, "partition");
    device->is_virtual = !sysfs_has(device, "device");
    if (devices->has_baseline)
        device->last = (struct device_counts){0};
    return device;
}

int devices_update(struct devices *devices)
{
    FILE *file = fopen("/proc/diskstats", "re");
    char line[1024];
    size_t cursor = 0;
    int error = 0;

    for (size_t i = 0; i < devices->count; i++)
        devices->list[i].interval = (struct device_counts){0};
    while (file && !error && fgets(line, sizeof(line), file)) {
        struct device now, *device;

        if (!device_parse(line, &now))
            continue;
        device = devices->has_baseline ? find(devices, &now, &cursor) : NULL;
        if (!device)
            device = append(devices, &now);
        if (!device)
            error = -ENOMEM;
        /* A counter falls when its device is made anew, and the times wrap at 32 bits. */
        for (int i = 0; device && i < DEVICE_COUNTER_COUNT; i++) {
            device->interval.of[i] = now.last.of[i] - min_u64(device->last.of[i], now.last.of[i]);
            device->total.of[i] += device->interval.of[i];
            device->last.of[i] = now.last.of[i];
        }
    }
    if (file) {
        fclose(file);
        devices->has_baseline = true;
    }
    return error;
}

void devices_release(struct devices *devices)
{
    free(devices->list);
    *devices = (struct devices){0};
}

const struct device_counts *device_counts(const struct device *device, bool is_total)
{
    return is_total ? &device->total : &device->interval;
}

bool device_is_listed(const struct device *device, bool is_total)
{
    const uint64_t *counts = device_counts(device, is_total)->of;

    return !device->is_partition &&
           (counts[DEVICE_READS] || counts[DEVICE_WRITES] || counts[DEVICE_BUSY_NS]);
}

struct device_counts devices_sum(const struct devices *devices, bool is_total)
{
    struct device_counts sum = {0};

    for (size_t at = 0; at < devices->count; at++) {
        const struct device *device = &devices->list[at];

        for (int i = 0; !device->is_partition && !device->is_virtual && i < DEVICE_COUNTER_COUNT;
             i++)
            sum.of[i] += device_counts(device, is_total)->of[i];
    }
    return sum;
}

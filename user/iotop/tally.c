#include "iotop/tally.h"

const char *const io_type_names[IO_TYPE_COUNT] = {"file", "socket", "pipe", "tty", "other"};

int tally_add(struct tally *into, const struct tally *from)
{
    for (int i = 0; i < COUNTER_COUNT; i++)
        into->counts.of[i] += from->counts.of[i];
    into->exits += from->exits;
    return histogram_merge(&into->latency, &from->latency);
}

void tally_reset(struct tally *tally)
{
    histogram_reset(&tally->latency);
    *tally = (struct tally){0};
}

bool tally_is_active(const struct tally *tally)
{
    uint64_t any = tally->latency.count;

    for (int i = 0; i < COUNTER_COUNT; i++)
        any |= tally->counts.of[i];
    return any;
}

uint64_t tally_bytes(const struct tally *tally, enum io_direction direction)
{
    uint64_t sum = 0;

    for (int type = 0; type < IO_TYPE_COUNT; type++)
        sum += tally->counts.of[COUNT_BYTES(type, direction)];
    return sum;
}

uint64_t tally_calls(const struct tally *tally, enum io_direction direction)
{
    uint64_t sum = 0;

    for (int type = 0; type < IO_TYPE_COUNT; type++)
        sum += tally->counts.of[COUNT_CALLS(type, direction)];
    return sum;
}

uint64_t tally_type_bytes(const struct tally *tally, enum io_type type)
{
    return tally->counts.of[COUNT_BYTES(type, IO_READ)] +
           tally->counts.of[COUNT_BYTES(type, IO_WRITE)];
}

uint64_t tally_weight(const struct tally *tally)
{
    return tally_bytes(tally, IO_READ) + tally_bytes(tally, IO_WRITE) +
           tally->counts.of[COUNT_DISK_READ_BYTES] + tally->counts.of[COUNT_DISK_WRITE_BYTES];
}

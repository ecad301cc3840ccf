/* The consumer's view of one BPF ring buffer. Its layout is kernel ABI. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RING_HEADER_BYTES 8
#define RING_BUSY (UINT32_C(1) << 31)
#define RING_DISCARDED (UINT32_C(1) << 30)

/* Positions count bytes and never wrap. A record that passes the end of `data` runs straight on. */
struct ring {
    uint64_t *consumer_position;
    const uint64_t *producer_position;
    const char *data;
    uint64_t size_bytes;
};

static inline uint64_t ring_produced(const struct ring *ring)
{
    return __atomic_load_n(ring->producer_position, __ATOMIC_ACQUIRE);
}

/* The record's length and flags. Its bytes may be read once RING_BUSY is clear. */
static inline uint32_t ring_header(const struct ring *ring, uint64_t position)
{
    const void *header = ring->data + (position & (ring->size_bytes - 1));

    return __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
}

static inline const void *ring_payload(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size_bytes - 1)) + RING_HEADER_BYTES;
}

static inline uint32_t ring_payload_bytes(uint32_t header)
{
    return header & ~(RING_BUSY | RING_DISCARDED);
}

static inline uint64_t ring_footprint_bytes(uint32_t header)
{
    return (ring_payload_bytes(header) + RING_HEADER_BYTES + 7) & ~UINT64_C(7);
}

/* Gives everything before `position` back to the producers. */
static inline void ring_release(const struct ring *ring, uint64_t position)
{
    __atomic_store_n(ring->consumer_position, position, __ATOMIC_RELEASE);
}

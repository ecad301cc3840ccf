/* Cuts a stream into messages that start with their length. */
#pragma once

#include "requests/protocols/protocol.h"

struct packet {
    const uint8_t *header;
    const uint8_t *body; /* the first `kept_bytes` of it */
    size_t kept_bytes, size_bytes;
};

struct packet_format {
    uint8_t header_bytes;
    size_t most_kept_bytes;
    /* The size of the body, or a negative errno. */
    long (*measure)(const uint8_t *header);
    int (*take)(struct dialogue *dialogue, const struct packet *packet);
};

/* As dialogue_take(). */
int packets_take(struct dialogue *dialogue, struct dialogue_side *side,
                 const struct packet_format *format, const uint8_t *data, size_t size_bytes);

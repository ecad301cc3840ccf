#include "requests/protocols/packets.h"

/* Returns how many bytes it used, or a negative errno. */
static long take_header(struct dialogue *dialogue, struct dialogue_side *side,
                        const struct packet_format *format, const uint8_t *data, size_t size_bytes)
{
    struct packet_reader *reader = &side->packet;
    size_t used_bytes = min_u64(size_bytes, format->header_bytes - reader->header_bytes);

    if (!data)
        return -EMSGSIZE;
    if (!reader->header_bytes && side == &dialogue->requests)
        dialogue->message_start = dialogue->now;
    side->is_inside = true;
    memcpy(reader->header + reader->header_bytes, data, used_bytes);
    reader->header_bytes += used_bytes;
    if (reader->header_bytes < format->header_bytes)
        return (long)used_bytes;

    long body_bytes = format->measure(reader->header);
    reader->size_bytes = reader->left_bytes = (uint32_t)body_bytes;
    reader->is_cut = false;
    side->kept.size_bytes = 0;
    return body_bytes < 0 ? body_bytes : (long)used_bytes;
}

int packets_take(struct dialogue *dialogue, struct dialogue_side *side,
                 const struct packet_format *format, const uint8_t *data, size_t size_bytes)
{
    struct packet_reader *reader = &side->packet;

    while (size_bytes) {
        if (reader->header_bytes < format->header_bytes) {
            long header_bytes = take_header(dialogue, side, format, data, size_bytes);

            if (header_bytes < 0)
                return (int)header_bytes;
            data += header_bytes;
            size_bytes -= (size_t)header_bytes;
            if (reader->header_bytes < format->header_bytes)
                return 0;
        }

        size_t used_bytes = min_u64(size_bytes, reader->left_bytes);
        struct packet packet = {reader->header, data, min_u64(used_bytes, format->most_kept_bytes),
                                reader->size_bytes};
        if (!data || used_bytes < reader->size_bytes) {
            reader->is_cut |= !data;
            if (!reader->is_cut)
                dialogue_keep(side, data, used_bytes, format->most_kept_bytes);
            packet.body = (const uint8_t *)(side->kept.data ? side->kept.data : "");
            packet.kept_bytes = side->kept.size_bytes;
        }
        reader->left_bytes -= used_bytes;
        if (reader->left_bytes)
            return 0;
        reader->header_bytes = 0;
        side->is_inside = false;

        int error = format->take(dialogue, &packet);
        if (error)
            return error;
        if (data)
            data += used_bytes;
        size_bytes -= used_bytes;
    }
    return 0;
}

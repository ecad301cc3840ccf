/*
 * PostgreSQL's protocol 3. A request is a Query, or the messages up to an Execute, a Flush or a
 * Sync. One that a Sync follows lasts until the server is ready again, since it commits only then.
 */
#include "requests/protocols/packets.h"

#include "core/table.h"
#include "requests/protocols/sql.h"
#include "requests/protocols/statements.h"

#define HEADER_BYTES 5
#define MAX_MESSAGE_BYTES GIB
/* An error's code comes after its severity, twice. */
#define KEPT_RESPONSE_BYTES 128

enum step_kind {
    STEP_OTHER,
    STEP_PARSED,
    STEP_BOUND,
    STEP_QUERY,
};

/* The fields of a message, each of which ends with a NUL. */
struct message_field {
    const char *text;
    size_t size_bytes;
    bool is_cut;
};

static struct message_field field_at(const struct packet *packet, size_t offset)
{
    if (offset >= packet->kept_bytes)
        return (struct message_field){"", 0, true};

    const char *text = (const char *)packet->body + offset;
    size_t size_bytes = strnlen(text, packet->kept_bytes - offset);
    return (struct message_field){text, size_bytes, offset + size_bytes == packet->kept_bytes};
}

static uint64_t key_of(struct message_field name)
{
    return hash_bytes(name.text, name.size_bytes);
}

/* The request that the next message of the extended protocol belongs to. */
static struct open_request *current_step(struct dialogue *dialogue)
{
    struct open_request *request = dialogue->last;

    if (request && !request->is_complete)
        return request;
    request = dialogue_open(dialogue);
    if (request)
        request->is_silent = true;
    return request;
}

static void take_parse(struct dialogue *dialogue, struct open_request *request,
                       const struct packet *packet)
{
    struct message_field name = field_at(packet, 0), sql = field_at(packet, name.size_bytes + 1);

    sql_describe(dialogue, request, sql.text, sql.size_bytes, sql.is_cut);
    if (request->label)
        statements_add(dialogue, key_of(name), request->label);
    request->kind = STEP_PARSED;
    request->is_silent = false;
}

static void take_bind(struct dialogue *dialogue, struct open_request *request,
                      const struct packet *packet)
{
    struct message_field name = field_at(packet, field_at(packet, 0).size_bytes + 1);
    const char *label = name.is_cut ? NULL : statements_find(dialogue, key_of(name));

    if (label)
        open_request_label(request, "", label, strlen(label));
    else if (request->kind != STEP_PARSED)
        open_request_label(request, name.size_bytes ? "EXECUTE " : "EXECUTE", name.text,
                           name.size_bytes);
    request->kind = STEP_BOUND;
    request->is_silent = false;
}

static void complete(struct open_request *request)
{
    if (!request->is_complete && request->kind == STEP_PARSED)
        sql_mark_prepare(request);
    request->is_complete = true;
}

static int take_step(struct dialogue *dialogue, const struct packet *packet)
{
    struct open_request *request = current_step(dialogue);

    if (!request)
        return -ENOMEM;
    request->awaited++;
    switch (packet->header[0]) {
    case 'P':
        take_parse(dialogue, request, packet);
        break;
    case 'B':
        take_bind(dialogue, request, packet);
        break;
    case 'C':
        if (packet->kept_bytes && packet->body[0] == 'S')
            statements_remove(dialogue, key_of(field_at(packet, 1)));
        break;
    case 'E':
        if (request->kind != STEP_BOUND)
            open_request_label(request, "(more rows)", "", 0);
        request->is_silent = false;
        request->is_complete = true;
        break;
    default:
        break;
    }
    return 0;
}

static int take_query(struct dialogue *dialogue, const struct packet *packet)
{
    if (dialogue->last)
        complete(dialogue->last);

    struct open_request *request = dialogue_open(dialogue);
    struct message_field sql = field_at(packet, 0);
    if (!request)
        return -ENOMEM;
    request->kind = STEP_QUERY;
    request->is_complete = request->awaits_ready = true;
    if (packet->header[0] == 'Q')
        sql_describe(dialogue, request, sql.text, sql.size_bytes, sql.is_cut);
    else
        open_request_label(request, "(function call)", "", 0);
    return 0;
}

static int take_sync(struct dialogue *dialogue)
{
    struct open_request *request = dialogue->last;

    if (!request || request->awaits_ready)
        request = current_step(dialogue);
    if (!request)
        return -ENOMEM;
    complete(request);
    request->awaits_ready = true;
    return 0;
}

static void answer_if_done(struct dialogue *dialogue)
{
    const struct open_request *request = dialogue->first;

    if (request && request->is_complete && !request->awaited && !request->awaits_ready)
        dialogue_answer(dialogue);
}

static int take_from_client(struct dialogue *dialogue, const struct packet *packet)
{
    switch (packet->header[0]) {
    case 'Q':
    case 'F':
        return take_query(dialogue, packet);
    case 'P':
    case 'B':
    case 'D':
    case 'C':
    case 'E':
        return take_step(dialogue, packet);
    case 'S':
        return take_sync(dialogue);
    case 'H':
        if (dialogue->last)
            complete(dialogue->last);
        return 0;
    default: /* the data of COPY, a password, or the goodbye */
        return 0;
    }
}

static void take_error(struct open_request *request, const struct packet *packet)
{
    struct message_field field = field_at(packet, 0);

    for (size_t offset = 0; !field.is_cut && field.text[0] != 'C'; field = field_at(packet, offset))
        offset += field.size_bytes + 1;
    open_request_fail(request, field.is_cut ? "" : field.text + 1,
                      field.is_cut ? 0 : field.size_bytes - 1);
}

/* After an error the server skips all that comes before the next Sync. */
static int take_ready(struct dialogue *dialogue)
{
    const struct open_request *synced = dialogue->first;

    while (synced && !synced->awaits_ready)
        synced = synced->next;
    if (!synced)
        return -EPROTO;
    for (bool is_last = false; !is_last;) {
        struct open_request *request = dialogue->first;

        is_last = request->awaits_ready;
        if (request->awaited)
            open_request_fail(request, "SKIPPED", strlen("SKIPPED"));
        dialogue_answer(dialogue);
    }
    return 0;
}

static int take_from_server(struct dialogue *dialogue, const struct packet *packet)
{
    struct open_request *request = dialogue->first;

    switch (packet->header[0]) {
    case '1': /* one of these ends the answer to each message of the extended protocol */
    case '2':
    case '3':
    case 'T':
    case 'n':
    case 'C':
    case 'I':
    case 's':
        if (!request)
            return -EPROTO;
        request->awaited -= request->awaited > 0;
        answer_if_done(dialogue);
        return 0;
    case 'E':
        if (request)
            take_error(request, packet);
        return 0;
    case 'Z':
        return take_ready(dialogue);
    case 'G': /* a Sync that was sent before COPY's data is ignored */
        if (request && request->kind != STEP_QUERY)
            request->awaits_ready = false;
        return 0;
    case 'W':
        return -ENOTSUP;
    default:
        return 0;
    }
}

static long measure(const uint8_t *header, const char *types)
{
    uint32_t length = (uint32_t)header[1] << 24 | header[2] << 16 | header[3] << 8 | header[4];

    if (!header[0] || !strchr(types, header[0]) || length < 4 || length > MAX_MESSAGE_BYTES)
        return -EPROTO;
    return length - 4;
}

static long measure_from_client(const uint8_t *header)
{
    return measure(header, "QBESPDCHFXdcfp");
}

static long measure_from_server(const uint8_t *header)
{
    return measure(header, "DCZT123nIsEtNSAGHWVdcKRv");
}

int postgres_take_request(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    static const struct packet_format format = {HEADER_BYTES, DIALOGUE_KEPT_BYTES,
                                                measure_from_client, take_from_client};

    return packets_take(dialogue, &dialogue->requests, &format, data, size_bytes);
}

int postgres_take_response(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    static const struct packet_format format = {HEADER_BYTES, KEPT_RESPONSE_BYTES,
                                                measure_from_server, take_from_server};

    return packets_take(dialogue, &dialogue->responses, &format, data, size_bytes);
}

/*
 * The two streams of one connection, parsed into requests and paired with their responses. All four
 * protocols answer in order, so the open requests are a queue. It knows nothing of time or threads.
 */
#pragma once

#include <http_parser.h>
#include <string.h>

#include "core/util.h"
#include "requests/request.h"

#define REQUEST_STATUS_BYTES 16
#define SHORT_LABEL_BYTES 48
/* Of all connections together. */
#define DIALOGUE_MAX_OPEN 131072
/* A label is made from this much of a message. */
#define DIALOGUE_KEPT_BYTES 8192

/* How things stood when a request's first byte moved. The dialogue only copies it. */
struct request_mark {
    uint64_t mono_ns;
    uint64_t parts_ns[REQUEST_PART_COUNT];
    uint64_t calls, calls_ns;
    uint64_t parent_connection, parent_serial;
    uint32_t pid, tid;
};

struct open_request {
    struct open_request *next;
    struct request_mark start;
    char *label, *text; /* owned; either may be NULL */
    size_t text_bytes;
    char status[REQUEST_STATUS_BYTES];
    char short_label[SHORT_LABEL_BYTES]; /* `label` is here if it fits */
    bool is_error;
    bool is_silent; /* it has a response, but is no request to report */
    /* The protocol's own. */
    uint8_t kind;
    bool is_complete, awaits_ready;
    uint32_t awaited;
};

struct dialogue;

/* What all dialogues share. */
struct dialogue_commons {
    void (*answered)(struct dialogue *dialogue, struct open_request *request);
    size_t text_bytes; /* how much of each request's own text is wanted */
    size_t open_count, statement_bytes;
    struct open_request *spare; /* a list, since malloc() would cost more than the parsing */
    size_t spare_count;
};

struct http_reader {
    http_parser parser;
    uint64_t body_bytes; /* still to come in this body or chunk */
    uint64_t last_bytes; /* the latest in the low byte */
    bool seeks_end;      /* a chunk's size was in a gap */
};

struct resp_reader {
    uint64_t values_left, skip_bytes, number;
    uint32_t string_count;
    uint8_t type, first_type;
    bool is_negative, keeps_string;
};

/* For protocols whose messages start with their length. */
struct packet_reader {
    uint8_t header[5], header_bytes;
    uint32_t size_bytes, left_bytes;
    bool is_cut, continues;
    uint8_t phase;
};

struct dialogue_side {
    bool is_inside; /* a message has begun and not ended */
    struct kept_bytes {
        char *data;
        size_t size_bytes, capacity_bytes;
    } kept; /* the start of that message */
    union {
        struct http_reader http;
        struct resp_reader resp;
        struct packet_reader packet;
    };
};

struct dialogue {
    enum request_protocol protocol;
    struct dialogue_commons *commons;
    struct table *statements; /* see statements.h; the caller keeps it for the next dialogue */
    struct request_mark now;  /* the caller sets it before it gives bytes of requests */
    struct request_mark message_start;
    struct open_request *first, *last;
    struct dialogue_side requests, responses;
};

void dialogue_commons_release(struct dialogue_commons *commons);

/* Start it as zeroes. It may be used again after dialogue_clear(), and keeps its buffers. */
void dialogue_init(struct dialogue *dialogue, enum request_protocol protocol,
                   struct dialogue_commons *commons, struct table *statements);
/* Frees the open requests, and leaves `statements`. */
void dialogue_clear(struct dialogue *dialogue);
/* That, and the buffers. */
void dialogue_release(struct dialogue *dialogue);

/* Whether it holds nothing that a new dialogue would lack. */
static inline bool dialogue_is_idle(const struct dialogue *dialogue)
{
    return !dialogue->first && !dialogue->requests.is_inside && !dialogue->responses.is_inside;
}

/* For the parsers. */

/* Queues a request that began at `message_start`. NULL if there are too many. */
struct open_request *dialogue_open(struct dialogue *dialogue);
/* Reports the oldest open request, and frees it. Its status is "OK" unless one was set. */
void dialogue_answer(struct dialogue *dialogue);

/* The label is `prefix` and then `text`, cut to fit. Without memory it is left out. */
void open_request_label(struct open_request *request, const char *prefix, const char *text,
                        size_t size_bytes);
/* Keeps as much of the request's own text as is wanted, unless it may hold a password. */
void open_request_text(const struct dialogue *dialogue, struct open_request *request,
                       const char *text, size_t size_bytes);
/* The status is the capitals and digits that `code` starts with, or else "ERROR". */
void open_request_fail(struct open_request *request, const char *code, size_t size_bytes);
/* Adds to `kept`, up to `most_bytes` in all. */
void dialogue_keep(struct dialogue_side *side, const void *data, size_t size_bytes,
                   size_t most_bytes);

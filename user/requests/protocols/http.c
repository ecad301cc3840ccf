/* HTTP/1.x, through http-parser. Only the method, the URL and the status are ever kept. */
#include "requests/protocols/protocol.h"

#include <limits.h>

#include "core/digits.h"

#define LAST_CHUNK UINT64_C(0x0d0a300d0a0d0a) /* "\r\n0\r\n\r\n" */
#define LAST_CHUNK_MASK UINT64_C(0xffffffffffffff)
#define MALFORMED_URL "(malformed URL)"
#define HAS_NO_BODY 1 /* from on_headers_complete */

/* The parser never looks at a body, so this stands in for one that was not captured. */
static char filler[64 * KIB];

static struct dialogue *dialogue_of(const http_parser *parser)
{
    return parser->data;
}

static struct dialogue_side *side_of(const http_parser *parser)
{
    struct dialogue *dialogue = dialogue_of(parser);

    return parser == &dialogue->requests.http.parser ? &dialogue->requests : &dialogue->responses;
}

/* After a proxy's "http://user:password@". NULL if the password cannot be told from the rest. */
static const char *find_host(const char *url, size_t size_bytes, bool is_connect)
{
    struct http_parser_url parts;

    http_parser_url_init(&parts);
    if (http_parser_parse_url(url, size_bytes, is_connect, &parts) ||
        !(parts.field_set & 1 << UF_HOST))
        return NULL;

    const char *host = url + parts.field_data[UF_HOST].off;
    return host - (host > url && host[-1] == '[');
}

/* The host, if any, and the path, without its query or its parameters. */
static void label_request(struct dialogue *dialogue, struct open_request *request)
{
    const struct kept_bytes *kept = &dialogue->requests.kept;
    const char *url = kept->data ? kept->data : "", *end = url + kept->size_bytes;
    char method[32];

    if (url < end && *url != '/' && *url != '*')
        url = find_host(url, kept->size_bytes, request->kind == HTTP_CONNECT);
    if (!url) {
        url = MALFORMED_URL;
        end = url + strlen(url);
    }

    const char *path_end = url;
    while (path_end < end && *path_end != '?' && *path_end != '#' && *path_end != ';')
        path_end++;
    *put_str(put_str(method, http_method_str(request->kind)), " ") = '\0';
    open_request_label(request, method, url, (size_t)(path_end - url));
    open_request_text(dialogue, request, url, (size_t)(end - url));
}

static int on_begin(http_parser *parser)
{
    struct dialogue *dialogue = dialogue_of(parser);
    struct dialogue_side *side = side_of(parser);

    side->is_inside = true;
    if (side == &dialogue->responses)
        return !dialogue->first;
    side->kept.size_bytes = 0;
    dialogue->message_start = dialogue->now;
    return !dialogue_open(dialogue);
}

static int on_url(http_parser *parser, const char *text, size_t size_bytes)
{
    dialogue_keep(side_of(parser), text, size_bytes, DIALOGUE_KEPT_BYTES);
    return 0;
}

/* A server may answer, and so close the request, before it has read all of it. */
static void name_last_request(struct dialogue *dialogue)
{
    struct open_request *request = dialogue->last;

    if (!request || request->is_complete)
        return;
    request->is_complete = true;
    request->kind = (uint8_t)dialogue->requests.http.parser.method;
    label_request(dialogue, request);
}

static void expect_body(http_parser *parser)
{
    bool has_none = parser->flags & F_CHUNKED ||
                    (parser->content_length == ULLONG_MAX && parser->type == HTTP_REQUEST);

    side_of(parser)->http.body_bytes = has_none ? 0 : parser->content_length;
}

static int on_request_headers(http_parser *parser)
{
    name_last_request(dialogue_of(parser));
    expect_body(parser);
    return 0;
}

static bool is_interim(unsigned status)
{
    return status < HTTP_STATUS_OK && status != HTTP_STATUS_SWITCHING_PROTOCOLS;
}

static int on_response_headers(http_parser *parser)
{
    struct dialogue *dialogue = dialogue_of(parser);
    struct open_request *request = dialogue->first;
    unsigned status = parser->status_code;

    if (request == dialogue->last)
        name_last_request(dialogue);
    if (is_interim(status))
        return HAS_NO_BODY;
    *put_u64(request->status, status) = '\0';
    request->is_error = status >= HTTP_STATUS_INTERNAL_SERVER_ERROR;
    if (request->kind == HTTP_HEAD || status == HTTP_STATUS_SWITCHING_PROTOCOLS ||
        status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED ||
        (request->kind == HTTP_CONNECT && status < HTTP_STATUS_MULTIPLE_CHOICES))
        return HAS_NO_BODY;
    expect_body(parser);
    return 0;
}

static int on_chunk(http_parser *parser)
{
    side_of(parser)->http.body_bytes = parser->content_length;
    return 0;
}

static int on_body(http_parser *parser, const char *text, size_t size_bytes)
{
    (void)text;
    side_of(parser)->http.body_bytes -= size_bytes;
    return 0;
}

static int on_complete(http_parser *parser)
{
    http_parser_pause(parser, true);
    return 0;
}

static const http_parser_settings request_settings = {.on_message_begin = on_begin,
                                                      .on_url = on_url,
                                                      .on_headers_complete = on_request_headers,
                                                      .on_chunk_header = on_chunk,
                                                      .on_body = on_body,
                                                      .on_message_complete = on_complete};
static const http_parser_settings response_settings = {.on_message_begin = on_begin,
                                                       .on_headers_complete = on_response_headers,
                                                       .on_chunk_header = on_chunk,
                                                       .on_body = on_body,
                                                       .on_message_complete = on_complete};

static int end_message(struct dialogue *dialogue, struct dialogue_side *side)
{
    unsigned status = side->http.parser.status_code;

    side->is_inside = side->http.seeks_end = false;
    side->http.body_bytes = 0;
    if (side == &dialogue->requests || is_interim(status))
        return 0;

    bool is_tunnel =
        status == HTTP_STATUS_SWITCHING_PROTOCOLS ||
        (dialogue->first->kind == HTTP_CONNECT && status < HTTP_STATUS_MULTIPLE_CHOICES);
    dialogue_answer(dialogue);
    return is_tunnel ? -ENOTSUP : 0;
}

static int parse(struct dialogue *dialogue, struct dialogue_side *side, const char *text,
                 size_t size_bytes)
{
    bool is_request = side == &dialogue->requests;
    http_parser *parser = &side->http.parser;

    while (size_bytes) {
        if (!side->is_inside) {
            http_parser_init(parser, is_request ? HTTP_REQUEST : HTTP_RESPONSE);
            parser->data = dialogue;
        }

        size_t used_bytes = http_parser_execute(
            parser, is_request ? &request_settings : &response_settings, text, size_bytes);
        if (HTTP_PARSER_ERRNO(parser) != HPE_PAUSED)
            return HTTP_PARSER_ERRNO(parser) || used_bytes < size_bytes ? -EPROTO : 0;

        int error = end_message(dialogue, side);
        if (error)
            return error;
        text += used_bytes;
        size_bytes -= used_bytes;
    }
    return 0;
}

static int skip(struct dialogue *dialogue, struct dialogue_side *side, size_t size_bytes)
{
    struct http_reader *reader = &side->http;

    while (size_bytes && reader->body_bytes) {
        size_t part_bytes = min_u64(min_u64(size_bytes, reader->body_bytes), sizeof(filler));
        int error = parse(dialogue, side, filler, part_bytes);

        if (error)
            return error;
        size_bytes -= part_bytes;
    }
    if (!size_bytes)
        return 0;
    /* The headers have ended once the response has a status, or the request a label. */
    bool is_in_body = side == &dialogue->requests ? !dialogue->last || dialogue->last->is_complete
                                                  : dialogue->first && dialogue->first->status[0];
    if (!side->is_inside || !is_in_body || !(reader->parser.flags & F_CHUNKED))
        return -EMSGSIZE;
    reader->seeks_end = true;
    reader->last_bytes = 0;
    return 0;
}

/*
 * Once a chunk's size has been missed, the body ends with the first transfer that ends as a body
 * does. That is sound only while no other message can follow it in the same transfer.
 */
static int take(struct dialogue *dialogue, struct dialogue_side *side, const uint8_t *data,
                size_t size_bytes)
{
    struct http_reader *reader = &side->http;

    if (!reader->seeks_end)
        return data ? parse(dialogue, side, (const char *)data, size_bytes)
                    : skip(dialogue, side, size_bytes);
    if (!data)
        reader->last_bytes = 0;
    for (size_t i = size_bytes - min_u64(size_bytes, 8); data && i < size_bytes; i++)
        reader->last_bytes = reader->last_bytes << 8 | data[i];
    return 0;
}

int http_take_request(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    return take(dialogue, &dialogue->requests, data, size_bytes);
}

int http_take_response(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    return take(dialogue, &dialogue->responses, data, size_bytes);
}

int http_take_pause(struct dialogue *dialogue, bool is_request)
{
    struct dialogue_side *side = is_request ? &dialogue->requests : &dialogue->responses;

    if (!side->http.seeks_end)
        return 0;
    if (!is_request && dialogue->first != dialogue->last)
        return -EMSGSIZE;
    return (side->http.last_bytes & LAST_CHUNK_MASK) == LAST_CHUNK ? end_message(dialogue, side)
                                                                   : 0;
}

void http_take_end(struct dialogue *dialogue)
{
    struct dialogue_side *side = &dialogue->responses;

    if (dialogue->requests.kept.size_bytes)
        name_last_request(dialogue);
    if (!side->is_inside || side->http.seeks_end)
        return;
    /* A body with no length ends with the stream. */
    http_parser_execute(&side->http.parser, &response_settings, NULL, 0);
    if (HTTP_PARSER_ERRNO(&side->http.parser) == HPE_PAUSED)
        end_message(dialogue, side);
}

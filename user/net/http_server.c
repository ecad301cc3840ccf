#include "net/http_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "core/library.h"
#include "core/log.h"

#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 30U
/* Large answers are compressed, since the client is often at the far end of an SSH tunnel. */
#define COMPRESS_FROM_BYTES (32 * KIB)

struct http_server {
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;
};

static struct {
    LIBRARY_POINTER(MHD_start_daemon);
    LIBRARY_POINTER(MHD_stop_daemon);
    LIBRARY_POINTER(MHD_lookup_connection_value);
    LIBRARY_POINTER(MHD_create_response_from_buffer);
    LIBRARY_POINTER(MHD_add_response_header);
    LIBRARY_POINTER(MHD_queue_response);
    LIBRARY_POINTER(MHD_destroy_response);
} mhd;

const char *http_header(void *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(void *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Leaves `body` as it was if it fails. */
static bool compress_body(struct out *body)
{
    z_stream stream = {.next_in = (Bytef *)body->data, .avail_in = (uInt)body->size_bytes};
    struct out packed = OUT_MEMORY;
    const int gzip_window = 15 + 16;

    if (body->size_bytes > GIB ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    stream.next_out = (Bytef *)out_reserve(&packed, stream.avail_out);

    bool is_done = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (is_done) {
        out_commit(&packed, (char *)stream.next_out);
        out_free(body);
        *body = packed;
    } else {
        out_free(&packed);
    }
    deflateEnd(&stream);
    return is_done;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct out *body)
{
    const char *encodings = http_header(connection, "Accept-Encoding");
    bool is_compressed = body->size_bytes >= COMPRESS_FROM_BYTES && encodings &&
                         strstr(encodings, "gzip") && compress_body(body);
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Encoding", is_compressed ? "gzip" : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {"Cache-Control", "no-store"},
        /* The page has the rest of its policy inside it, so that a saved copy keeps it. */
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
    };
    struct MHD_Response *response =
        mhd.MHD_create_response_from_buffer(body->size_bytes, body->data, MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result = response ? MHD_YES : MHD_NO;

    for (size_t i = 0; result == MHD_YES && i < ARRAY_LEN(headers); i++)
        if (headers[i][1])
            result = mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = mhd.MHD_queue_response(connection, status, response);
    if (response)
        mhd.MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_bytes, void **state)
{
    const struct http_server *server = context;
    struct http_exchange exchange = {.path = url,
                                     .only_reads =
                                         !strcmp(method, "GET") || !strcmp(method, "HEAD"),
                                     .connection = connection,
                                     .type = "text/plain; charset=utf-8",
                                     .body = OUT_MEMORY};
    unsigned status = server->handler(server->context, &exchange);
    enum MHD_Result result = MHD_NO;

    (void)version, (void)upload, (void)upload_bytes, (void)state;
    if (exchange.body.error)
        log_no_memory();
    else
        result = respond(connection, status, exchange.type, &exchange.body);
    out_free(&exchange.body);
    return result;
}

static int start(struct http_server *server, const struct listener *listener)
{
    const struct library_symbol symbols[] = {
        LIBRARY_SYMBOL(mhd, MHD_start_daemon),
        LIBRARY_SYMBOL(mhd, MHD_stop_daemon),
        LIBRARY_SYMBOL(mhd, MHD_lookup_connection_value),
        LIBRARY_SYMBOL(mhd, MHD_create_response_from_buffer),
        LIBRARY_SYMBOL(mhd, MHD_add_response_header),
        LIBRARY_SYMBOL(mhd, MHD_queue_response),
        LIBRARY_SYMBOL(mhd, MHD_destroy_response),
    };

    if (library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, ARRAY_LEN(symbols)))
        return -ENOENT;
    /* With epoll the library misses a close that comes with the data, and keeps the slot. */
    server->daemon = mhd.MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listener->fd, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon)
        return 0;
    log_error("cannot serve on %s: %s; check the limits on descriptors and threads", listener->name,
              strerror(errno));
    return -EIO;
}

struct http_server *http_server_new(struct listener *listener, http_handler *handler, void *context)
{
    struct http_server *server = malloc(sizeof(*server));

    if (server)
        *server = (struct http_server){.handler = handler, .context = context};
    if (server ? start(server, listener) : log_no_memory()) {
        close(listener->fd);
        free(server);
        server = NULL;
    }
    listener->fd = -1;
    return server;
}

void http_server_free(struct http_server *server)
{
    if (server)
        mhd.MHD_stop_daemon(server->daemon);
    free(server);
}

#include "stacksample/viewer/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/log.h"
#include "core/library.h"
#include "stacksample/viewer/assets.h"

#define MOST_CONNECTIONS 64U
#define IDLE_TIMEOUT_SECONDS 60U
/* Large trees are compressed, since the browser is often at the far end of an SSH tunnel. */
#define COMPRESS_FROM_BYTES (32 * KIB)
#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct {
    LIBRARY_POINTER(MHD_start_daemon);
    LIBRARY_POINTER(MHD_stop_daemon);
    LIBRARY_POINTER(MHD_lookup_connection_value);
    LIBRARY_POINTER(MHD_create_response_from_buffer);
    LIBRARY_POINTER(MHD_add_response_header);
    LIBRARY_POINTER(MHD_queue_response);
    LIBRARY_POINTER(MHD_destroy_response);
} mhd;

static const char *get_header(struct MHD_Connection *connection, const char *name)
{
    return mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *get_parameter(void *connection, const char *name)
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
    const char *encodings = get_header(connection, "Accept-Encoding");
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

/* Writes the body and returns the status. */
static unsigned route(const struct http_options *options, struct MHD_Connection *connection,
                      const char *method, const char *url, struct out *body, const char **type)
{
    const char *path = request_after_token(url, options->token);

    if (!request_host_is_ours(get_header(connection, "Host"), options->host_names)) {
        out_str(body, "This host name is not served. Use an IP address or localhost, or give the "
                      "name to --listen.\n");
        return MHD_HTTP_FORBIDDEN;
    }
    if (!path || !*path) {
        out_str(body, "Open the whole address that `stacksample serve` printed, up to its last "
                      "slash. It changes at each start.\n");
        return MHD_HTTP_FORBIDDEN;
    }
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        out_str(body, "The recording is served read-only.\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (!path[1]) {
        out_str(body, viewer_page);
        *type = "text/html; charset=utf-8";
        return MHD_HTTP_OK;
    }

    unsigned status = api_answer(&options->api, path + 1, get_parameter, connection, body);
    if (status == MHD_HTTP_OK)
        *type = "application/json";
    return status;
}

static enum MHD_Result on_request(void *options, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_bytes, void **state)
{
    struct out body = OUT_MEMORY;
    const char *type = PLAIN_TEXT;

    (void)version, (void)upload, (void)upload_bytes, (void)state;
    unsigned status = route(options, connection, method, url, &body, &type);
    enum MHD_Result result = body.error ? MHD_NO : respond(connection, status, type, &body);

    if (body.error)
        log_no_memory();
    out_free(&body);
    return result;
}

struct MHD_Daemon *http_start(struct http_options *options)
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
        return NULL;

    struct MHD_Daemon *server = mhd.MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, options,
        MHD_OPTION_LISTEN_SOCKET, options->listen_fd, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!server)
        log_error("cannot start the web server");
    return server;
}

void http_stop(struct MHD_Daemon *server)
{
    mhd.MHD_stop_daemon(server);
}

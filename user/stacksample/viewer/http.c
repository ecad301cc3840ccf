#include "stacksample/viewer/http.h"

#include "stacksample/viewer/assets.h"

unsigned viewer_route(void *context, struct http_exchange *exchange)
{
    const struct http_options *options = context;
    struct out *body = &exchange->body;
    const char *path = question_after_token(exchange->path, options->token);

    if (!question_host_is_ours(http_header(exchange->connection, "Host"), options->host_names)) {
        out_str(body, "This host name is not served. Use an IP address or localhost, or give the "
                      "name to --listen.\n");
        return HTTP_FORBIDDEN;
    }
    if (!path || !*path) {
        out_str(body, "Open the whole address that `stacksample serve` printed, up to its last "
                      "slash. It changes at each start.\n");
        return HTTP_FORBIDDEN;
    }
    if (!exchange->only_reads) {
        out_str(body, "The recording is served read-only.\n");
        return HTTP_NOT_ALLOWED;
    }
    if (!path[1]) {
        out_str(body, viewer_page);
        exchange->type = "text/html; charset=utf-8";
        return HTTP_OK;
    }

    unsigned status =
        api_answer(&options->api, path + 1, http_parameter, exchange->connection, body);
    if (status == HTTP_OK)
        exchange->type = "application/json";
    return status;
}

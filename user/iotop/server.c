#include "iotop/server.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/log.h"
#include "net/http_server.h"

struct server {
    struct http_server *http;
    pthread_mutex_t lock;
    struct out page;
};

static unsigned answer(void *context, struct http_exchange *exchange)
{
    struct server *server = context;

    if (!exchange->only_reads || strcmp(exchange->path, "/metrics") != 0) {
        out_str(&exchange->body, "iotop-bpf answers GET /metrics\n");
        return exchange->only_reads ? HTTP_NOT_FOUND : HTTP_NOT_ALLOWED;
    }
    exchange->type = "text/plain; version=0.0.4; charset=utf-8";
    pthread_mutex_lock(&server->lock);
    out_bytes(&exchange->body, server->page.data, server->page.size_bytes);
    pthread_mutex_unlock(&server->lock);
    return HTTP_OK;
}

int server_publish(struct server *server, const struct out *page)
{
    pthread_mutex_lock(&server->lock);
    server->page.size_bytes = 0;
    out_bytes(&server->page, page->data, page->size_bytes);
    pthread_mutex_unlock(&server->lock);
    return page->error || server->page.error ? -ENOMEM : 0;
}

struct server *server_new(struct listener *listener, const struct out *first_page)
{
    struct server *server = malloc(sizeof(*server));

    if (server)
        *server = (struct server){.lock = PTHREAD_MUTEX_INITIALIZER, .page = OUT_MEMORY};
    if (!server || server_publish(server, first_page))
        log_no_memory();
    else if ((server->http = http_server_new(listener, answer, server)))
        return server;
    server_free(server);
    return NULL;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    http_server_free(server->http);
    out_free(&server->page);
    free(server);
}

#include "iotop/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"

#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 30U
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct server {
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock;
    struct MHD_Response *page; /* the library counts references, so clients share one copy */
};

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status)
{
    static char text[] = "iotop-bpf answers GET /metrics\n";
    struct MHD_Response *response =
        MHD_create_response_from_buffer(sizeof(text) - 1, text, MHD_RESPMEM_PERSISTENT);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **request)
{
    struct server *server = context;

    (void)version, (void)upload, (void)upload_bytes, (void)request;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (strcmp(url, "/metrics") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND);
    pthread_mutex_lock(&server->lock);

    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, server->page);
    pthread_mutex_unlock(&server->lock);
    return result;
}

int server_publish(struct server *server, const struct out *page)
{
    struct MHD_Response *response =
        page->error
            ? NULL
            : MHD_create_response_from_buffer(page->size_bytes, page->data, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return -ENOMEM;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, METRICS_TYPE);
    pthread_mutex_lock(&server->lock);

    struct MHD_Response *old = server->page;
    server->page = response;
    pthread_mutex_unlock(&server->lock);
    if (old)
        MHD_destroy_response(old);
    return 0;
}

struct server *server_new(struct listener *listener, const struct out *first_page)
{
    struct server *server = calloc(1, sizeof(*server));
    int fd = listener->fd;

    listener->fd = -1;
    if (server)
        pthread_mutex_init(&server->lock, NULL);
    if (!server || server_publish(server, first_page)) {
        log_no_memory();
        close(fd);
        server_free(server);
        return NULL;
    }
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                      answer, server, MHD_OPTION_LISTEN_SOCKET, fd,
                                      MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon)
        return server;
    log_error("cannot serve on %s: %s; check the limits on descriptors and threads", listener->name,
              strerror(errno));
    server_free(server);
    return NULL;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->page)
        MHD_destroy_response(server->page);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

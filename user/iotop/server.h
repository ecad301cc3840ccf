/* Serves one page at /metrics, from a thread of its own so that no client can delay the counting.
 */
#pragma once

#include "net/listen.h"
#include "core/out.h"

struct server;

/* Takes over the listener's socket, and sets it to -1. Says why on stderr if it returns NULL. */
struct server *server_new(struct listener *listener, const struct out *first_page);
void server_free(struct server *server);

/* Copies the page. Returns 0 or -ENOMEM. */
int server_publish(struct server *server, const struct out *page);

/* A listening TCP socket, from ADDR:PORT as a user types it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LISTEN_HOST_BYTES 256

struct listen_address {
    char host[LISTEN_HOST_BYTES]; /* without brackets; empty for every address */
    uint16_t port;                /* 0 lets the kernel choose */
};

/* For a usage error: "--listen takes " LISTEN_SYNTAX. */
#define LISTEN_SYNTAX "ADDR:PORT, such as 127.0.0.1:9100, [::1]:9100 or :9100 for every address"

/* "127.0.0.1:80", "[::1]:80", "localhost:80" or ":80". Returns 0 or -EINVAL. */
int listen_parse(const char *text, struct listen_address *address);

struct listener {
    int fd;        /* non-blocking and close-on-exec; the caller owns it */
    char name[80]; /* what was bound, in numbers and as in a URL: "[::1]:41234" */
    uint16_t port;
    bool is_loopback;
};

/* Returns 0, or explains on stderr and returns a negative errno. */
int listen_open(const struct listen_address *address, struct listener *listener);

#include "net/listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"
#include "core/units.h"

int listen_parse(const char *text, struct listen_address *address)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    if (!colon || parse_u64(colon + 1, &port) || port > UINT16_MAX)
        return -EINVAL;

    size_t length = (size_t)(colon - text);
    bool has_brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (has_brackets) {
        text++;
        length -= 2;
    }
    if (length >= sizeof(address->host) || strcspn(text, has_brackets ? "[] /" : "[] /:") < length)
        return -EINVAL;
    *address = (struct listen_address){.port = (uint16_t)port};
    memcpy(address->host, text, length);
    return 0;
}

static int bind_to(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (!bind(fd, place->ai_addr, place->ai_addrlen) && !listen(fd, SOMAXCONN))
        return fd;

    int error = -errno;
    close(fd);
    return error;
}

/* Only a missing address or family moves on to the next: a busy port must not be half served. */
static bool is_unavailable(int outcome)
{
    return outcome == -EAFNOSUPPORT || outcome == -EADDRNOTAVAIL;
}

static int bind_first(const struct addrinfo *places, int family)
{
    int fd = -EADDRNOTAVAIL;

    for (; places && is_unavailable(fd); places = places->ai_next)
        if (places->ai_family == family)
            fd = bind_to(places);
    return fd;
}

static void describe(struct listener *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};
    socklen_t size_bytes = sizeof(bound);
    char host[INET6_ADDRSTRLEN] = "";

    getsockname(listener->fd, &bound.any, &size_bytes);
    if (bound.any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &bound.v6.sin6_addr, host, sizeof(host));
        listener->port = ntohs(bound.v6.sin6_port);
        listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
        snprintf(listener->name, sizeof(listener->name), "[%s]:%u", host, listener->port);
    } else {
        inet_ntop(AF_INET, &bound.v4.sin_addr, host, sizeof(host));
        listener->port = ntohs(bound.v4.sin_port);
        listener->is_loopback = ntohl(bound.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == 127;
        snprintf(listener->name, sizeof(listener->name), "%s:%u", host, listener->port);
    }
}

static const char *remedy_for(int error)
{
    if (error == -EADDRINUSE)
        return "choose another port, or 0 for any";
    if (error == -EACCES)
        return "choose a port above 1023";
    if (error == -EMFILE)
        return "raise the limit with ulimit -n";
    return "give an address of this machine";
}

int listen_open(const struct listen_address *address, struct listener *listener)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *places;
    bool is_any = !address->host[0];
    char port[8];

    *listener = (struct listener){.fd = -1};
    snprintf(port, sizeof(port), "%u", address->port);

    int failure = getaddrinfo(is_any ? NULL : address->host, port, &hints, &places);
    if (failure) {
        log_error("cannot find the address %s: %s; give it in numbers", address->host,
                  gai_strerror(failure));
        return -EADDRNOTAVAIL;
    }

    /* IPv6's wildcard serves both families. */
    int fd = bind_first(places, is_any ? AF_INET6 : AF_INET);
    if (is_unavailable(fd))
        fd = bind_first(places, is_any ? AF_INET : AF_INET6);
    freeaddrinfo(places);
    if (fd < 0) {
        log_error("cannot listen on %s port %s: %s; %s", is_any ? "every address," : address->host,
                  port, strerror(-fd), remedy_for(fd));
        return fd;
    }
    listener->fd = fd;
    describe(listener);
    return 0;
}

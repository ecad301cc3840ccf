#include "requests/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "core/syscall_hooks.h"

#define PREFIX "request"

static const struct request_config socket_calls = {{
    [SYS_read] = SOCKET_CALL_READ,
    [SYS_recvfrom] = SOCKET_CALL_RECVFROM,
    [SYS_readv] = SOCKET_CALL_READV,
    [SYS_recvmsg] = SOCKET_CALL_RECVMSG,
    [SYS_accept] = SOCKET_CALL_ACCEPT,
    [SYS_accept4] = SOCKET_CALL_ACCEPT,
    [SYS_connect] = SOCKET_CALL_CONNECT,
    [SYS_shutdown] = SOCKET_CALL_SHUTDOWN,
    [SYS_write] = SOCKET_CALL_WRITE,
    [SYS_sendto] = SOCKET_CALL_WRITE,
    [SYS_writev] = SOCKET_CALL_WRITEV,
    [SYS_sendmsg] = SOCKET_CALL_SENDMSG,
    [SYS_sendfile] = SOCKET_CALL_SENDFILE,
    [SYS_splice] = SOCKET_CALL_SPLICE,
    [SYS_close] = SOCKET_CALL_CLOSE,
    [SYS_epoll_pwait] = SOCKET_CALL_EPOLL,
    [441] = SOCKET_CALL_EPOLL, /* epoll_pwait2, which older headers lack */
#ifdef SYS_epoll_wait
    [SYS_epoll_wait] = SOCKET_CALL_EPOLL,
#endif
}};

void request_programs_choose(struct bpf_object *object, struct request_config *config)
{
    struct bpf_program *program;
    struct bpf_map *map;

    bpf_object__for_each_program (program, object)
        if (!strncmp(bpf_program__name(program), PREFIX, strlen(PREFIX)))
            bpf_program__set_autoload(program, config);
    bpf_object__for_each_map (map, object)
        if (!strncmp(bpf_map__name(map), PREFIX, strlen(PREFIX)))
            bpf_map__set_autocreate(map, config);
    syscall_hooks_choose_named(object, "requests_", config);
    if (config)
        *config = socket_calls;
}

void request_programs_ignore(struct bpf_object *object, __u64 connection)
{
    int fd = bpf_object__find_map_fd_by_name(object, "request_sockets");
    struct socket_state state;

    if (bpf_map_lookup_elem(fd, &connection, &state))
        return;
    state.verdict = VERDICT_IRRELEVANT;
    bpf_map_update_elem(fd, &connection, &state, BPF_EXIST);
}

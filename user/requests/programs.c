#include "requests/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "core/syscall_hooks.h"

#define PREFIX "request"

static const struct request_config socket_calls = {{
    [SYS_read] = REQUEST_CALL_READ,
    [SYS_recvfrom] = REQUEST_CALL_RECVFROM,
    [SYS_readv] = REQUEST_CALL_READV,
    [SYS_recvmsg] = REQUEST_CALL_RECVMSG,
    [SYS_accept] = REQUEST_CALL_ACCEPT,
    [SYS_accept4] = REQUEST_CALL_ACCEPT,
    [SYS_connect] = REQUEST_CALL_CONNECT,
    [SYS_shutdown] = REQUEST_CALL_SHUTDOWN,
    [SYS_write] = REQUEST_CALL_WRITE,
    [SYS_sendto] = REQUEST_CALL_WRITE,
    [SYS_writev] = REQUEST_CALL_WRITEV,
    [SYS_sendmsg] = REQUEST_CALL_SENDMSG,
    [SYS_sendfile] = REQUEST_CALL_SENDFILE,
    [SYS_splice] = REQUEST_CALL_SPLICE,
    [SYS_mmap] = REQUEST_CALL_MMAP,
    [SYS_close] = REQUEST_CALL_CLOSE,
    [SYS_epoll_pwait] = REQUEST_CALL_POLL,
    /* Older headers lack these. */
    [425] = REQUEST_CALL_IO_URING, /* io_uring_setup */
    [426] = REQUEST_CALL_IO_URING, /* io_uring_enter */
    [441] = REQUEST_CALL_POLL,     /* epoll_pwait2 */
    [SYS_ppoll] = REQUEST_CALL_POLL,
    [SYS_pselect6] = REQUEST_CALL_POLL,
#ifdef SYS_epoll_wait
    [SYS_poll] = REQUEST_CALL_POLL,
    [SYS_select] = REQUEST_CALL_POLL,
    [SYS_epoll_wait] = REQUEST_CALL_POLL,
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

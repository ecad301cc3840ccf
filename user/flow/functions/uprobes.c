#include "flow/functions/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/thread.h"

/* Newer than libbpf 1.1 and its headers: BPF_TRACE_UPROBE_MULTI, and its part of union bpf_attr. */
#define ATTACH_UPROBE_MULTI 48
struct multi_link_request {
    __u32 program_fd, target_fd, attach_type, link_flags;
    __u64 path, offsets, counter_offsets, cookies;
    __u32 count, flags, pid, unused;
};

#define PROGRESS_EVERY_NS NS_PER_SEC

static atomic_size_t detachers, to_detach_count, detached_count;

int probe_set_add(struct probe_set *set, uint64_t address, uint64_t cookie)
{
    if (ARRAY_RESERVE(set->offsets, set->offset_capacity, set->count + 1) ||
        ARRAY_RESERVE(set->cookies, set->cookie_capacity, set->count + 1))
        return -ENOMEM;
    if (!object_address_to_offset(set->binary->object, address, &set->offsets[set->count]))
        return -EINVAL;
    set->cookies[set->count++] = cookie;
    return 0;
}

void probe_set_clear(struct probe_set *set)
{
    free(set->offsets);
    free(set->cookies);
}

static int create_multi_link(struct multi_link_request request)
{
    request.attach_type = ATTACH_UPROBE_MULTI;

    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
    return fd < 0 ? -errno : (int)fd;
}

/*
 * A directory gives EBADF where such links exist. At first their PID filter missed threads; the
 * fix for that came with a check that turns the answer into EINVAL for a negative PID.
 */
static bool has_multi_links(void)
{
    static const struct bpf_insn returns_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                                   {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", returns_zero, ARRAY_LEN(returns_zero),
                           &options);
    uint64_t offset = 0;

    if (fd < 0)
        return false;

    struct multi_link_request request = {.program_fd = (__u32)fd,
                                         .path = (uintptr_t) "/",
                                         .offsets = (uintptr_t)&offset,
                                         .count = 1};
    bool exist = create_multi_link(request) == -EBADF;
    request.pid = (__u32)-1;
    bool are_fixed = exist && create_multi_link(request) == -EINVAL;
    close(fd);
    return are_fixed;
}

void uprobes_prepare(struct bpf_program *program)
{
    if (has_multi_links())
        bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

static int keep(struct attachment *attachment, struct attached attached)
{
    if (!attached.link && attached.fd < 0)
        return attached.fd;
    attachment->list[attachment->count++] = attached;
    return 0;
}

static int keep_link(struct attachment *attachment, struct bpf_link *link)
{
    return keep(attachment, (struct attached){link, link ? -1 : -errno});
}

/* One probe at a time can take minutes, so this speaks even if stderr is no terminal. */
static void show_progress(uint64_t *shown_ns, const char *verb, size_t done, size_t total)
{
    uint64_t now_ns = clock_kernel_ns();

    if (now_ns - *shown_ns < PROGRESS_EVERY_NS)
        return;
    *shown_ns = now_ns;
    if (isatty(STDERR_FILENO))
        log_progress("%s probes: %zu of %zu", verb, done, total);
    else
        log_status("%s probes: %zu of %zu", verb, done, total);
}

int uprobes_attach(struct attachment *attachment, const struct probe_set *set, pid_t pid)
{
    const char *path = set->binary->fd_path;
    bool is_multi = bpf_program__expected_attach_type(set->program) == ATTACH_UPROBE_MULTI;

    if (ARRAY_RESERVE(attachment->list, attachment->capacity,
                      attachment->count + 1 + (is_multi ? 0 : set->count)))
        return -ENOMEM;
    if (set->usdt)
        return keep_link(attachment, bpf_program__attach_usdt(set->program, pid, path, "python",
                                                              set->usdt, NULL));
    if (is_multi)
        return keep(attachment,
                    (struct attached){.fd = create_multi_link((struct multi_link_request){
                                          .program_fd = (__u32)bpf_program__fd(set->program),
                                          .path = (uintptr_t)path,
                                          .offsets = (uintptr_t)set->offsets,
                                          .cookies = (uintptr_t)set->cookies,
                                          .count = (__u32)set->count,
                                          .pid = pid == EVERY_PROCESS ? 0 : (__u32)pid,
                                      })});

    uint64_t shown_ns = clock_kernel_ns();
    int error = 0;
    /* Backwards, so that a function's exits are in place before its entry. */
    for (size_t i = set->count; !error && i--;) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = set->cookies[i],
                    .ref_ctr_offset = set->semaphore_offset);

        error = keep_link(attachment, bpf_program__attach_uprobe_opts(set->program, pid, path,
                                                                      set->offsets[i], &options));
        show_progress(&shown_ns, "placing", set->count - i, set->count);
        if (stop_is_requested())
            error = -EINTR;
    }
    log_progress_end();
    return error;
}

static void detach(struct attachment *attachment)
{
    for (size_t i = 0; i < attachment->count; i++, detached_count++) {
        if (attachment->list[i].link)
            bpf_link__destroy(attachment->list[i].link);
        else
            close(attachment->list[i].fd);
    }
    free(attachment->list);
    *attachment = (struct attachment){0};
}

static void *detach_in_thread(void *attachment)
{
    detach(attachment);
    free(attachment);
    detachers--;
    return NULL;
}

void uprobes_detach_later(struct attachment *attachment)
{
    struct attachment *moved = attachment->count ? malloc(sizeof(*moved)) : NULL;
    pthread_t thread;

    to_detach_count += attachment->count;
    if (!moved) {
        detach(attachment);
        return;
    }
    *moved = *attachment;
    *attachment = (struct attachment){0};
    detachers++;
    if (thread_start(&thread, detach_in_thread, moved))
        detach_in_thread(moved);
    else
        pthread_detach(thread);
}

void uprobes_finish_detaching(void)
{
    for (uint64_t shown_ns = clock_kernel_ns(); detachers; usleep(1000))
        show_progress(&shown_ns, "removing", detached_count, to_detach_count);
    log_progress_end();
}

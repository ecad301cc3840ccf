#include "probes/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/thread.h"
#include "probes/sites.h"
#include "symbols/contents.h"

/* Newer than libbpf 1.1 and its headers: BPF_TRACE_UPROBE_MULTI, and its part of union bpf_attr. */
#define ATTACH_UPROBE_MULTI 48
#define MULTI_LINK_RETURNS 1
struct multi_link_request {
    __u32 program_fd, target_fd, attach_type, link_flags;
    __u64 path, offsets, counter_offsets, cookies;
    __u32 count, flags, pid, unused;
};

#define PROGRESS_EVERY_NS NS_PER_SEC

static atomic_size_t detachers, to_detach_count, detached_count;

static int add_probe(struct probe_set *set, struct uprobe probe)
{
    if (ARRAY_RESERVE(set->probes, set->capacity, set->count + 1))
        return -ENOMEM;
    probe.owner = set->owner;
    set->probes[set->count++] = probe;
    return 0;
}

int probe_set_add_raising(struct probe_set *set, uint64_t address, uint64_t semaphore,
                          uint64_t cookie)
{
    const struct object *object = set->file->object;
    struct uprobe probe = {.cookie = cookie};

    if (!object_address_to_offset(object, address, &probe.offset) ||
        (semaphore && !object_data_offset(object, semaphore, &probe.semaphore_offset)))
        return -EINVAL;
    return add_probe(set, probe);
}

int probe_set_add(struct probe_set *set, uint64_t address, uint64_t cookie)
{
    return probe_set_add_raising(set, address, 0, cookie);
}

int probe_set_add_uretprobe(struct probe_set *set, uint64_t address, uint64_t cookie)
{
    int error = probe_set_add(set, address, cookie);

    if (!error)
        set->probes[set->count - 1].is_return = true;
    return error;
}

int probe_set_add_usdt(struct probe_set *set, const char *provider, const char *name,
                       uint64_t cookie)
{
    set->usdt_provider = provider;
    set->usdt_name = name;
    return add_probe(set, (struct uprobe){.cookie = cookie});
}

const char *probe_set_add_export(struct probe_set *set, const char *name, uint64_t entry_cookie,
                                 uint64_t return_cookie)
{
    struct object *object = set->file->object;
    uint64_t address = object_find_export(object, name);
    struct site_list list = {0};
    struct symbol symbol;

    if (!address || !object_find_function(object, address, &symbol))
        return "it is not exported";

    struct instruction_decoder *decoder = instruction_decoder_new();
    const char *problem =
        decoder ? sites_find(decoder, object, &symbol, NULL, 0, &list) : strerror(ENOMEM);
    int error = problem || entry_cookie == NO_PROBE ? 0 : probe_set_add(set, address, entry_cookie);
    for (size_t i = 0; !problem && !error && return_cookie != NO_PROBE && i < list.count; i++)
        if (list.sites[i].probe.kinds == SITE_RETURN)
            error = probe_set_add(set, list.sites[i].address, return_cookie);
    instruction_decoder_free(decoder);
    free(list.sites);
    return error ? strerror(-error) : problem;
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

bool uprobes_share_links(const struct probe_set *set)
{
    return bpf_program__expected_attach_type(set->program) == ATTACH_UPROBE_MULTI;
}

static int keep(struct attachment *attachment, struct attached attached)
{
    if (!attached.link && attached.fd < 0)
        return attached.fd;
    attachment->list[attachment->count++] = attached;
    return 0;
}

static int keep_link(struct attachment *attachment, const struct probe_set *set,
                     const struct uprobe *probe, struct bpf_link *link)
{
    return keep(attachment, (struct attached){link, link ? -1 : -errno, probe->owner, set});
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

static int attach_together(struct attachment *attachment, const struct probe_set *set, pid_t pid,
                           bool are_returns)
{
    uint64_t *offsets = calloc(3 * set->count, sizeof(*offsets));
    uint32_t count = 0;

    if (!offsets)
        return -ENOMEM;

    uint64_t *cookies = offsets + set->count, *semaphores = cookies + set->count;
    for (size_t i = 0; i < set->count; i++) {
        if (set->probes[i].is_return != are_returns)
            continue;
        offsets[count] = set->probes[i].offset;
        semaphores[count] = set->probes[i].semaphore_offset;
        cookies[count++] =
            set->probes[i].cookie + ((uint64_t)set->generation << COOKIE_GENERATION_SHIFT);
    }

    struct multi_link_request request = {.program_fd = (__u32)bpf_program__fd(set->program),
                                         .path = (uintptr_t)set->file->fd_path,
                                         .offsets = (uintptr_t)offsets,
                                         .counter_offsets = (uintptr_t)semaphores,
                                         .cookies = (uintptr_t)cookies,
                                         .count = count,
                                         .flags = are_returns ? MULTI_LINK_RETURNS : 0,
                                         .pid = pid == EVERY_PROCESS ? 0 : (__u32)pid};
    int error =
        count ? keep(attachment, (struct attached){.fd = create_multi_link(request), .set = set})
              : 0;
    free(offsets);
    return error;
}

static int attach_one_by_one(struct attachment *attachment, const struct probe_set *set, pid_t tid,
                             struct attach_control control)
{
    uint64_t shown_ns = clock_kernel_ns();
    int error = 0;

    /* Backwards, so that a function's exits are in place before its entry. */
    for (size_t i = set->count; !error && i--;) {
        const struct uprobe *probe = &set->probes[i];
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->cookie,
                    .ref_ctr_offset = probe->semaphore_offset, .retprobe = probe->is_return);

        error = keep_link(attachment, set, probe,
                          bpf_program__attach_uprobe_opts(set->program, tid, set->file->fd_path,
                                                          probe->offset, &options));
        if (control.shows_progress)
            show_progress(&shown_ns, "placing", set->count - i, set->count);
        if (stop_is_requested() || (control.is_cancelled && *control.is_cancelled))
            error = -EINTR;
    }
    if (control.shows_progress)
        log_progress_end();
    return error;
}

int uprobes_attach(struct attachment *attachment, const struct probe_set *set, pid_t tid,
                   struct attach_control control)
{
    bool shares_links = uprobes_share_links(set);

    if (ARRAY_RESERVE(attachment->list, attachment->capacity,
                      attachment->count + (shares_links ? 2 : set->count)))
        return -ENOMEM;
    if (set->usdt_name) {
        LIBBPF_OPTS(bpf_usdt_opts, options, .usdt_cookie = set->probes[0].cookie);

        return keep_link(attachment, set, set->probes,
                         bpf_program__attach_usdt(set->program, tid, set->file->fd_path,
                                                  set->usdt_provider, set->usdt_name, &options));
    }
    if (!shares_links)
        return attach_one_by_one(attachment, set, tid, control);

    int error = attach_together(attachment, set, tid, true);
    return error ? error : attach_together(attachment, set, tid, false);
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

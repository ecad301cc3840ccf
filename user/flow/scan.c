#include "flow/scan.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "bpf/flow/flow.h"
#include "calls/fetch.h"
#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "flow.skel.h"
#include "process/memory.h"

#define READ_BYTES (64 * KIB)
#define LEAST_INTERVAL_NS (100 * NS_PER_MS)
#define MOST_INTERVAL_NS NS_PER_SEC
/* A scan visits every thread of the machine, so where they are many it runs less often. */
#define REST_PER_WORK 100
/* More than the kernel side's own margin. */
#define MARGIN_NS NS_PER_MS

struct call_scanner {
    struct flow_bpf *bpf;
    struct reorder *reorder;
    struct process_reader *reader;
    int link_fd;
    struct out found, whole;
    uint64_t entry_count;
    uint64_t began_ns, ended_ns, known_ns; /* the first two are of the latest scan */

    /* The last scan runs as the trace is detached, which another thread may do. */
    pthread_mutex_t lock;
    bool has_scanned_last;
    struct out found_last;
    int last_error;
};

static int read_iterator(struct call_scanner *scanner, enum call_scan mode, struct out *found)
{
    scanner->bpf->bss->call_scan = mode;

    int fd = bpf_iter_create(scanner->link_fd), error = fd < 0 ? fd : 0;
    while (!error) {
        char *at = out_reserve(found, READ_BYTES);
        ssize_t count = at ? read(fd, at, READ_BYTES) : 0;

        if (count > 0)
            out_commit(found, at + count);
        else if (!count)
            break;
        else if (errno != EINTR && errno != EAGAIN)
            error = -errno;
    }
    if (fd >= 0)
        close(fd);
    return error ? error : found->error;
}

static void scan_last(void *context)
{
    struct call_scanner *scanner = context;

    pthread_mutex_lock(&scanner->lock);
    scanner->last_error = read_iterator(scanner, SCAN_ALL, &scanner->found_last);
    scanner->has_scanned_last = true;
    pthread_mutex_unlock(&scanner->lock);
}

struct call_scanner *call_scanner_new(struct tracer *tracer, struct flow_bpf *bpf,
                                      struct reorder *reorder)
{
    struct bpf_link *link = bpf_program__attach_iter(bpf->progs.find_open_calls, NULL);

    if (tracer_keep_link(tracer, link, "look for calls in progress"))
        return NULL;

    struct call_scanner *scanner = malloc(sizeof(*scanner));
    if (!scanner) {
        log_no_memory();
        return NULL;
    }
    *scanner = (struct call_scanner){.bpf = bpf,
                                     .reorder = reorder,
                                     .link_fd = bpf_link__fd(link),
                                     .found = OUT_MEMORY,
                                     .whole = OUT_MEMORY,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .found_last = OUT_MEMORY};
    if (!tracer_on_detach(tracer, DETACH_RINGS_OPEN, scan_last, scanner))
        return scanner;
    free(scanner);
    return NULL;
}

void call_scanner_free(struct call_scanner *scanner)
{
    if (!scanner)
        return;
    process_reader_free(scanner->reader);
    out_free(&scanner->found);
    out_free(&scanner->whole);
    out_free(&scanner->found_last);
    free(scanner);
}

static size_t read_memory(void *context, const struct record *of, uint64_t address, void *data,
                          size_t size_bytes)
{
    struct call_scanner *scanner = context;

    if (!scanner->reader && !(scanner->reader = process_reader_new()))
        return 0;

    struct process_memory memory = {scanner->reader, (pid_t)of->pid, (pid_t)of->tid, of->mono_ns};
    ssize_t count = process_memory_read_bulk(&memory, address, data, size_bytes);
    return count < 0 ? 0 : (size_t)count;
}

static int take_call(struct call_scanner *scanner, const struct thread_name *name,
                     const struct call_entry *entry, uint64_t end_ns)
{
    size_t size_bytes = sizeof(*entry) + entry->item_bytes;
    uint64_t mono_ns = entry->entered_ns ? entry->entered_ns : entry->header.mono_ns;
    unsigned cpu = entry->entered_ns ? entry->entered_cpu : entry->header.cpu;

    if (!entry->header.sequence)
        return reorder_insert(scanner->reorder, &entry->header, size_bytes, end_ns, cpu);
    scanner->entry_count += entry->entered_ns != 0;
    call_fetch_items(&scanner->whole, entry, size_bytes, &scanner->bpf->rodata->calls_config,
                     (struct call_memory){scanner, read_memory});
    if (scanner->whole.error ||
        (!entry->entered_ns &&
         reorder_insert(scanner->reorder, &name->header, sizeof(*name), mono_ns, cpu)) ||
        reorder_insert(scanner->reorder, (const struct record *)scanner->whole.data,
                       scanner->whole.size_bytes, mono_ns, cpu))
        return -ENOMEM;
    if (!end_ns)
        return 0;

    /* The last scan also vouches that the call is open now. */
    struct call_entry open = *entry;
    open.header.sequence = 0;
    return reorder_insert(scanner->reorder, &open.header, sizeof(open), end_ns, cpu);
}

static int take_calls(struct call_scanner *scanner, struct out *found, int error, uint64_t end_ns)
{
    struct pair {
        struct thread_name name;
        struct call_entry entry;
    };

    for (size_t at = 0; !error && at + sizeof(struct pair) <= found->size_bytes;) {
        const struct pair *pair = (const struct pair *)(found->data + at);

        at += sizeof(*pair) + pair->entry.item_bytes;
        if (at <= found->size_bytes)
            error = take_call(scanner, &pair->name, &pair->entry, end_ns);
    }
    found->size_bytes = 0;
    return error ? loader_explain("look for calls in progress", error) : 0;
}

static int scan(struct call_scanner *scanner, enum call_scan mode)
{
    pthread_mutex_lock(&scanner->lock);
    scanner->began_ns = clock_kernel_ns();

    int error = scanner->has_scanned_last ? 0 : read_iterator(scanner, mode, &scanner->found);
    scanner->ended_ns = scanner->has_scanned_last ? UINT64_MAX : clock_kernel_ns();
    pthread_mutex_unlock(&scanner->lock);
    return take_calls(scanner, &scanner->found, error, 0);
}

int call_scanner_begin(struct call_scanner *scanner)
{
    int error = scan(scanner, SCAN_OLDER_THAN_TRACE);

    scanner->began_ns = scanner->ended_ns = 0;
    return error;
}

int call_scanner_poll(struct call_scanner *scanner, uint64_t horizon_ns, uint64_t *known_ns)
{
    uint64_t young_ns = scanner->bpf->rodata->calls_config.deferral.send_ns + MARGIN_NS;
    uint64_t rest_ns = (scanner->ended_ns - scanner->began_ns) * REST_PER_WORK;

    /* A call that the scan did not find had returned, and its exit is now in the stream. */
    bool is_absorbed = horizon_ns > scanner->ended_ns;
    if (is_absorbed)
        scanner->known_ns = scanner->began_ns - min_u64(scanner->began_ns, young_ns);
    *known_ns = scanner->known_ns;
    rest_ns = min_u64(max_u64(rest_ns, LEAST_INTERVAL_NS), MOST_INTERVAL_NS);
    return is_absorbed && horizon_ns - scanner->ended_ns >= rest_ns ? scan(scanner, SCAN_SLOW) : 0;
}

int call_scanner_finish(struct call_scanner *scanner, uint64_t end_ns)
{
    return take_calls(scanner, &scanner->found_last, scanner->last_error, end_ns);
}

uint64_t call_scanner_entry_count(const struct call_scanner *scanner)
{
    return scanner->entry_count;
}

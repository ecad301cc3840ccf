#include "process/sideband.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "core/util.h"

#define MOST_BYTES (512 * KIB)
#define LEAST_BYTES (32 * KIB)
#define TOTAL_BYTES (2 * MIB)
#define EVENT_MAX_BYTES (PATH_MAX + 256)

struct mapping_event {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size_bytes, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct sideband_buffer {
    struct perf_event_mmap_page *control;
    uint64_t head, tail;
    uint64_t next_ns; /* the stamp of the event at `tail`; UINT64_MAX if there is none */
};

struct sideband {
    struct sideband_sink sink;
    size_t cpu_count, page_bytes, data_bytes;
    struct sideband_buffer *earliest;
    struct sideband_buffer buffers[];
};

struct sideband *sideband_new(size_t cpu_count, const struct sideband_sink *sink)
{
    struct sideband *sideband =
        calloc(1, sizeof(*sideband) + cpu_count * sizeof(struct sideband_buffer));

    if (!sideband)
        return NULL;
    sideband->sink = *sink;
    sideband->cpu_count = cpu_count;
    sideband->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    sideband->data_bytes = MOST_BYTES;
    while (sideband->data_bytes > max_u64(LEAST_BYTES, sideband->page_bytes) &&
           sideband->data_bytes * cpu_count > TOTAL_BYTES)
        sideband->data_bytes /= 2;
    sideband_refresh(sideband);
    return sideband;
}

static void unmap(const struct sideband *sideband, struct sideband_buffer *buffer)
{
    if (buffer->control)
        munmap(buffer->control, sideband->page_bytes + sideband->data_bytes);
    *buffer = (struct sideband_buffer){.next_ns = UINT64_MAX};
}

void sideband_free(struct sideband *sideband)
{
    for (size_t cpu = 0; sideband && cpu < sideband->cpu_count; cpu++)
        unmap(sideband, &sideband->buffers[cpu]);
    free(sideband);
}

/*
 * Never ask for build IDs. Most kernels since 5.12 then set that flag on the records of other
 * listeners too, which crashes perf. For the same reason the flag means nothing on ours.
 */
struct perf_event_attr sideband_attributes(const struct sideband *sideband, bool wants_mappings)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TIME,
                                    .sample_id_all = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC,
                                    .mmap = wants_mappings,
                                    .mmap2 = wants_mappings,
                                    .comm = wants_mappings,
                                    .comm_exec = wants_mappings,
                                    .watermark = true,
                                    .wakeup_watermark = (uint32_t)sideband->data_bytes / 4};
}

int sideband_attach(struct sideband *sideband, size_t cpu, int fd)
{
    void *address = mmap(NULL, sideband->page_bytes + sideband->data_bytes, PROT_READ | PROT_WRITE,
                         MAP_SHARED, fd, 0);

    if (address == MAP_FAILED)
        return -errno;
    unmap(sideband, &sideband->buffers[cpu]);
    sideband->buffers[cpu].control = address;
    return 0;
}

static void copy_out(const struct sideband *sideband, const struct sideband_buffer *buffer,
                     uint64_t position, void *data, size_t size_bytes)
{
    const char *start = (const char *)buffer->control + sideband->page_bytes;
    size_t offset = position & (sideband->data_bytes - 1);
    size_t first_bytes = min_u64(size_bytes, sideband->data_bytes - offset);

    memcpy(data, start + offset, first_bytes);
    memcpy((char *)data + first_bytes, start, size_bytes - first_bytes);
}

static size_t next_event_bytes(const struct sideband *sideband,
                               const struct sideband_buffer *buffer)
{
    struct perf_event_header header;

    copy_out(sideband, buffer, buffer->tail, &header, sizeof(header));
    return max_u64(header.size, sizeof(header));
}

/* Every event ends with its stamp. */
static void read_next_stamp(const struct sideband *sideband, struct sideband_buffer *buffer)
{
    buffer->next_ns = UINT64_MAX;
    if (buffer->control && buffer->tail < buffer->head)
        copy_out(sideband, buffer,
                 buffer->tail + next_event_bytes(sideband, buffer) - sizeof(uint64_t),
                 &buffer->next_ns, sizeof(uint64_t));
}

static void find_earliest(struct sideband *sideband)
{
    sideband->earliest = sideband->buffers;
    for (size_t cpu = 1; cpu < sideband->cpu_count; cpu++)
        if (sideband->buffers[cpu].next_ns < sideband->earliest->next_ns)
            sideband->earliest = &sideband->buffers[cpu];
}

void sideband_refresh(struct sideband *sideband)
{
    for (size_t cpu = 0; cpu < sideband->cpu_count; cpu++) {
        struct sideband_buffer *buffer = &sideband->buffers[cpu];

        if (buffer->control)
            buffer->head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
        read_next_stamp(sideband, buffer);
    }
    find_earliest(sideband);
}

static void tell_mapping(const struct sideband_sink *sink, struct mapping_event *event)
{
    struct mapping mapping = {.start = event->start,
                              .end = event->start + event->size_bytes,
                              .offset = event->offset,
                              .device = makedev(event->major, event->minor),
                              .inode = event->inode,
                              .generation = event->generation,
                              .path = strcmp(event->path, "//anon") ? event->path : ""};

    maps_trim_deleted(event->path);
    sink->mapping(sink->context, (pid_t)event->pid, (pid_t)event->tid, &mapping);
}

static void tell(const struct sideband_sink *sink, struct mapping_event *event)
{
    if (event->header.type == PERF_RECORD_MMAP2)
        tell_mapping(sink, event);
    else if (event->header.type == PERF_RECORD_COMM &&
             event->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        sink->exec(sink->context, (pid_t)event->pid);
    else if (event->header.type == PERF_RECORD_LOST)
        sink->gap(sink->context);
}

void sideband_deliver(struct sideband *sideband, uint64_t mono_ns)
{
    while (sideband->earliest->next_ns < mono_ns) {
        struct sideband_buffer *buffer = sideband->earliest;
        size_t size_bytes = next_event_bytes(sideband, buffer);
        _Alignas(uint64_t) char event[EVENT_MAX_BYTES + 1];

        if (size_bytes <= EVENT_MAX_BYTES) {
            copy_out(sideband, buffer, buffer->tail, event, size_bytes);
            event[size_bytes] = '\0';
            tell(&sideband->sink, (void *)event);
        }
        buffer->tail += size_bytes;
        __atomic_store_n(&buffer->control->data_tail, buffer->tail, __ATOMIC_RELEASE);
        read_next_stamp(sideband, buffer);
        find_earliest(sideband);
    }
}

#include "core/ringset.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/cpus.h"
#include "core/thread.h"

/*
 * Each store into a map of maps waits for an RCU grace period. Threads let those waits overlap
 * with each other and with the loading of the programs.
 */
#define MAX_FILLERS 32

struct ringset_filler {
    const struct ringset *set;
    unsigned first_ring;
    pthread_t thread;
    bool is_running;
    int error;
};

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

uint64_t ringset_choose_bytes(uint64_t asked_bytes, uint64_t default_bytes, size_t ring_count)
{
    uint64_t size_bytes = page_bytes();

    while (size_bytes < (asked_bytes ? asked_bytes : default_bytes))
        size_bytes *= 2;
    while (!asked_bytes && size_bytes > 256 * KIB &&
           size_bytes * ring_count > RINGS_DEFAULT_TOTAL_BYTES)
        size_bytes /= 2;
    return size_bytes;
}

/* A ring takes any number of producers, so a CPU that comes online later shares another's. */
static int assign_rings(struct ringset *set)
{
    bool *is_online = cpus_online(&set->cpu_count);

    if (!is_online)
        return -errno;
    set->ring_of_cpu = calloc(set->cpu_count, sizeof(*set->ring_of_cpu));
    if (set->ring_of_cpu) {
        for (size_t cpu = 0; cpu < set->cpu_count; cpu++)
            if (is_online[cpu])
                set->ring_of_cpu[cpu] = (unsigned)set->ring_count++;
        for (size_t cpu = 0; cpu < set->cpu_count && set->ring_count; cpu++)
            if (!is_online[cpu])
                set->ring_of_cpu[cpu] = (unsigned)(cpu % set->ring_count);
    }
    free(is_online);
    return !set->ring_of_cpu ? -ENOMEM : set->ring_count ? 0 : -ENODEV;
}

static int create_ring(uint64_t size_bytes)
{
    return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "tracekit_ring", 0, 0, (__u32)size_bytes, NULL);
}

static void *fill(void *argument)
{
    struct ringset_filler *filler = argument;
    const struct ringset *set = filler->set;

    for (size_t i = filler->first_ring; i < set->ring_count && !filler->error; i += MAX_FILLERS) {
        set->ring_fds[i] = create_ring(set->ring_bytes);
        if (set->ring_fds[i] < 0)
            filler->error = set->ring_fds[i];
        for (unsigned cpu = 0; cpu < set->cpu_count && !filler->error; cpu++)
            if (set->ring_of_cpu[cpu] == i)
                filler->error =
                    bpf_map_update_elem(set->outer_fd, &cpu, &set->ring_fds[i], BPF_ANY);
    }
    return NULL;
}

static void start_fillers(struct ringset *set)
{
    for (unsigned i = 0; i < MAX_FILLERS && i < set->ring_count; i++) {
        struct ringset_filler *filler = &set->fillers[i];

        *filler = (struct ringset_filler){.set = set, .first_ring = i};
        filler->is_running = !thread_start(&filler->thread, fill, filler);
        if (!filler->is_running)
            fill(filler);
    }
}

static int join_fillers(struct ringset *set)
{
    int error = 0;

    for (unsigned i = 0; set->fillers && i < MAX_FILLERS; i++) {
        if (set->fillers[i].is_running)
            pthread_join(set->fillers[i].thread, NULL);
        set->fillers[i].is_running = false;
        error = error ? error : set->fillers[i].error;
    }
    return error;
}

int ringset_create(struct ringset *set, struct bpf_object *object, uint64_t asked_bytes,
                   uint64_t default_bytes)
{
    int error = assign_rings(set);

    if (error)
        return error;
    set->ring_bytes = ringset_choose_bytes(asked_bytes, default_bytes, set->ring_count);
    set->rings = calloc(set->ring_count, sizeof(*set->rings));
    set->ring_fds = calloc(set->ring_count, sizeof(*set->ring_fds));
    set->fillers = calloc(MAX_FILLERS, sizeof(*set->fillers));
    if (!set->rings || !set->ring_fds || !set->fillers)
        return -ENOMEM;

    /* Only a pattern, so that the fillers can clear the real rings while the programs load. */
    int pattern_fd = create_ring(page_bytes());
    if (pattern_fd < 0)
        return pattern_fd;

    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (__u32)pattern_fd);
    set->outer_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "rings", sizeof(__u32), sizeof(int),
                                   (__u32)set->cpu_count, &options);
    close(pattern_fd);
    if (set->outer_fd < 0)
        return set->outer_fd;
    start_fillers(set);
    error = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "rings"), set->outer_fd);
    return error ? error
                 : bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring_states"),
                                            (__u32)set->cpu_count);
}

/* The producer's page, the data, and as much of the data's second mapping as a record can use. */
static size_t readable_bytes(const struct ringset *set)
{
    return page_bytes() + set->ring_bytes + min_u64(set->ring_bytes, RECORD_MAX_BYTES);
}

static void *map_shared(int fd, size_t size_bytes, int protection, size_t offset)
{
    void *address = mmap(NULL, size_bytes, protection, MAP_SHARED, fd, (off_t)offset);

    if (address == MAP_FAILED)
        return NULL;
    /* Spares the fork of CMD from copying page tables. */
    madvise(address, size_bytes, MADV_DONTFORK);
    return address;
}

int ringset_map(struct ringset *set, struct bpf_object *object)
{
    int error = join_fillers(set);

    if (error)
        return error;
    for (size_t i = 0; i < set->ring_count; i++) {
        struct ring *ring = &set->rings[i];
        int fd = set->ring_fds[i];

        ring->consumer_position = map_shared(fd, page_bytes(), PROT_READ | PROT_WRITE, 0);
        ring->producer_position = map_shared(fd, readable_bytes(set), PROT_READ, page_bytes());
        if (!ring->consumer_position || !ring->producer_position)
            return -errno;
        ring->data = (const char *)ring->producer_position + page_bytes();
        ring->size_bytes = set->ring_bytes;
    }
    set->states = map_shared(bpf_object__find_map_fd_by_name(object, "ring_states"),
                             set->cpu_count * sizeof(*set->states), PROT_READ | PROT_WRITE, 0);
    return set->states ? 0 : -errno;
}

void ringset_release(struct ringset *set)
{
    join_fillers(set);
    for (size_t i = 0; set->rings && set->ring_fds && i < set->ring_count; i++) {
        if (set->rings[i].consumer_position)
            munmap(set->rings[i].consumer_position, page_bytes());
        if (set->rings[i].producer_position)
            munmap((void *)set->rings[i].producer_position, readable_bytes(set));
        if (set->ring_fds[i] > 0)
            close(set->ring_fds[i]);
    }
    if (set->states)
        munmap(set->states, set->cpu_count * sizeof(*set->states));
    if (set->outer_fd > 0)
        close(set->outer_fd);
    free(set->rings);
    free(set->ring_fds);
    free(set->ring_of_cpu);
    free(set->fillers);
    *set = (struct ringset){0};
}

bool ringset_prepare_to_sleep(struct ringset *set)
{
    for (size_t cpu = 0; set->states && cpu < set->cpu_count; cpu++)
        if (!__atomic_load_n(&set->states[cpu].consumer_sleeps, __ATOMIC_RELAXED))
            __atomic_store_n(&set->states[cpu].consumer_sleeps, true, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < set->ring_count; i++)
        if (ring_produced(&set->rings[i]) - *set->rings[i].consumer_position >= set->ring_bytes / 8)
            return false;
    return true;
}

void ringset_close(struct ringset *set)
{
    for (size_t cpu = 0; set->states && cpu < set->cpu_count; cpu++)
        __atomic_store_n(&set->states[cpu].is_closed, true, __ATOMIC_SEQ_CST);
}

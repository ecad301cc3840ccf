#include "core/verification.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "bpf/core/core.h"
#include "core/array.h"
#include "core/cpus.h"
#include "core/thread.h"
#include "core/util.h"

/* A smaller program loads in little more time than its stand-in. */
#define LEAST_INSTRUCTIONS 250
/* No object has more large programs than would keep these busy. */
#define MOST_THREADS 4

struct deferred_program {
    struct bpf_program *program;
    struct bpf_insn *code; /* owned */
    size_t instruction_count;
    struct bpf_prog_load_opts options;
    int error;
};

/* libbpf's section handlers are global, so this is too. */
static struct {
    struct deferred_program *programs;
    size_t count, capacity, next;
} queue;

int verification_defer(struct bpf_program *program, struct bpf_prog_load_opts *options)
{
    struct bpf_insn empty[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    size_t count = bpf_program__insn_cnt(program);

    if (count < LEAST_INSTRUCTIONS)
        return 0;
    if (ARRAY_RESERVE(queue.programs, queue.capacity, queue.count + 1))
        return -ENOMEM;

    struct deferred_program *deferred = &queue.programs[queue.count];
    *deferred = (struct deferred_program){
        .program = program, .code = calloc(count, sizeof(*empty)), .instruction_count = count};
    if (!deferred->code)
        return -ENOMEM;
    queue.count++;
    memcpy(deferred->code, bpf_program__insns(program), count * sizeof(*empty));
    /* The library may be older or newer than its headers. */
    memcpy(&deferred->options, options, min_u64(options->sz, sizeof(*options)));
    deferred->options.sz = sizeof(*options);
    options->func_info = options->line_info = NULL;
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, empty, ARRAY_LEN(empty));
}

static int load(struct deferred_program *deferred)
{
    const struct bpf_program *program = deferred->program;
    int fd = bpf_prog_load(bpf_program__type(program), bpf_program__name(program), PROGRAM_LICENSE,
                           deferred->code, deferred->instruction_count, &deferred->options);

    if (fd < 0)
        return fd;

    int error = dup3(fd, bpf_program__fd(program), O_CLOEXEC) < 0 ? -errno : 0;
    close(fd);
    return error;
}

static void *load_next(void *unused)
{
    for (size_t i; (i = __atomic_fetch_add(&queue.next, 1, __ATOMIC_RELAXED)) < queue.count;)
        queue.programs[i].error = load(&queue.programs[i]);
    return unused;
}

static int largest_first(const void *left, const void *right)
{
    const struct deferred_program *a = left, *b = right;

    return compare_u64(b->instruction_count, a->instruction_count);
}

static void load_all(void)
{
    size_t wanted = min_u64(min_u64(cpus_allowed_count(), queue.count), MOST_THREADS), started = 0;
    pthread_t helpers[MOST_THREADS];

    qsort(queue.programs, queue.count, sizeof(*queue.programs), largest_first);
    while (started + 1 < wanted && !thread_start(&helpers[started], load_next, NULL))
        started++;
    load_next(NULL);
    while (started)
        pthread_join(helpers[--started], NULL);
}

int verification_finish(int error)
{
    if (!error && queue.count)
        load_all();
    for (size_t i = 0; i < queue.count; i++) {
        error = error ? error : queue.programs[i].error;
        free(queue.programs[i].code);
    }
    free(queue.programs);
    memset(&queue, 0, sizeof(queue));
    return error;
}

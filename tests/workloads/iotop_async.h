/* For iotop_io.c: Linux AIO and io_uring, one request at a time and with no library. */
#pragma once

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)
#define EXPECT(call, wanted) must((long)(call) == (long)(wanted) ? 0 : -1, #call)

static long must(long result, const char *what)
{
    if (result != -1)
        return result;
    fprintf(stderr, "iotop_io: %s: %s\n", what, strerror(errno));
    exit(1);
}

static long aio(int opcode, int fd, void *data, size_t size, long offset)
{
    static aio_context_t context;
    struct iocb request = {.aio_lio_opcode = opcode,
                           .aio_fildes = fd,
                           .aio_buf = (uintptr_t)data,
                           .aio_nbytes = size,
                           .aio_offset = offset};
    struct io_event event;

    if (!context)
        MUST(syscall(SYS_io_setup, 8, &context));
    EXPECT(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}), 1);
    /* The kernel has its own copy, so a program may do this. */
    explicit_bzero(&request, sizeof(request));
    EXPECT(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
    return (long)event.res;
}

static struct {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *requests;
} ring;

static unsigned *ring_word(unsigned offset)
{
    return (unsigned *)(ring.queues + offset);
}

static void *ring_map(long offset)
{
    return (void *)MUST(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, offset));
}

static void uring_submit(struct io_uring_sqe request)
{
    if (!ring.queues) {
        ring.fd = (int)MUST(syscall(SYS_io_uring_setup, 8, &ring.layout));
        ring.queues = ring_map(IORING_OFF_SQ_RING);
        ring.requests = ring_map(IORING_OFF_SQES);
    }
    /* Every slot of the queue names request 0. */
    ring.requests[0] = request;
    __atomic_add_fetch(ring_word(ring.layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    EXPECT(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0), 1);
}

static long uring_reap(void)
{
    const struct io_uring_cqe *done = (void *)ring_word(ring.layout.cq_off.cqes);
    unsigned *head = ring_word(ring.layout.cq_off.head);

    while (*head == __atomic_load_n(ring_word(ring.layout.cq_off.tail), __ATOMIC_ACQUIRE))
        syscall(SYS_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);

    long result = done[*head % ring.layout.cq_entries].res;
    __atomic_add_fetch(head, 1, __ATOMIC_RELEASE);
    return result;
}

static struct io_uring_sqe uring_request(int opcode, int flags, int fd, void *data, size_t size)
{
    return (struct io_uring_sqe){
        .opcode = opcode, .flags = flags, .fd = fd, .addr = (uintptr_t)data, .len = size};
}

static long uring(struct io_uring_sqe request)
{
    uring_submit(request);
    return uring_reap();
}

/* For iotop_io.c: every form of read and write, once. iotop_cases.py has the sums. */
#pragma once

#include <fcntl.h>
#include <pty.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "iotop_async.h"

static char scrap[8192];

#define VECTOR(size) (&(struct iovec){scrap, size})
#define MESSAGE(size)                                                                              \
    {                                                                                              \
        .msg_iov = VECTOR(size), .msg_iovlen = 1                                                   \
    }

/* Writes 3,100 bytes in 5 calls. Reads 2,500 in 6, one short and one at the end. Syncs 6 times. */
static void file_forms(int fd)
{
    EXPECT(write(fd, scrap, 100), 100);
    EXPECT(writev(fd, VECTOR(200), 1), 200);
    EXPECT(pwrite(fd, scrap, 400, 300), 400);
    EXPECT(pwritev(fd, VECTOR(800), 1, 700), 800);
    EXPECT(pwritev2(fd, VECTOR(1600), 1, 1500, 0), 1600);
    EXPECT(read(fd, scrap, 100), 100);
    EXPECT(readv(fd, VECTOR(200), 1), 200);
    EXPECT(pread(fd, scrap, 8000, 2700), 400);
    EXPECT(pread(fd, scrap, 8000, 3100), 0);
    EXPECT(preadv(fd, VECTOR(800), 1, 0), 800);
    EXPECT(preadv2(fd, VECTOR(1000), 1, 0, 0), 1000);
    EXPECT(read(-1, scrap, 1), -1);
    EXPECT(fsync(-1), -1);
    MUST(fsync(fd));
    MUST(fdatasync(fd));
    MUST(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    MUST(syncfs(fd));
    EXPECT(aio(IOCB_CMD_FSYNC, fd, NULL, 0, 0), 0);
    EXPECT(uring(uring_request(IORING_OP_FSYNC, 0, fd, NULL, 0)), 0);
}

/* Sends 1,110 bytes in 4 calls, and receives 1,090 in 4: the last datagram is cut short. */
static void socket_forms(void)
{
    struct mmsghdr many[100];
    struct iovec ten = {scrap, 10}, room = {scrap, 99};
    int ends[2];

    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    for (int i = 0; i < 100; i++)
        many[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &ten, .msg_iovlen = 1}};
    EXPECT(send(ends[0], scrap, 20, 0), 20);
    EXPECT(recv(ends[1], scrap, 99, MSG_PEEK), 20);
    EXPECT(recv(ends[1], scrap, 99, 0), 20);
    EXPECT(sendmsg(ends[0], &(struct msghdr)MESSAGE(40), 0), 40);
    EXPECT(recvmsg(ends[1], &(struct msghdr)MESSAGE(99), 0), 40);
    EXPECT(sendmmsg(ends[0], many, 100, 0), 100);
    for (int i = 0; i < 100; i++)
        many[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &room, .msg_iovlen = 1}};
    EXPECT(recvmmsg(ends[1], many, 100, 0, NULL), 100);
    EXPECT(syscall(SYS_sendto, ends[0], scrap, 50, 0, NULL, 0), 50);
    EXPECT(syscall(SYS_recvfrom, ends[1], scrap, 30, MSG_TRUNC, NULL, NULL), 50);
    EXPECT(recv(ends[1], scrap, 99, MSG_DONTWAIT), -1);
}

/* Sends 600 bytes in 3 requests; a plain receive and a multishot one take them in 3 completions. */
static void uring_socket_forms(void)
{
    struct io_uring_sqe multishot = uring_request(IORING_OP_RECV, IOSQE_BUFFER_SELECT, 0, NULL, 0);
    int ends[2];

    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    for (int size = 100; size <= 300; size += 100)
        EXPECT(uring(uring_request(IORING_OP_SEND, 0, ends[0], scrap, size)), size);
    EXPECT(uring(uring_request(IORING_OP_RECV, 0, ends[1], scrap, 999)), 100);
    EXPECT(uring(uring_request(IORING_OP_PROVIDE_BUFFERS, 0, 4, scrap, 1024)), 0);
    multishot.fd = ends[1];
    multishot.ioprio = IORING_RECV_MULTISHOT;
    EXPECT(uring(multishot), 200);
    EXPECT(uring_reap(), 300);
}

/* Pipes take 450 bytes in 5 calls and give 420 in 4. The file gives 350 in 3, and takes 170 in 2.
 */
static void pipe_forms(int fd)
{
    struct io_uring_sqe splicing = uring_request(IORING_OP_SPLICE, 0, 0, NULL, 50);
    int first[2], second[2];

    MUST(pipe(first));
    MUST(pipe(second));
    EXPECT(splice(fd, &(loff_t){0}, first[1], NULL, 100, 0), 100);
    EXPECT(sendfile(first[1], fd, &(off_t){0}, 200), 200);
    EXPECT(vmsplice(first[1], VECTOR(70), 1, 0), 70);
    EXPECT(tee(first[0], second[1], 30, 0), 30);
    EXPECT(splice(first[0], NULL, fd, &(loff_t){0}, 120, 0), 120);
    EXPECT(vmsplice(first[0], VECTOR(220), 1, 0), 220);
    splicing.fd = second[1];
    splicing.splice_fd_in = fd;
    splicing.off = (uint64_t)-1;
    EXPECT(uring(splicing), 50);
    EXPECT(splice(second[0], NULL, fd, &(loff_t){0}, 50, 0), 50);
}

/* A terminal takes 7 bytes and gives 7. An eventfd and /dev/zero give 8 and 64, and take 8. */
static void device_forms(void)
{
    int master, slave, event = (int)MUST(eventfd(0, 0));

    MUST(openpty(&master, &slave, NULL, NULL, NULL));
    EXPECT(write(master, "iotop!\n", 7), 7);
    EXPECT(read(slave, scrap, 99), 7);
    MUST(eventfd_write(event, 1));
    EXPECT(read(event, scrap, 8), 8);
    EXPECT(read((int)MUST(open("/dev/zero", O_RDONLY)), scrap, 64), 64);
}

static void every_form(int fd)
{
    file_forms(fd);
    socket_forms();
    uring_socket_forms();
    pipe_forms(fd);
    device_forms();
}

/* Scenes for the decoding of syscalls and for block requests. Each works in the current folder. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>

#include "flow_steps.h"

#define BLOCK_BYTES 4096

static char buffer[16 * BLOCK_BYTES] __attribute__((aligned(BLOCK_BYTES))) = "hello\n";

static void use_files(void)
{
    struct stat status;

    MUST(mkdir("dir", 0750));

    int dir = (int)MUST(open("dir", O_RDONLY | O_DIRECTORY));
    int fd = (int)MUST(openat(dir, "a.db", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    MUST(write(fd, buffer, 6));
    MUST(pwrite(fd, buffer, 100, 8192));
    MUST(pread(fd, buffer + 100, 4096, 8192));
    MUST(lseek(fd, -2, SEEK_END));
    MUST(ftruncate(fd, 5LL << 30));
    MUST(fchmod(fd, 0600));
    MUST(fdatasync(fd));
    MUST(dup3(fd, 40, O_CLOEXEC));
    MUST(close(40));
    MUST(renameat(dir, "a.db", dir, "b.db"));
    MUST(fsync(fd));
    MUST(symlinkat("b.db", dir, "link"));
    MUST(fstatat(dir, "link", &status, AT_SYMLINK_NOFOLLOW));
    MUST(unlinkat(dir, "link", 0));
    MUST(munmap(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 8192));
    MUST(unlinkat(dir, "b.db", 0));
    MUST(close(fd));
    MUST(close(dir));
    MUST(unlinkat(AT_FDCWD, "dir", AT_REMOVEDIR));
    if (open("missing \"file\"\n", O_WRONLY | O_APPEND) >= 0 || close(99) >= 0)
        exit(99);
}

/* Between two marks, calls that strace and flow should tell alike. */
static void everyday(char **args)
{
    (void)args;
    mark(1);
    use_files();
    MUST(close((int)MUST(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))));
    MUST(kill(getpid(), SIGURG));
    MUST(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){0, 1000}, NULL));
    mark(2);
}

static void sockets(char **args)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_un local = {AF_UNIX, "nobody.sock"};
    socklen_t size = sizeof(address);
    int server = (int)MUST(socket(AF_INET, SOCK_STREAM, 0)),
        client = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));

    (void)args;
    MUST(bind(server, (struct sockaddr *)&address, size));
    MUST(listen(server, 1));
    MUST(getsockname(server, (struct sockaddr *)&address, &size));
    MUST(connect(client, (struct sockaddr *)&address, size));

    int accepted = (int)MUST(accept(server, NULL, NULL));
    MUST(writev(client, &(struct iovec){buffer, 6}, 1));
    MUST(poll(&(struct pollfd){accepted, POLLIN, 0}, 1, -1));
    MUST(recv(accepted, buffer + 100, 100, 0));
    if (!connect((int)MUST(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&local,
                 sizeof(local)))
        exit(99);
    printf("%d\n", ntohs(address.sin_port));
}

/* Opens PATH, whose name is in a page that the program has never touched. */
static void untouched(char **args)
{
    int fd = (int)MUST(memfd_create("name", 0));

    MUST(write(fd, args[0], strlen(args[0]) + 1));
    MUST(open(mmap(NULL, BLOCK_BYTES, PROT_READ, MAP_PRIVATE, fd, 0), O_RDONLY));
}

/* COUNT files, one after another, that get the same descriptor and often the same inode. */
static void reopen(char **args)
{
    for (long i = 0; i < number(args[0]); i++) {
        char name[32];

        snprintf(name, sizeof(name), "file%ld", i);

        int fd = (int)MUST(open(name, O_WRONLY | O_CREAT, 0600));
        MUST(pwrite(fd, "", 0, i));
        MUST(close(fd));
        MUST(unlink(name));
    }
}

static void ignore(int number)
{
    (void)number;
}

static void family(char **args)
{
    signal(SIGUSR1, ignore);
    MUST(kill(getpid(), SIGUSR1));
    if (!MUST(fork()))
        MUST(execl("/bin/sh", "sh", "-c", "exit 7", args[0], NULL));
    MUST(wait(NULL));

    pid_t victim = (pid_t)MUST(fork());
    if (!victim)
        for (;;)
            pause();
    MUST(kill(victim, SIGTERM));
    MUST(wait(NULL));
}

/* Holds PATH open, says so, and reads it after a byte of input. */
static void hold(char **args)
{
    int fd = (int)MUST(open(args[0], O_RDONLY));

    MUST(write(STDOUT_FILENO, "ready\n", 6));
    wait_for_a_byte();
    MUST(pread(fd, buffer, 5, 0));
    wait_for_a_byte();
}

__attribute__((noinline)) void load_page(int fd, long index);
void load_page(int fd, long index)
{
    MUST(pread(fd, buffer, sizeof(buffer), index * (long)sizeof(buffer)));
}

/* PATH COUNT: direct reads of 64 KiB. */
static void direct_reads(char **args)
{
    int fd = (int)MUST(open(args[0], O_RDONLY | O_DIRECT));

    for (long i = 0; i < number(args[1]); i++)
        load_page(fd, i);
}

static void read_ahead(char **args)
{
    int fd = (int)MUST(open(args[0], O_RDONLY));

    MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    MUST(readahead(fd, 0, sizeof(buffer)));
    mark(1);
    MUST(read(fd, buffer, sizeof(buffer)));
}

static void append_and_sync(char **args)
{
    int fd = (int)MUST(open(args[0], O_WRONLY | O_CREAT | O_APPEND, 0600));

    MUST(write(fd, buffer, BLOCK_BYTES));
    MUST(fsync(fd));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"everyday", everyday},    {"sockets", sockets},
        {"untouched", untouched},  {"reopen", reopen},
        {"family", family},        {"hold", hold},
        {"direct", direct_reads},  {"read-ahead", read_ahead},
        {"sync", append_and_sync}, {NULL, NULL},
    };

    (void)argc;
    return play_scene(scenes, argv);
}

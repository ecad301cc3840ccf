/*
 * Does known amounts of I/O and no other. The arguments are steps, listed in `steps` below, that
 * run in order. Sizes are in MiB, and "%d" in a path is the number of the spawned child.
 */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "iotop_forms.h"

#define MIB (1L << 20)
#define PAGE 4096

static char buffer[MIB] __attribute__((aligned(PAGE)));
static char *title_start, *title_end;
static long child_number;

static void run(char **words);

static long number(const char *word)
{
    return strtol(word, NULL, 10);
}

static int open_path(const char *pattern, int flags)
{
    const char *mark = strstr(pattern, "%d");
    char path[8192];

    if (mark)
        snprintf(path, sizeof(path), "%.*s%ld%s", (int)(mark - pattern), pattern, child_number,
                 mark + 2);
    return (int)MUST(open(mark ? path : pattern, flags, 0644));
}

/* Writing from untouched memory makes some kernels dirty a page twice. */
static char *data(void)
{
    if (!buffer[0])
        memset(buffer, 'x', sizeof(buffer));
    return buffer;
}

static int write_file(char **args, int flags)
{
    int fd = open_path(args[0], O_WRONLY | O_CREAT | flags);

    for (long i = 0; i < number(args[1]); i++)
        EXPECT(write(fd, data(), MIB), MIB);
    return fd;
}

static void do_write(char **args)
{
    close(write_file(args, 0));
}

static void do_direct_write(char **args)
{
    close(write_file(args, O_DIRECT));
}

/* The file stays open, so its pages are dropped only as the process dies. */
static void do_doomed_write(char **args)
{
    write_file(args, 0);
    MUST(unlink(args[0]));
}

static void read_file(const char *path, int flags)
{
    int fd = open_path(path, O_RDONLY | flags);

    while (MUST(read(fd, buffer, MIB)))
        continue;
    close(fd);
}

static void do_read(char **args)
{
    read_file(args[0], 0);
}

static void do_direct_read(char **args)
{
    read_file(args[0], O_DIRECT);
}

static void do_fsync(char **args)
{
    int fd = open_path(args[0], O_RDONLY);

    MUST(fsync(fd));
    close(fd);
}

static void do_evict(char **args)
{
    int fd = open_path(args[0], O_RDONLY);

    MUST(fsync(fd));
    EXPECT(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
    close(fd);
}

static void do_map_write(char **args)
{
    int fd = open_path(args[0], O_RDWR | O_CREAT);
    long size = number(args[1]) * MIB;

    MUST(ftruncate(fd, size));
    memset((void *)MUST(mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0)), 'x', size);
}

static void do_map_read(char **args)
{
    int fd = open_path(args[0], O_RDONLY);
    long size = MUST(lseek(fd, 0, SEEK_END));
    const volatile char *bytes = (void *)MUST(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0));

    for (long at = 0; at < size; at += PAGE)
        (void)bytes[at];
}

static void do_sendfile(char **args)
{
    int from = open_path(args[0], O_RDONLY), to = open_path(args[1], O_WRONLY | O_CREAT);

    while (MUST(sendfile(to, from, NULL, 3 * MIB)))
        continue;
}

static void do_copy(char **args)
{
    int from = open_path(args[0], O_RDONLY), to = open_path(args[1], O_WRONLY | O_CREAT);

    while (MUST(copy_file_range(from, NULL, to, NULL, 3 * MIB, 0)))
        continue;
}

/* Writes the file directly, and reads it back with one request too many. */
static void do_aio(char **args)
{
    int fd = open_path(args[0], O_RDWR | O_CREAT | O_DIRECT);
    long count = number(args[1]);

    for (long i = 0; i < count; i++)
        EXPECT(aio(IOCB_CMD_PWRITE, fd, data(), MIB, i * MIB), MIB);
    for (long i = 0; i <= count; i++)
        EXPECT(aio(IOCB_CMD_PREAD, fd, buffer, MIB, i * MIB), i < count ? MIB : 0);
}

/* Writes the file in io_uring's worker threads, and reads it back from the cache. */
static void do_uring(char **args)
{
    int fd = open_path(args[0], O_RDWR | O_CREAT);

    for (long i = 0; i < 2 * number(args[1]); i++) {
        struct io_uring_sqe request =
            i % 2 ? uring_request(IORING_OP_READ, 0, fd, buffer, MIB)
                  : uring_request(IORING_OP_WRITE, IOSQE_ASYNC, fd, data(), MIB);

        request.off = i / 2 * MIB;
        EXPECT(uring(request), MIB);
    }
}

static void do_silent_uring(char **args)
{
    uring_submit(uring_request(IORING_OP_WRITE, IOSQE_CQE_SKIP_SUCCESS,
                               open_path(args[0], O_WRONLY), scrap, 1));
}

static void do_forms(char **args)
{
    every_form(open_path(args[0], O_RDWR | O_CREAT | O_TRUNC));
}

static void *write_to_null(void *size)
{
    int fd = open_path("/dev/null", O_WRONLY);

    EXPECT(write(fd, buffer, (size_t)size), size);
    close(fd);
    return NULL;
}

static void do_null(char **args)
{
    write_to_null((void *)number(args[0]));
}

static void do_files(char **args)
{
    for (child_number = 0; child_number < number(args[1]); child_number++) {
        int fd = open_path(args[0], O_WRONLY | O_CREAT);

        EXPECT(write(fd, scrap, 10), 10);
        close(fd);
    }
}

static void do_name(char **args)
{
    MUST(prctl(PR_SET_NAME, args[0]));
}

/* As PostgreSQL does it: over the arguments and, if need be, the environment. */
static void do_title(char **args)
{
    strncpy(title_start, args[0], title_end - title_start - 1);
}

static void do_stop(char **args)
{
    (void)args;
    raise(SIGSTOP);
}

static void do_die(char **args)
{
    (void)args;
    raise(SIGKILL);
}

static void finish_child(long pid, char **rest)
{
    int status;

    if (!pid) {
        run(rest);
        exit(0);
    }
    MUST(waitpid((pid_t)pid, &status, 0));
    EXPECT(WEXITSTATUS(status), 0);
}

/* The children, one after another, run the rest of the steps. */
static void do_spawn(char **args)
{
    for (child_number = 0; child_number < number(args[0]); child_number++)
        finish_child(MUST(fork()), args + 1);
    exit(0);
}

/* Two children with one PID run the rest of the steps. */
static void do_reuse(char **args)
{
    pid_t pid = (pid_t)MUST(fork());
    struct clone_args same = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};

    finish_child(pid, args);
    finish_child(MUST(syscall(SYS_clone3, &same, sizeof(same))), args);
    exit(0);
}

static pthread_barrier_t started;

static void *write_and_park(void *null_fd)
{
    prctl(PR_SET_NAME, "parked");
    EXPECT(write((int)(long)null_fd, scrap, 100), 100);
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return NULL;
}

/* Each writes 100 bytes, and lives until the process ends. */
static void do_threads(char **args)
{
    long null_fd = open_path("/dev/null", O_WRONLY);
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_attr_setguardsize(&small, 0);
    pthread_barrier_init(&started, NULL, number(args[0]) + 1);
    for (long i = 0; i < number(args[0]); i++)
        EXPECT(pthread_create(&thread, &small, write_and_park, (void *)null_fd), 0);
    pthread_barrier_wait(&started);
}

static void do_brief_thread(char **args)
{
    pthread_t thread;

    EXPECT(pthread_create(&thread, NULL, write_to_null, (void *)number(args[0])), 0);
    pthread_join(thread, NULL);
}

static void *write_and_exec(void *args)
{
    char **words = args;

    write_to_null((void *)number(words[0]));
    MUST(execv("/proc/self/exe", words));
    return NULL;
}

/* A second thread writes, and then runs the rest of the steps through an exec. */
static void do_thread_exec(char **args)
{
    pthread_t thread;

    EXPECT(pthread_create(&thread, NULL, write_and_exec, args), 0);
    pthread_join(thread, NULL);
}

static void do_forever(char **args)
{
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    for (;; usleep(20000))
        run(args);
}

static const struct step {
    const char *name;
    int argument_count;
    void (*act)(char **args);
} steps[] = {
    {"write", 2, do_write},               /* PATH SIZE */
    {"direct-write", 2, do_direct_write}, /* PATH SIZE */
    {"doomed-write", 2, do_doomed_write}, /* PATH SIZE */
    {"map-write", 2, do_map_write},       /* PATH SIZE */
    {"aio", 2, do_aio},                   /* PATH SIZE */
    {"uring", 2, do_uring},               /* PATH SIZE */
    {"silent-uring", 1, do_silent_uring}, /* PATH */
    {"read", 1, do_read},                 /* PATH */
    {"direct-read", 1, do_direct_read},   /* PATH */
    {"map-read", 1, do_map_read},         /* PATH */
    {"fsync", 1, do_fsync},               /* PATH */
    {"evict", 1, do_evict},               /* PATH */
    {"forms", 1, do_forms},               /* PATH */
    {"sendfile", 2, do_sendfile},         /* FROM TO */
    {"copy", 2, do_copy},                 /* FROM TO */
    {"files", 2, do_files},               /* PATH COUNT: 10 bytes to each */
    {"null", 1, do_null},                 /* BYTES */
    {"brief-thread", 1, do_brief_thread}, /* BYTES */
    {"thread-exec", 1, do_thread_exec},   /* BYTES */
    {"threads", 1, do_threads},           /* COUNT */
    {"spawn", 1, do_spawn},               /* COUNT */
    {"name", 1, do_name},                 /* TEXT */
    {"title", 1, do_title},               /* TEXT */
    {"reuse", 0, do_reuse},
    {"forever", 0, do_forever},
    {"stop", 0, do_stop},
    {"die", 0, do_die},
    {NULL, 0, NULL},
};

static void run(char **words)
{
    while (*words) {
        const struct step *step = steps;

        while (step->name && strcmp(step->name, *words) != 0)
            step++;
        if (!step->name) {
            fprintf(stderr, "iotop_io: no step is called %s\n", *words);
            exit(2);
        }
        step->act(words + 1);
        words += 1 + step->argument_count;
    }
}

int main(int argc, char **argv, char **environment)
{
    title_start = argv[0];
    title_end = strchr(argv[argc - 1], '\0') + 1;
    for (; *environment; environment++)
        title_end = strchr(*environment, '\0') + 1;
    for (int i = 1; i < argc; i++)
        argv[i] = strdup(argv[i]);
    run(argv + 1);
    return 0;
}

/* Waits whose cause is known. `flow_waits CASE [FILE]`; the waiter prints its TID and its waker's.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
/* Keeps the last call of a function from becoming a jump. */
#define STAY() __asm__ volatile("")
#define HOLD_MS 200
#define IDLE_WORKERS 8

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held;
static const char *path;
static pid_t waiter;
static volatile pid_t waker;

static void check(long result)
{
    if (result < 0) {
        perror("flow_waits");
        exit(1);
    }
}

static long now_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void await_waiter(long call)
{
    char name[64], text[32] = "";

    snprintf(name, sizeof(name), "/proc/%d/syscall", waiter);
    while (strtol(text, NULL, 10) != call || text[0] < '0' || text[0] > '9') {
        int fd = open(name, O_RDONLY);

        check(read(fd, text, sizeof(text) - 1));
        close(fd);
        sched_yield();
    }
}

static STEP void nap(long ms)
{
    usleep((unsigned)ms * 1000);
    STAY();
}

static STEP void write_log(void)
{
    static char block[1 << 20];
    int fd = open(path, O_WRONLY | O_CREAT, 0600);

    check(fd);
    memset(block, 1, sizeof(block));
    check(write(fd, block, sizeof(block)));
    check(fdatasync(fd));
}

static STEP void *flush_log(void *unused)
{
    prctl(PR_SET_NAME, "flusher");
    waker = (pid_t)syscall(SYS_gettid);
    pthread_mutex_lock(&mutex);
    sem_post(&is_held);
    while (*(volatile int *)&mutex != 2)
        sched_yield();
    await_waiter(SYS_futex);
    if (path)
        write_log();
    else
        nap(HOLD_MS);
    pthread_mutex_unlock(&mutex);
    STAY();
    return unused;
}

static STEP void reserve_stock(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    STAY();
}

static STEP void checkout(void)
{
    pthread_t holder;

    sem_init(&is_held, 0, 0);
    pthread_create(&holder, NULL, flush_log, NULL);
    sem_wait(&is_held);
    reserve_stock();
    pthread_join(holder, NULL);
}

static STEP void *idle_worker(void *unused)
{
    for (;;)
        nap(HOLD_MS / 4);
    return unused;
}

static void checkout_beside_pool(void)
{
    pthread_t worker;

    for (int i = 0; i < IDLE_WORKERS; i++)
        pthread_create(&worker, NULL, idle_worker, NULL);
    checkout();
}

static STEP void send_late(int fd)
{
    await_waiter(SYS_read);
    nap(HOLD_MS);
    check(write(fd, "x", 1));
    STAY();
}

/* The sender stays until the reader is done, so that its files can be read. */
static STEP void receive(int from, int to)
{
    char byte;

    check(waker = fork());
    if (!waker) {
        send_late(to);
        pause();
    }
    check(read(from, &byte, 1));
    kill(waker, SIGKILL);
}

static void read_pipe(void)
{
    int ends[2];

    check(pipe(ends));
    receive(ends[0], ends[1]);
}

static void read_socket(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    check(bind(server, (struct sockaddr *)&address, size));
    check(listen(server, 1));
    check(getsockname(server, (struct sockaddr *)&address, &size));
    check(connect(client, (struct sockaddr *)&address, size));
    receive(client, accept(server, NULL, NULL));
}

static STEP void release_late(int fd)
{
    await_waiter(SYS_flock);
    nap(HOLD_MS);
    check(flock(fd, LOCK_UN));
    STAY();
}

static void lock_file(void)
{
    int held = open(path, O_RDONLY | O_CREAT, 0600);

    check(flock(held, LOCK_EX));
    check(waker = fork());
    if (!waker) {
        release_late(held);
        pause();
    }
    check(flock(open(path, O_RDONLY), LOCK_EX));
    kill(waker, SIGKILL);
}

static void sleep_once(void)
{
    nap(HOLD_MS);
}

static STEP void compute(void)
{
    for (long end_ms = now_ms(CLOCK_THREAD_CPUTIME_ID) + HOLD_MS / 4;
         now_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void compute_in_cgroup(void)
{
    check(write(openat(open(path, O_RDONLY), "cgroup.procs", O_WRONLY), "0", 1));
    compute();
    STAY();
}

static void *hog(void *unused)
{
    for (;;)
        STAY();
    return unused;
}

static void compute_beside_hogs(void)
{
    cpu_set_t one;
    pthread_t thread;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof(one), &one));
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, hog, NULL);
    compute();
    STAY();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"mutex", checkout},           {"pool", checkout_beside_pool},
                 {"pipe", read_pipe},           {"socket", read_socket},
                 {"flock", lock_file},          {"sleep", sleep_once},
                 {"hogs", compute_beside_hogs}, {"compute", compute_in_cgroup}};

    waiter = getpid();
    path = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            printf("%d %d\n", waiter, waker);
            return 0;
        }
    }
    return 2;
}

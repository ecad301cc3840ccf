/*
 * Announces each argument through stdio, with no flush, and then does it. Ends by printing "end".
 *     sleep:MS spin:MS child:MS thread:MS   wait so long in that way
 *     pipe:MS server:MS poll:MS             wait for a child that answers so late
 *     connect:MS                            connect to a listener whose queue is full
 *     disk:PATH                             read the file past the page cache
 * With "-p" first, it waits for a byte on stdin before it starts, and flushes each line.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *pause_for(void *ms)
{
    usleep(*(int *)ms * 1000);
    return NULL;
}

static long cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void spin(int ms)
{
    for (long end_ms = cpu_ms() + ms; cpu_ms() < end_ms;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

/* The child stays until it is reaped, so it is its answer and not its end that wakes us. */
static void await_answer(int ms, int ours, int theirs, int polls)
{
    char byte = 0;
    pid_t child = fork();

    if (!child) {
        pause_for(&ms);
        if (write(theirs, &byte, 1) == 1)
            pause();
        _exit(1);
    }
    if (child < 0 || (polls && poll(&(struct pollfd){ours, POLLIN, 0}, 1, -1) != 1) ||
        read(ours, &byte, 1) != 1)
        err(1, "answer");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static int listen_on_loopback(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t length = sizeof(*address);

    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (listener < 0 || bind(listener, (struct sockaddr *)address, length) || listen(listener, 0) ||
        getsockname(listener, (struct sockaddr *)address, &length))
        err(1, "listen");
    return listener;
}

static void use_network(const char *step, int ms)
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);
    int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    struct timeval limit = {ms / 1000, ms % 1000 * 1000L};

    printf("%s 127.0.0.1:%d\n", step, ntohs(address.sin_port));
    if (first < 0 || second < 0 || connect(first, (struct sockaddr *)&address, sizeof(address)))
        err(1, "connect");
    /* connect() may return before the listener has queued the connection. */
    poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
    if (step[0] != 'c')
        await_answer(ms, first, accept(listener, NULL, NULL), step[0] == 'p');
    else if (setsockopt(second, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
             !connect(second, (struct sockaddr *)&address, sizeof(address)))
        errx(1, "the queue was not full");
}

static void read_disk(const char *path)
{
    static _Alignas(4096) char block[65536];
    int fd = open(path, O_RDONLY | O_DIRECT);

    if (fd < 0)
        err(1, "%s", path);
    while (read(fd, block, sizeof(block)) > 0)
        continue;
}

static int is(const char *step, const char *name)
{
    return !strncmp(step, name, strlen(name));
}

static void take_step(const char *step)
{
    const char *value = strchrnul(step, ':') + !!strchr(step, ':');
    int ms = (int)strtol(value, NULL, 10), ends[2];
    pthread_t thread;

    if (is(step, "server") || is(step, "poll") || is(step, "connect")) {
        use_network(step, ms);
        return;
    }
    puts(step);
    if (is(step, "sleep")) {
        pause_for(&ms);
    } else if (is(step, "spin")) {
        spin(ms);
    } else if (is(step, "disk")) {
        read_disk(value);
    } else if (is(step, "pipe") && !pipe(ends)) {
        await_answer(ms, ends[0], ends[1], 0);
    } else if (is(step, "thread") && !pthread_create(&thread, NULL, pause_for, &ms)) {
        pthread_join(thread, NULL);
    } else if (is(step, "child")) {
        if (!fork()) {
            pause_for(&ms);
            _exit(0);
        }
        wait(NULL);
    } else {
        errx(1, "cannot do %s", step);
    }
}

int main(int argc, char **argv)
{
    int first = argc > 1 && !strcmp(argv[1], "-p") ? 2 : 1;

    if (first == 2 && (setvbuf(stdout, NULL, _IOLBF, 0) || getchar() == EOF))
        return 1;
    for (int i = first; i < argc; i++)
        take_step(argv[i]);
    puts("end");
    return 0;
}

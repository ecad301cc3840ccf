/* Scenes whose order and count of calls are known. */
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <time.h>

#include "flow_steps.h"

#define MAX_THREADS 10000

static long marks_per_thread, marks_per_hop;
static cpu_set_t allowed;
static pthread_t threads[MAX_THREADS];
static pthread_barrier_t all_started;

static void move_to_next_cpu(void)
{
    int cpu = sched_getcpu();
    cpu_set_t next;

    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    /* Fails while that CPU is offline. */
    if (sched_setaffinity(0, sizeof(next), &next))
        sched_setaffinity(0, sizeof(allowed), &allowed);
}

static void *count_up(void *unused)
{
    pthread_barrier_wait(&all_started);
    for (long i = 0; i < marks_per_thread; i++) {
        if (marks_per_hop && i % marks_per_hop == 0)
            move_to_next_cpu();
        mark(i);
    }
    return unused;
}

/* THREADS MARKS MARKS_PER_HOP */
static void hop(char **args)
{
    long count = number(args[0]);
    pthread_attr_t small;

    marks_per_thread = number(args[1]);
    marks_per_hop = number(args[2]);
    MUST(sched_getaffinity(0, sizeof(allowed), &allowed));
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        MUST(-pthread_create(&threads[i], &small, count_up, NULL));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* The same, once for each byte of input, with a line of output after each. */
static void hop_on_request(char **args)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        hop(args);
        MUST(write(STDOUT_FILENO, "done\n", 5));
    }
}

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void mark_between_readings(long index)
{
    long long before_ns = now_ns();

    mark(index);
    printf("%lld %lld\n", before_ns, now_ns());
}

/* COUNT [SECONDS]: steps the clock halfway if SECONDS is given, which is for guests only. */
static void clock_readings(char **args)
{
    long count = number(args[0]);

    for (long i = 0; i < count; i++) {
        struct timespec stepped;

        if (args[1] && i == count / 2) {
            clock_gettime(CLOCK_REALTIME, &stepped);
            stepped.tv_sec += number(args[1]);
            MUST(clock_settime(CLOCK_REALTIME, &stepped));
        }
        mark_between_readings(i);
    }
}

/* COUNT children that make one mark each. */
static void fork_storm(char **args)
{
    for (long i = 0; i < number(args[0]); i++) {
        if (!MUST(fork())) {
            mark(i);
            _exit(0);
        }
        if (i % 50 == 49)
            while (wait(NULL) > 0)
                continue;
    }
    while (wait(NULL) > 0)
        continue;
}

static void *exec_program(void *args)
{
    mark(1);
    MUST(execv(((char **)args)[0], args));
    return NULL;
}

static void exec_from_thread(char **args)
{
    MUST(-pthread_create(&threads[0], NULL, exec_program, args));
    pause();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"hop", hop},          {"hop-on-request", hop_on_request},     {"clock", clock_readings},
        {"forks", fork_storm}, {"exec-from-thread", exec_from_thread}, {NULL, NULL},
    };

    (void)argc;
    return play_scene(scenes, argv);
}

/*
 * usage FILE CMD...: runs CMD, and writes its PID at once and then its start, wall time, own CPU
 * time and peak RSS. A child's peak RSS starts at its parent's, so the parent must be this small.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

/* A command that hangs ends the part, and not the whole run. */
#define TIMEOUT_S 600

static pid_t child;

static void forward(int signal_number)
{
    kill(child, signal_number == SIGALRM ? SIGKILL : signal_number);
}

static void start(char **argv)
{
    child = fork();
    if (child < 0)
        err(1, "fork");
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGINT, SIG_DFL);
        execvp(argv[0], argv);
        err(127, "%s", argv[0]);
    }
    signal(SIGINT, forward);
    signal(SIGTERM, forward);
    signal(SIGALRM, forward);
    alarm(TIMEOUT_S);
}

int main(int argc, char **argv)
{
    struct rusage usage;
    siginfo_t info;
    clockid_t clock;
    int status;

    if (argc < 3)
        errx(2, "usage: usage FILE CMD...");
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    FILE *result = open_result(argv[1]);
    uint64_t started_ns = now_ns();

    start(argv + 2);
    fprintf(result, "%d\n", child);
    fflush(result);
    if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT))
        err(1, "waitid");

    /* wait4 would add the time of CMD's children, so read the clock of the zombie. */
    uint64_t wall_ns = now_ns() - started_ns;
    errno = clock_getcpuclockid(child, &clock);
    if (errno)
        err(1, "clock_getcpuclockid");

    uint64_t cpu_ns = read_clock_ns(clock);
    if (wait4(child, &status, 0, &usage) < 0)
        err(1, "wait4");
    fprintf(result, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %ld\n", started_ns, wall_ns, cpu_ns,
            usage.ru_maxrss);
    if (fclose(result))
        err(1, "%s", argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/*
 * bare HOOK... [-- CMD...]: attaches an empty BPF program to each tracepoint named, or for
 * "cpu-clock" to a 99 Hz timer on each CPU. Then it runs CMD, or else waits for a signal.
 */
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bare.skel.h"
#include "common.h"

/* Returns CMD, or NULL. */
static char **choose_programs(struct bare_bpf *skeleton, char **words)
{
    struct bpf_program *program = NULL;

    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (!strcmp(*words, "cpu-clock")) {
            bpf_program__set_autoload(skeleton->progs.empty_sample, true);
            continue;
        }
        program = bpf_object__next_program(skeleton->obj, program);
        if (!program || program == skeleton->progs.empty_sample)
            errx(2, "too many hooks");
        bpf_program__set_autoload(program, true);
        if (bpf_program__set_attach_target(program, 0, *words))
            err(1, "%s", *words);
    }
    return *words ? words + 1 : NULL;
}

static void start_timers(const struct bpf_program *program)
{
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(timer),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_freq = 99,
                                    .freq = 1,
                                    .disabled = 1,
                                    .exclude_idle = 1};

    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &timer, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

        if (fd < 0 ? errno != ENODEV : !bpf_program__attach_perf_event(program, fd))
            err(1, "cpu-clock");
    }
}

static int run(char **command)
{
    pid_t child = fork();
    int status;

    if (!child) {
        execvp(command[0], command);
        err(127, "%s", command[0]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "%s", command[0]);
    return status != 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: bare HOOK... [-- CMD...]");

    struct bare_bpf *skeleton = bare_bpf__open();
    if (!skeleton)
        err(1, "open");

    char **command = choose_programs(skeleton, argv + 1);
    if (bare_bpf__load(skeleton) || bare_bpf__attach(skeleton))
        err(1, "load and attach");
    if (bpf_program__autoload(skeleton->progs.empty_sample))
        start_timers(skeleton->progs.empty_sample);
    fputs("bare: tracing\n", stderr);
    return command ? run(command) : pause();
}

/* Chooses which of the BPF programs to load, for this kernel and these options. */
#pragma once

#include <stdbool.h>

struct iotop_bpf;

struct program_needs {
    bool titles; /* the command lines of short-lived processes */
    bool execs;  /* to hear of a short-lived process while its cgroup still exists */
    bool files;  /* counters by file or device */
    bool paths;  /* the names of those files */
};

/* Before the load. It warns of whatever this kernel cannot count. Returns 0 or a negative errno. */
int iotop_choose_programs(struct iotop_bpf *skeleton, const struct program_needs *needs);

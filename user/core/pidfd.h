/* Process descriptors. glibc has its own wrappers only from 2.36. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

/* These two return as system calls do. */
static inline int pid_fd_open(pid_t pid)
{
    return (int)syscall(__NR_pidfd_open, pid, 0);
}

static inline int pid_fd_signal(int fd, int signal_number)
{
    return (int)syscall(__NR_pidfd_send_signal, fd, signal_number, NULL, 0);
}

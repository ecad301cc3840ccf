#include "calls/relatives.h"

#include "calls/syscalls.h"

#define MAX_RELATIVES 10

static const char *const families[][MAX_RELATIVES] = {
    {"open", "openat", "openat2", "creat"},
    {"stat", "lstat", "fstat", "newfstatat", "statx", "stat64", "lstat64", "fstat64", "fstatat64"},
    {"access", "faccessat", "faccessat2"},
    {"read", "pread64", "readv", "preadv", "preadv2", "recvfrom", "recvmsg", "recvmmsg"},
    {"write", "pwrite64", "writev", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg"},
    {"sendfile", "splice", "copy_file_range"},
    {"fsync", "fdatasync", "sync_file_range", "syncfs", "sync", "msync"},
    {"readlink", "readlinkat"},
    {"mkdir", "mkdirat"},
    {"mknod", "mknodat"},
    {"unlink", "unlinkat", "rmdir"},
    {"rename", "renameat", "renameat2"},
    {"link", "linkat"},
    {"symlink", "symlinkat"},
    {"chmod", "fchmod", "fchmodat", "fchmodat2"},
    {"chown", "fchown", "lchown", "fchownat"},
    {"chdir", "fchdir"},
    {"truncate", "ftruncate"},
    {"utime", "utimes", "futimesat", "utimensat"},
    {"getdents", "getdents64"},
    {"statfs", "fstatfs"},
    {"close", "close_range"},
    {"dup", "dup2", "dup3"},
    {"pipe", "pipe2"},
    {"flock", "fcntl"},
    {"accept", "accept4"},
    {"select", "pselect6", "poll", "ppoll", "epoll_wait", "epoll_pwait", "epoll_pwait2"},
    {"epoll_create", "epoll_create1"},
    {"eventfd", "eventfd2"},
    {"signalfd", "signalfd4"},
    {"inotify_init", "inotify_init1"},
    {"nanosleep", "clock_nanosleep"},
    {"fork", "vfork", "clone", "clone3"},
    {"execve", "execveat"},
    {"exit", "exit_group"},
    {"wait4", "waitid", "waitpid"},
    {"kill", "tkill", "tgkill", "pidfd_send_signal"},
    {"signal", "sigaction", "rt_sigaction"},
    {"sigprocmask", "rt_sigprocmask"},
    {"getrlimit", "setrlimit", "prlimit64"},
    {"brk", "mmap", "mmap2", "mremap"},
    {"semop", "semtimedop"},
};

static bool is_in_family(const char *const *family, unsigned index)
{
    for (size_t i = 0; i < MAX_RELATIVES && family[i]; i++)
        if (!strcmp(family[i], syscall_at(index)->name))
            return true;
    return false;
}

static bool was_named(const char *const *family, const struct call_selection *selection)
{
    for (unsigned index = 0; index < CALL_INDEXES; index++)
        if (selection->is_named[index] && is_in_family(family, index))
            return true;
    return false;
}

void write_call_relatives(struct out *out, const struct call_selection *selection)
{
    const char *separator = "";

    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (!was_named(families[i], selection))
            continue;
        for (unsigned index = 0; index < CALL_NUMBERS; index++) {
            if (!selection->has_syscall[index] && is_in_family(families[i], index)) {
                out_printf(out, "%s%s", separator, syscall_at(index)->name);
                separator = ",";
            }
        }
    }
}

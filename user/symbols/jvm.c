/*
 * A JVM opens its attach socket when it gets SIGQUIT and finds a certain file. Without the file it
 * prints its threads, and before it has set up its handler it dies, so the signal is sent at most
 * once, and only to a JVM that is known to be ready.
 */
#include "symbols/jvm.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "core/file.h"
#include "core/pidfd.h"
#include "symbols/foreign.h"
#include "symbols/hotspot.h"

#define LISTENER_WAIT_MS 500
#define LISTENER_STEP_MS 2
#define ANSWER_WAIT_SECONDS 2
#define ABANDONED_AFTER_SECONDS 60

struct jvm {
    pid_t pid;
    uid_t uid;
    int pid_fd, tmp_fd;
    char socket_name[32], trigger_name[32];
    bool was_signalled, has_trigger;
};

struct jvm *jvm_new(pid_t pid, pid_t own_pid, uid_t uid, int tmp_fd)
{
    struct jvm *jvm = calloc(1, sizeof(*jvm));

    if (!jvm)
        return NULL;
    *jvm = (struct jvm){.pid = pid, .uid = uid, .pid_fd = pid_fd_open(pid), .tmp_fd = tmp_fd};
    snprintf(jvm->socket_name, sizeof(jvm->socket_name), ".java_pid%d", own_pid);
    snprintf(jvm->trigger_name, sizeof(jvm->trigger_name), ".attach_pid%d", own_pid);
    return jvm;
}

static bool has_ended(const struct jvm *jvm, int wait_ms)
{
    return jvm->pid_fd < 0 || poll(&(struct pollfd){jvm->pid_fd, POLLIN, 0}, 1, wait_ms) > 0;
}

static bool has_socket(const struct jvm *jvm)
{
    return !faccessat(jvm->tmp_fd, jvm->socket_name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS);
}

/* While the signal may still be pending, the file must stay. */
static void remove_trigger(struct jvm *jvm)
{
    if (jvm->has_trigger && (!jvm->was_signalled || has_socket(jvm) || has_ended(jvm, 0))) {
        unlinkat(jvm->tmp_fd, jvm->trigger_name, 0);
        jvm->has_trigger = false;
    }
}

void jvm_free(struct jvm *jvm)
{
    if (!jvm)
        return;
    remove_trigger(jvm);
    if (jvm->pid_fd >= 0)
        close(jvm->pid_fd);
    free(jvm);
}

static bool has_thread(pid_t pid, const char *wanted)
{
    char path[300], comm[32];
    bool is_found = false;

    snprintf(path, sizeof(path), "/proc/%d/task", pid);

    DIR *threads = opendir(path);
    for (struct dirent *entry; threads && !is_found && (entry = readdir(threads));) {
        snprintf(path, sizeof(path), "task/%s/comm", entry->d_name);
        is_found = proc_read_text(pid, path, comm, sizeof(comm)) > 0 &&
                   !strncmp(comm, wanted, strlen(wanted));
    }
    if (threads)
        closedir(threads);
    return is_found;
}

static bool is_stopped(const char *status)
{
    return strstr(status, "\nState:\tT") || strstr(status, "\nState:\tt");
}

static bool is_ready_for_signal(const struct jvm *jvm, const char *status)
{
    const char *caught = strstr(status, "\nSigCgt:");
    struct hotspot_flags flags;

    /* By the time of the second thread, the flags are final and any stale socket is gone. */
    return caught && strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (SIGQUIT - 1) & 1 &&
           has_thread(jvm->pid, "Signal Dispatch") && has_thread(jvm->pid, "Service Thread") &&
           hotspot_read_flags(jvm->pid, &flags) && flags.allows_attach && flags.handles_quit;
}

static void remove_abandoned_trigger(const struct jvm *jvm)
{
    struct stat status;

    if (!fstatat(jvm->tmp_fd, jvm->trigger_name, &status, AT_SYMLINK_NOFOLLOW) &&
        time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS)
        unlinkat(jvm->tmp_fd, jvm->trigger_name, 0);
}

/* If the file exists, someone else is attaching, and a second signal would be one too many. */
static int send_signal(struct jvm *jvm)
{
    remove_abandoned_trigger(jvm);

    int fd = openat(jvm->tmp_fd, jvm->trigger_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? -EAGAIN : -errno;
    jvm->has_trigger = true;

    /* The JVM ignores a file that is not its user's; in a user namespace, even root's. */
    int error = fchown(fd, jvm->uid, (gid_t)-1) ? -errno : 0;
    close(fd);
    if (error || has_socket(jvm))
        return error;
    jvm->was_signalled = !pid_fd_signal(jvm->pid_fd, SIGQUIT);
    if (!jvm->was_signalled)
        return -errno;
    for (int waited_ms = 0;
         waited_ms < LISTENER_WAIT_MS && !has_socket(jvm) && !has_ended(jvm, LISTENER_STEP_MS);)
        waited_ms += LISTENER_STEP_MS;
    return 0;
}

/* Through a descriptor, so that no link can send us to another socket. */
static int connect_to(const struct jvm *jvm, int fd)
{
    int path_fd = foreign_locate(jvm->tmp_fd, jvm->socket_name, FOREIGN_NO_LINKS);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = ANSWER_WAIT_SECONDS};
    struct ucred peer;
    socklen_t peer_bytes = sizeof(peer);

    if (path_fd < 0)
        return path_fd == -ENOENT ? -EAGAIN : path_fd;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));

    int error = connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
                        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes)
                    ? -errno
                : peer.pid != jvm->pid ? -EADDRINUSE
                                       : 0;
    close(path_fd);
    return error;
}

static int converse(int fd)
{
    /* The protocol's version, the operation and its three arguments, each ending in a NUL. */
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    char answer[256];

    if (send(fd, request, sizeof(request), MSG_NOSIGNAL) < 0)
        return -errno;

    ssize_t got = recv(fd, answer, sizeof(answer), MSG_WAITALL);
    if (got < 0)
        return errno == EAGAIN ? -ETIMEDOUT : errno == EINTR ? -EAGAIN : -errno;
    return got && answer[0] == '0' ? 0 : -EPROTO;
}

int jvm_write_map(struct jvm *jvm)
{
    char status[8192];
    int error = 0;

    if (proc_read_text(jvm->pid, "status", status, sizeof(status)) < 0 || has_ended(jvm, 0))
        return -ESRCH;
    if (is_stopped(status))
        return -EAGAIN;
    if (!jvm->was_signalled && !has_socket(jvm))
        error = is_ready_for_signal(jvm, status) ? send_signal(jvm) : -EAGAIN;
    remove_trigger(jvm);
    if (error)
        return error;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    error = connect_to(jvm, fd);
    if (!error)
        error = converse(fd);
    close(fd);
    return error;
}

void jvm_shorten_name(char *name)
{
    char *parameters = strchr(name, '('), *space = strchr(name, ' ');

    if (!parameters || !space || space + 1 >= parameters ||
        !memchr(space, '.', (size_t)(parameters - space)))
        return;
    *parameters = '\0';
    memmove(name, space + 1, (size_t)(parameters - space));
}

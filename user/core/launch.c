#include "core/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/cli.h"
#include "core/identity.h"
#include "core/log.h"
#include "core/pidfd.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

struct launch {
    struct launch_options options;
    char *path;
    struct identity *identity;
    sigset_t ignored, blocked;
    struct rlimit descriptors;
    unsigned char *flags, flag_value;

    pid_t pid;
    int pid_fd, channel;
    bool is_released, has_ended;
    int exit_status;
};

/* What the child sends back if it does not get to run CMD. */
struct failure {
    int error;
    int was_changing_user;
};

static int status_for(int error)
{
    return error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int check_program(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : access(path, X_OK) ? errno : 0;
}

/* Searching here keeps a row of failed execve calls out of the trace. Returns 0 or an errno. */
static int find_program(const char *name, char **path)
{
    const char *directory = getenv("PATH");
    int error = ENOENT;

    if (strchr(name, '/') || !*name) {
        *path = strdup(name);
        return *path ? check_program(name) : ENOMEM;
    }
    for (directory = directory ? directory : "/usr/local/bin:/usr/bin:/bin";; directory++) {
        int length = (int)strcspn(directory, ":");

        if (asprintf(path, "%.*s/%s", length ? length : 1, length ? directory : ".", name) < 0) {
            *path = NULL;
            return ENOMEM;
        }

        int outcome = check_program(*path);
        if (!outcome)
            return 0;
        if (outcome == EACCES && !access(*path, F_OK))
            error = EACCES;
        free(*path);
        *path = NULL;
        directory += length;
        if (!*directory)
            return error;
    }
}

static void explain(const char *name, int error, bool exists)
{
    if (error == ENOENT && exists)
        log_error("cannot run %s: its interpreter is missing; check its #! line or its loader",
                  name);
    else if (error == ENOENT && !strchr(name, '/'))
        log_error("cannot run %s: command not found; check the name and PATH", name);
    else
        log_error("cannot run %s: %s; check the path and its permissions", name, strerror(error));
}

static void note_inheritance(struct launch *launch)
{
    sigemptyset(&launch->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
            sigaddset(&launch->ignored, number);
    }
    pthread_sigmask(SIG_SETMASK, NULL, &launch->blocked);
    getrlimit(RLIMIT_NOFILE, &launch->descriptors);
}

struct launch *launch_new(const struct launch_options *options, int *exit_status)
{
    struct launch *launch = calloc(1, sizeof(*launch));

    *exit_status = EXIT_FAILURE;
    if (!launch) {
        log_no_memory();
        return NULL;
    }
    launch->options = *options;
    launch->pid_fd = launch->channel = -1;
    note_inheritance(launch);

    int error = find_program(options->argv[0], &launch->path);
    if (error) {
        explain(options->argv[0], error, false);
        *exit_status = status_for(error);
    } else if (options->user) {
        launch->identity = identity_find(options->user);
        error = !launch->identity;
    }
    if (error) {
        launch_free(launch);
        return NULL;
    }
    return launch;
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    if (launch->channel >= 0)
        close(launch->channel);
    if (launch->pid > 0 && !launch->is_released && !launch->has_ended)
        waitpid(launch->pid, NULL, 0);
    if (launch->pid_fd >= 0)
        close(launch->pid_fd);
    identity_free(launch->identity);
    free(launch->path);
    free(launch);
}

const char *launch_path(const struct launch *launch)
{
    return launch->path;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

void launch_set_flag(struct launch *launch, unsigned char *flags, unsigned char value)
{
    launch->flags = flags;
    launch->flag_value = value;
}

static _Noreturn void fail_in_child(int channel, struct failure failure)
{
    send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(status_for(failure.error));
}

static _Noreturn void run_child(const struct launch *launch, int channel)
{
    unsigned flag_index;

    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&launch->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    if (launch->options.after_fork)
        launch->options.after_fork(launch->options.context);
    setrlimit(RLIMIT_NOFILE, &launch->descriptors);
    sigprocmask(SIG_SETMASK, &launch->blocked, NULL);
    /* End of file means that the tool gave up, or was killed. */
    if (recv(channel, &flag_index, sizeof(flag_index), 0) != sizeof(flag_index))
        _exit(EXIT_FAILURE);
    if (launch->identity && identity_assume(launch->identity))
        fail_in_child(channel, (struct failure){errno, true});

    char **environment = launch->identity ? identity_environment(launch->identity) : environ;
    if (launch->flags)
        __atomic_store_n(&launch->flags[flag_index], launch->flag_value, __ATOMIC_SEQ_CST);
    execvpe(launch->path, launch->options.argv, environment);
    if (launch->flags)
        __atomic_store_n(&launch->flags[flag_index], 0, __ATOMIC_SEQ_CST);
    fail_in_child(channel, (struct failure){errno, false});
}

int launch_fork(struct launch *launch)
{
    int ends[2], error = 0;

    /* With SIGCHLD ignored, the kernel would throw CMD's status away. */
    if (sigismember(&launch->ignored, SIGCHLD) == 1)
        signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
        error = errno;
    } else {
        launch->channel = ends[0];
        launch->pid = fork();
        if (!launch->pid) {
            close(ends[0]);
            run_child(launch, ends[1]);
        }
        if (launch->pid < 0 || (launch->pid_fd = pid_fd_open(launch->pid)) < 0)
            error = errno;
        close(ends[1]);
    }
    if (error)
        log_error("cannot start %s: %s%s", launch->options.argv[0], strerror(error),
                  error == EMFILE ? "; raise the limit with ulimit -n" : "");
    return -error;
}

int launch_release(struct launch *launch, unsigned flag_index)
{
    struct failure failure;

    launch->is_released = true;
    send(launch->channel, &flag_index, sizeof(flag_index), MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(recv(launch->channel, &failure, sizeof(failure), 0)) != sizeof(failure))
        return 0;
    if (failure.was_changing_user)
        log_error("cannot become %s: %s; --run-as needs root, or CAP_SETUID and CAP_SETGID",
                  launch->options.user, strerror(failure.error));
    else
        explain(launch->options.argv[0], failure.error, true);
    launch_wait(launch, -1);
    return -failure.error;
}

bool launch_wait(struct launch *launch, int timeout_ms)
{
    struct pollfd end = {.fd = launch->pid_fd, .events = POLLIN};
    int status;

    if (launch->has_ended || launch->pid_fd < 0)
        return launch->has_ended;
    if (TEMP_FAILURE_RETRY(poll(&end, 1, timeout_ms)) <= 0 || waitpid(launch->pid, &status, 0) < 0)
        return false;
    launch->has_ended = true;
    launch->exit_status = shell_status(status);
    return true;
}

int launch_exit_status(const struct launch *launch)
{
    return launch->exit_status;
}

int shell_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : EXIT_SIGNAL_BASE + WTERMSIG(wait_status);
}

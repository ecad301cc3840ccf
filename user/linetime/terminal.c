#include "linetime/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"

struct terminal {
    int master, slave;
    bool is_relayed, is_raw, keys_have_ended;
    struct termios user_modes;
    char keys[1024];
    size_t key_count;
};

/* For the signal handlers. */
static struct terminal *current;
static volatile sig_atomic_t command_pid;

static void copy_window_size(int master)
{
    struct winsize size;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (!ioctl(fd, TIOCGWINSZ, &size) && !ioctl(master, TIOCSWINSZ, &size))
            return;
}

static bool is_in_foreground(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

static int configure(struct terminal *terminal)
{
    struct termios modes;

    terminal->is_relayed = is_in_foreground(STDIN_FILENO) && is_in_foreground(STDOUT_FILENO) &&
                           !tcgetattr(STDIN_FILENO, &terminal->user_modes);
    if (terminal->is_relayed)
        modes = terminal->user_modes;
    else if (tcgetattr(terminal->slave, &modes))
        return -1;
    /* Or each newline would gain a carriage return. */
    modes.c_oflag &= ~(tcflag_t)OPOST;
    copy_window_size(terminal->master);
    return tcsetattr(terminal->slave, TCSANOW, &modes) ||
           fcntl(terminal->master, F_SETFL, O_NONBLOCK) ||
           fcntl(terminal->master, F_SETFD, FD_CLOEXEC) ||
           fcntl(terminal->slave, F_SETFD, FD_CLOEXEC);
}

struct terminal *terminal_new(void)
{
    struct terminal *terminal = calloc(1, sizeof(*terminal));

    if (!terminal) {
        log_no_memory();
        return NULL;
    }
    terminal->master = terminal->slave = -1;
    if (openpty(&terminal->master, &terminal->slave, NULL, NULL,
                &(struct winsize){.ws_row = 24, .ws_col = 80}) ||
        configure(terminal)) {
        log_error("cannot open a pseudo-terminal: %s; mount /dev/pts, or pipe CMD into linetime",
                  strerror(errno));
        terminal_free(terminal);
        return NULL;
    }
    return terminal;
}

static void set_raw(struct terminal *terminal, bool is_raw)
{
    struct termios modes = terminal->user_modes;

    if (!terminal->is_relayed || (!is_raw && !terminal->is_raw))
        return;
    if (is_raw) {
        modes.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR | IXON);
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL | ISIG | IEXTEN);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
    }
    /* In the background, the terminal is the shell's. */
    terminal->is_raw =
        is_in_foreground(STDIN_FILENO) && !tcsetattr(STDIN_FILENO, TCSANOW, &modes) && is_raw;
}

void terminal_free(struct terminal *terminal)
{
    if (!terminal)
        return;
    terminal_stop(terminal);
    if (terminal->master >= 0)
        close(terminal->master);
    if (terminal->slave >= 0)
        close(terminal->slave);
    current = NULL;
    free(terminal);
}

void terminal_enter(void *context)
{
    const struct terminal *terminal = context;

    if (terminal->is_relayed) {
        setsid();
        ioctl(terminal->slave, TIOCSCTTY, 0);
        dup2(terminal->slave, STDIN_FILENO);
    }
    dup2(terminal->slave, STDOUT_FILENO);
    dup2(terminal->slave, STDERR_FILENO);
}

static void on_signal(int number, siginfo_t *info, void *unused)
{
    int saved_errno = errno;

    (void)unused;
    if (!current || !command_pid)
        return;
    if (number == SIGWINCH)
        copy_window_size(current->master);
    /* A key's signal went to the whole process group, and CMD must not get it twice. */
    else if (current->is_relayed || info->si_code != SI_KERNEL || number == SIGHUP)
        kill(command_pid, number);
    errno = saved_errno;
}

void terminal_start(struct terminal *terminal, pid_t pid)
{
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, old;

    current = terminal;
    command_pid = pid;
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        if (!sigaction(passed[i], NULL, &old) && old.sa_handler != SIG_IGN)
            sigaction(passed[i], &action, NULL);
    set_raw(terminal, true);
}

void terminal_stop(struct terminal *terminal)
{
    command_pid = 0;
    terminal->keys_have_ended = true;
    set_raw(terminal, false);
}

int terminal_output_fd(const struct terminal *terminal)
{
    return terminal->master;
}

int terminal_slave_fd(const struct terminal *terminal)
{
    return terminal->slave;
}

struct pollfd terminal_relay_event(const struct terminal *terminal)
{
    if (terminal->key_count)
        return (struct pollfd){.fd = terminal->master, .events = POLLOUT};
    return (struct pollfd){.fd = terminal->is_relayed && !terminal->keys_have_ended ? STDIN_FILENO
                                                                                    : -1,
                           .events = POLLIN};
}

/* CMD's session has no shell, and there the kernel ignores Ctrl-Z. So stop it, and then us. */
static void suspend(struct terminal *terminal)
{
    pid_t group = tcgetpgrp(terminal->master);

    if (group <= 0)
        return;
    kill(-group, SIGSTOP);
    set_raw(terminal, false);
    kill(0, SIGTSTP);
    set_raw(terminal, true);
    copy_window_size(terminal->master);
    kill(-group, SIGCONT);
}

static void read_keys(struct terminal *terminal)
{
    struct termios modes;

    if (!terminal->is_raw)
        set_raw(terminal, true);

    ssize_t count = read(STDIN_FILENO, terminal->keys, sizeof(terminal->keys));
    if (count <= 0) {
        terminal->keys_have_ended = !count || (errno != EINTR && errno != EAGAIN);
        return;
    }
    terminal->key_count = (size_t)count;
    if (tcgetattr(terminal->slave, &modes) || !(modes.c_lflag & ISIG) || !modes.c_cc[VSUSP])
        return;

    char *key = memchr(terminal->keys, modes.c_cc[VSUSP], terminal->key_count);
    if (key) {
        terminal->key_count = (size_t)(key - terminal->keys);
        suspend(terminal);
    }
}

void terminal_relay(struct terminal *terminal)
{
    if (!terminal->key_count)
        read_keys(terminal);

    ssize_t count = write(terminal->master, terminal->keys, terminal->key_count);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        terminal->key_count = 0;
    } else if (count > 0) {
        terminal->key_count -= (size_t)count;
        memmove(terminal->keys, terminal->keys + count, terminal->key_count);
    }
}

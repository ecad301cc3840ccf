#include "core/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/escape.h"

#define MESSAGE_BYTES 8192
#define ERASE_LINE "\r\033[K"

static const char *command_name = "tracekit";
static bool is_verbose;
static atomic_bool progress_is_shown;

void log_init(const char *command)
{
    command_name = command;
}

void log_set_verbose(bool verbose)
{
    is_verbose = verbose;
}

bool log_is_verbose(void)
{
    return is_verbose;
}

static bool is_capable_terminal(int fd)
{
    const char *terminal = getenv("TERM");

    return isatty(fd) && !(terminal && !strcmp(terminal, "dumb"));
}

bool wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");

    return is_capable_terminal(fd) && !(no_colour && *no_colour);
}

void log_progress_end(void)
{
    if (atomic_exchange(&progress_is_shown, false))
        fputs(ERASE_LINE, stderr);
}

PRINTF_LIKE(3, 0)
static void write_message(const char *label, const char *ending, const char *format, va_list args)
{
    int saved_errno = errno;
    char message[MESSAGE_BYTES];
    struct out line = OUT_MEMORY;

    vsnprintf(message, sizeof(message), format, args);
    log_progress_end();
    out_printf(&line, "%s: %s", command_name, label);
    escape_text(&line, message, strlen(message));
    out_str(&line, ending);
    fputs(line.error ? "out of memory\n" : out_string(&line), stderr);
    out_free(&line);
    errno = saved_errno;
}

#define WRITE_MESSAGE(label, ending, format)                                                       \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        write_message(label, ending, format, args);                                                \
        va_end(args);                                                                              \
    } while (0)

void log_error(const char *format, ...)
{
    WRITE_MESSAGE("", "\n", format);
}

void log_warning(const char *format, ...)
{
    WRITE_MESSAGE("warning: ", "\n", format);
}

void log_status(const char *format, ...)
{
    WRITE_MESSAGE("", "\n", format);
}

void log_debug(const char *format, ...)
{
    if (is_verbose)
        WRITE_MESSAGE("", "\n", format);
}

int log_no_memory(void)
{
    log_error("out of memory");
    return -ENOMEM;
}

void log_progress(const char *format, ...)
{
    if (!is_capable_terminal(STDERR_FILENO))
        return;
    WRITE_MESSAGE("", "", format);
    progress_is_shown = true;
}

/* Small files of /proc and /sys. Each function returns a length, or a negative errno. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Reads at most `capacity` - 1 bytes and adds a NUL. */
ssize_t file_read_text(const char *path, char *text, size_t capacity);
/* The same for /proc/PID/NAME. */
ssize_t proc_read_text(pid_t pid, const char *name, char *text, size_t capacity);
/* The number after "FIELD:" at the start of a line, as in /proc/PID/status; or -1. */
long long proc_field(const char *text, const char *field);

#include "core/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t file_read_text(const char *path, char *text, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    size_t length = 0;
    ssize_t got = 0;

    text[0] = '\0';
    if (fd < 0)
        return -errno;
    while (length + 1 < capacity && (got = read(fd, text + length, capacity - 1 - length)) > 0)
        length += (size_t)got;

    int error = errno;
    close(fd);
    text[length] = '\0';
    errno = error;
    return got < 0 ? -error : (ssize_t)length;
}

ssize_t proc_read_text(pid_t pid, const char *name, char *text, size_t capacity)
{
    char path[128];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return file_read_text(path, text, capacity);
}

long long proc_field(const char *text, const char *field)
{
    size_t length = strlen(field);

    for (const char *line = text; *line; line += *line == '\n') {
        if (!strncmp(line, field, length) && line[length] == ':')
            return strtoll(line + length + 1, NULL, 10);
        line = strchrnul(line, '\n');
    }
    return -1;
}

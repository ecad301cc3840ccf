#include "core/pipeline.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/target_options.h"

#define PIPE_PREFIX "pipe:["

/* The link is read and not followed: a stat could hang on another process's dead file system. */
static unsigned long pipe_inode(pid_t pid, int fd)
{
    char path[64], link[64] = "";

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
    if (readlink(path, link, sizeof(link) - 1) < 0 ||
        strncmp(link, PIPE_PREFIX, strlen(PIPE_PREFIX)) != 0)
        return 0;
    return strtoul(link + strlen(PIPE_PREFIX), NULL, 10);
}

static size_t add_readers_of(pid_t writer, pid_t *readers, size_t count)
{
    unsigned long inode = pipe_inode(writer, STDOUT_FILENO);
    DIR *processes = inode ? opendir("/proc") : NULL;

    if (!processes)
        return count;
    for (struct dirent *entry; count < PIPELINE_MAX_READERS && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid && pipe_inode(pid, STDIN_FILENO) == inode && !pid_is_listed(readers, count, pid))
            readers[count++] = pid;
    }
    closedir(processes);
    return count;
}

size_t pipeline_find_readers(pid_t readers[PIPELINE_MAX_READERS])
{
    size_t count = add_readers_of(getpid(), readers, 0);

    for (size_t i = 0; i < count; i++)
        count = add_readers_of(readers[i], readers, count);
    return count;
}

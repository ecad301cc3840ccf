#include "core/cpus.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "core/file.h"

/* Reads a list such as "0-3,8" into `is_listed`, and returns one past its highest CPU. */
static size_t read_list(const char *path, bool *is_listed, size_t count)
{
    char text[4096], *at = text;
    size_t end = 0;

    if (file_read_text(path, text, sizeof(text)) < 0)
        return 0;
    errno = ENODEV;
    do {
        size_t first = strtoul(at, &at, 10);

        end = (*at == '-' ? strtoul(at + 1, &at, 10) : first) + 1;
        for (size_t cpu = first; cpu < end && cpu < count; cpu++)
            is_listed[cpu] = true;
    } while (*at++ == ',');
    return end;
}

bool *cpus_online(size_t *count)
{
    *count = read_list("/sys/devices/system/cpu/possible", NULL, 0);

    bool *is_online = *count ? calloc(*count, sizeof(*is_online)) : NULL;
    if (is_online && !read_list("/sys/devices/system/cpu/online", is_online, *count)) {
        free(is_online);
        return NULL;
    }
    return is_online;
}

size_t cpus_allowed_count(void)
{
    cpu_set_t cpus;

    /* It fails where there are more CPUs than the set holds. */
    return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : (size_t)CPU_COUNT(&cpus);
}

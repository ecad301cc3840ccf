#include "stacksample/push/service.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12

static bool is_allowed(char c)
{
    return isalnum((unsigned char)c) || c == '.' || c == '-' || c == '_';
}

bool service_name_is_valid(const char *name)
{
    size_t length = 0;

    while (is_allowed(name[length]))
        length++;
    return length && !name[length] && length < SERVICE_NAME_BYTES;
}

void service_clean_name(char name[SERVICE_NAME_BYTES], const char *text, size_t length)
{
    snprintf(name, SERVICE_NAME_BYTES, "%.*s", length ? (int)length : 7, length ? text : "unknown");
    for (char *at = name; *at; at++)
        if (!is_allowed(*at))
            *at = '_';
}

static const char *find_container_id(const char *cgroup)
{
    for (size_t run; *cgroup; cgroup += max_u64(run, 1)) {
        run = strspn(cgroup, "0123456789abcdef");
        if (run == CONTAINER_ID_LENGTH)
            return cgroup;
    }
    return NULL;
}

/* The innermost unit, without the instance of a template. A user's manager is not a service. */
static const char *find_unit(const char *cgroup, size_t *length)
{
    const char *unit = NULL;
    const size_t ending = strlen(".service");

    for (size_t part; *cgroup; cgroup += max_u64(part, 1)) {
        part = strcspn(cgroup, "/");
        if (part > ending && !strncmp(cgroup + part - ending, ".service", ending) &&
            strncmp(cgroup, "user@", strlen("user@")) != 0) {
            unit = cgroup;
            *length = min_u64(part - ending, strcspn(cgroup, "@"));
        }
    }
    return unit;
}

void service_name(char name[SERVICE_NAME_BYTES], const char *cgroup, const char *comm)
{
    size_t length = 0;
    const char *container = find_container_id(cgroup), *unit = find_unit(cgroup, &length);

    if (container)
        snprintf(name, SERVICE_NAME_BYTES, "container-%.*s", SHORT_ID_LENGTH, container);
    else if (unit)
        service_clean_name(name, unit, length);
    else /* Kernel threads have numbers after a slash: kworker/3:1. */
        service_clean_name(name, comm, strcspn(comm, "/"));
}

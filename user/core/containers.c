#include "core/containers.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"

#define CONFIG_BYTES MIB

/* A name has no character that JSON would escape, so the text after `key` is the name itself. */
static const struct name_source {
    const char *before_id, *after_id, *key;
} sources[] = {
    {"/var/lib/docker/containers/", "/config.v2.json", "\"Name\":\"/"},
    {"/run/containerd/io.containerd.runtime.v2.task/*/", "/config.json", "\"nerdctl/name\":\""},
    {"/run/containerd/io.containerd.runtime.v2.task/*/", "/config.json",
     "\"io.kubernetes.cri.container-name\":\""},
    {"/run/containers/storage/*-containers/", "/userdata/config.json",
     "\"io.kubernetes.container.name\": \""},
};

/* The runtimes that put the name itself in the cgroup's. */
static const struct named_cgroup {
    const char *before, *after;
} named[] = {
    {"lxc.payload.", ""}, {"machine-", ".scope"}, {"systemd-nspawn@", ".service"},
    {"crun-", ".scope"},  {"runc-", ".scope"},
};

/* Reads the first file that matches, as text. */
static bool read_matching(const char *pattern, char *text)
{
    glob_t found;
    bool is_read = !glob(pattern, GLOB_NOSORT, NULL, &found) &&
                   file_read_text(found.gl_pathv[0], text, CONFIG_BYTES) > 0;

    globfree(&found);
    return is_read;
}

static void take_name(struct container *container, const char *text, size_t length)
{
    snprintf(container->name, sizeof(container->name), "%.*s", (int)length, text);
}

static void read_config(struct container *container, const struct name_source *source, char *text)
{
    char pattern[PATH_MAX];

    snprintf(pattern, sizeof(pattern), "%s%s%s", source->before_id, container->id,
             source->after_id);

    const char *at = read_matching(pattern, text) ? strstr(text, source->key) : NULL;
    if (at) {
        at += strlen(source->key);
        take_name(container, at, strcspn(at, "\""));
    }
}

/* Podman keeps names in a database, but also gives them to its monitor: conmon -n NAME. */
static void ask_monitor(struct container *container, char *text)
{
    char pattern[PATH_MAX];

    snprintf(pattern, sizeof(pattern),
             "/run/containers/storage/*-containers/%s/userdata/conmon.pid", container->id);
    if (!read_matching(pattern, text))
        return;

    ssize_t length = proc_read_text((pid_t)strtol(text, NULL, 10), "cmdline", text, CONFIG_BYTES);
    const char *at = length > 0 ? memmem(text, (size_t)length, "\0-n", sizeof("\0-n")) : NULL;
    if (at)
        take_name(container, at + sizeof("\0-n"), strlen(at + sizeof("\0-n")));
}

static void find_name(struct container *container)
{
    char *text = malloc(CONFIG_BYTES);

    for (size_t i = 0; text && !*container->name && i < ARRAY_LEN(sources); i++)
        read_config(container, &sources[i], text);
    if (text && !*container->name)
        ask_monitor(container, text);
    free(text);
}

static bool has_state(const char *runtime, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "/run/%s/%s", runtime, name);
    return !access(path, F_OK);
}

bool container_in_name(const char *cgroup_name, struct container *container)
{
    size_t length = strlen(cgroup_name);
    const char *id = cgroup_container_id(cgroup_name, length);

    *container = (struct container){0};
    if (id) {
        memcpy(container->id, id, CONTAINER_ID_LENGTH);
        return true;
    }
    for (size_t i = 0; i < ARRAY_LEN(named); i++) {
        size_t before = strlen(named[i].before), after = strlen(named[i].after);

        if (length > before + after && !strncmp(cgroup_name, named[i].before, before) &&
            !strcmp(cgroup_name + length - after, named[i].after))
            take_name(container, cgroup_name + before, length - before - after);
    }
    return *container->name;
}

bool container_of_cgroup(const char *cgroup_name, struct container *container)
{
    container_in_name(cgroup_name, container);
    if (*container->id)
        find_name(container);
    else if (has_state("crun", cgroup_name) || has_state("runc", cgroup_name))
        take_name(container, cgroup_name, strlen(cgroup_name));
    return *container->id || *container->name;
}

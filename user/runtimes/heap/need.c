#include "runtimes/heap/need.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "core/launch.h"
#include "symbols/foreign.h"
#include "symbols/image.h"

#define MAX_PIDS 16
#define MAX_NAMES_BYTES (64 * KIB)

/* Every interpreter imports one of these too. */
static const char *const starters[] = {"exec[lv]*", "fexecve", "posix_spawn*",
                                       "system",    "popen",   "dl*open"};
static const char *const plain_libraries[] = {
    "libc.*", "libm.*", "librt.*", "libpthread.*", "libstdc++.*", "libgcc_s.*", "ld-*"};

static bool matches_any(const char *name, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fnmatch(globs[i], name, 0))
            return true;
    return false;
}

/* The names of what a program links and imports. */
static bool names_are_plain(struct bytes names)
{
    bool imports_start_up = false;
    const char *name;

    for (size_t at = 0; (name = bytes_string(names, at)); at += strlen(name) + 1) {
        if (matches_any(name, starters, ARRAY_LEN(starters)) ||
            (strstr(name, ".so") &&
             !matches_any(name, plain_libraries, ARRAY_LEN(plain_libraries))))
            return false;
        imports_start_up |= !strcmp(name, "__libc_start_main");
    }
    return imports_start_up;
}

static bool file_is_plain(const char *path)
{
    int fd = foreign_open_trusted(path);
    struct image *image = fd >= 0 ? image_open(fd) : NULL;
    struct bytes names = image_section(image, ".dynstr", NULL);
    bool is_plain = names.size_bytes <= MAX_NAMES_BYTES && names_are_plain(names);

    image_free(image);
    if (fd >= 0)
        close(fd);
    return is_plain;
}

static bool process_is_plain(pid_t pid)
{
    char path[64], children[16];

    snprintf(path, sizeof(path), "task/%d/children", pid);
    if (proc_read_text(pid, path, children, sizeof(children)))
        return false;
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    return file_is_plain(path);
}

static bool command_is_plain(char **command)
{
    int status;
    struct launch *launch = launch_new(&(struct launch_options){.argv = command}, &status);
    bool is_plain = launch && file_is_plain(launch_path(launch));

    launch_free(launch);
    return is_plain;
}

bool heap_may_be_needed(const struct target_options *targets)
{
    if (targets->name || targets->cgroup || targets->unit || targets->container ||
        (!targets->command && !targets->pid_count) || targets->pid_count > MAX_PIDS)
        return true;
    for (size_t i = 0; i < targets->pid_count; i++)
        if (!process_is_plain(targets->pids[i]))
            return true;
    return targets->command && !command_is_plain(targets->command);
}

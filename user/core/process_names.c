#include "core/process_names.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/file.h"
#include "core/log.h"
#include "core/near.h"

#define LONGEST_NAME (PROCESS_NAME_BYTES - 1)

/* The length of the part that stands for one character. */
static size_t element_length(const char *at)
{
    if (*at == '\\' && at[1])
        return 2;
    if (*at != '[')
        return 1;

    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    for (end += *end == ']'; *end && *end != ']'; end++)
        if (!strncmp(end, "[:", 2) && strstr(end, ":]"))
            end = strstr(end, ":]") + 1;
    return *end ? (size_t)(end + 1 - at) : 1;
}

void name_glob_compile(struct name_glob *glob, const char *text)
{
    unsigned count = 0;

    *glob = (struct name_glob){0};
    for (size_t length; *text && count < LONGEST_NAME; text += length) {
        char element[256];

        length = element_length(text);
        if (*text == '*') {
            glob->loops |= 1U << count;
            continue;
        }
        snprintf(element, sizeof(element), "%.*s", (int)length, text);
        count++;
        for (unsigned byte = 1; byte < ARRAY_LEN(glob->advances); byte++)
            if (!fnmatch(element, (char[]){(char)byte, '\0'}, 0))
                glob->advances[byte] |= 1U << count;
    }
    glob->accepts = (__u16)(1U << count);
}

static int explain_no_match(const char *text, const struct near_names *near)
{
    struct out advice = OUT_MEMORY;

    near_write(near, &advice);
    log_error("--name: no process is called '%s'%s", text,
              near->count ? out_string(&advice) : "; ps -eo comm lists the names");
    out_free(&advice);
    return -ESRCH;
}

int process_names_find(struct target_options *options, const struct name_glob *glob)
{
    DIR *processes = opendir("/proc");
    struct near_names near;
    int error = 0;

    near_start(&near, options->name);
    for (struct dirent *entry; !error && processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char name[4 * PROCESS_NAME_BYTES];
        ssize_t length =
            pid && pid != getpid() ? proc_read_text(pid, "comm", name, sizeof(name)) : 0;

        if (length <= 0)
            continue;
        name[length - 1] = '\0';
        if (!name_glob_matches(glob, name))
            near_consider(&near, name, false);
        else if (!(error =
                       ARRAY_RESERVE(options->pids, options->pid_capacity, options->pid_count + 1)))
            options->pids[options->pid_count++] = pid;
    }
    if (processes)
        closedir(processes);
    if (error)
        return log_no_memory();
    return options->pid_count ? 0 : explain_no_match(options->name, &near);
}

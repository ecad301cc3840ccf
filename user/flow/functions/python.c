/*
 * Python 3.11 reaches its function__entry probe only on the interpreter's tracing path, which it
 * takes while the semaphore of the `line` probe is raised. A probe on `line` itself would trap at
 * every line, so the semaphore is tied to a function that runs at most once.
 */
#include <errno.h>

#include "core/log.h"
#include "flow/functions/interpreters.h"
#include "symbols/contents.h"
#include "symbols/usdt.h"

#define RARELY_CALLED "Py_Initialize"

static int match_note(void *context, const struct usdt_note *note)
{
    struct usdt_note *wanted = context;

    if (strcmp(note->provider, "python") != 0 || strcmp(note->name, wanted->name) != 0)
        return 0;
    *wanted = *note;
    return 1;
}

static bool find_probe(const struct probe_file *python, const char *name, struct usdt_note *found)
{
    found->name = name;
    return object_each_usdt(python->object, match_note, found);
}

int python_find(const struct probe_files *binaries, struct probe_set *set)
{
    const struct probe_file *python =
        probe_files_find_interpreter(binaries, RARELY_CALLED, "Python");
    struct usdt_note note;

    set->file = python;
    if (!python)
        return -ENOTSUP;
    if (!find_probe(python, "function__entry", &note)) {
        log_error(
            "%s has no USDT function probes; use Python 3.11 or older built --with-dtrace, such as "
            "Debian 12's /usr/bin/python3.11",
            probe_file_path(python));
        return -ENOTSUP;
    }
    /* Older versions lack this constant, and need no help. */
    if (!object_find_export(python->object, "Py_Version") || !find_probe(python, "line", &note) ||
        !object_data_offset(python->object, note.semaphore, &set->semaphore_offset))
        return 0;

    int error = probe_set_add(set, object_find_export(python->object, RARELY_CALLED), 0);
    if (error)
        log_error("cannot probe %s: %s", probe_file_path(python), strerror(-error));
    return error;
}

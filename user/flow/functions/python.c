/*
 * Python 3.11 reaches its function__entry probe only on the interpreter's tracing path, which it
 * takes while the semaphore of the `line` probe is raised. A probe on `line` itself would trap at
 * every line, so the semaphore is tied to a function that runs at most once.
 */
#include <errno.h>
#include <gelf.h>

#include "core/log.h"
#include "flow/functions/interpreters.h"

#define NOTE_USDT 3
#define RARELY_CALLED "Py_Initialize"

/* The start of a USDT note. The provider's and the probe's names follow. */
struct usdt_note {
    uint64_t address, base, semaphore;
};

static bool find_in_notes(Elf_Data *notes, const char *name, struct usdt_note *found)
{
    size_t name_at, data_at, wanted_bytes = sizeof(*found) + sizeof("python") + strlen(name) + 1;
    GElf_Nhdr note;

    for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name_at, &data_at));) {
        const char *data = (const char *)notes->d_buf + data_at, *provider = data + sizeof(*found);

        if (note.n_type == NOTE_USDT && note.n_descsz >= wanted_bytes &&
            !memcmp(provider, "python", sizeof("python")) &&
            !memcmp(provider + sizeof("python"), name, strlen(name) + 1)) {
            memcpy(found, data, sizeof(*found));
            return true;
        }
    }
    return false;
}

static bool find_probe(const struct binary *binary, const char *name, struct usdt_note *found)
{
    Elf *elf = elf_begin(binary->fd, ELF_C_READ, NULL);
    bool is_found = false;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; elf && !is_found && (section = elf_nextscn(elf, section));) {
        Elf_Data *notes = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE
                              ? elf_getdata(section, NULL)
                              : NULL;

        is_found = notes && find_in_notes(notes, name, found);
    }
    elf_end(elf);
    return is_found;
}

int python_find(const struct binaries *binaries, struct probe_set *set)
{
    const struct binary *python = binaries_find_interpreter(binaries, RARELY_CALLED, "Python");
    struct usdt_note note;

    set->binary = python;
    if (!python)
        return -ENOTSUP;
    if (!find_probe(python, "function__entry", &note)) {
        log_error(
            "%s has no USDT function probes; use Python 3.11 or older built --with-dtrace, such as "
            "Debian 12's /usr/bin/python3.11",
            binary_path(python));
        return -ENOTSUP;
    }
    /* Older versions lack this constant, and need no help. */
    if (!object_find_export(python->object, "Py_Version") || !find_probe(python, "line", &note) ||
        !binary_offset_of(python, note.semaphore, &set->semaphore_offset))
        return 0;

    int error = probe_set_add(set, object_find_export(python->object, RARELY_CALLED), 0);
    if (error)
        log_error("cannot probe %s: %s", binary_path(python), strerror(-error));
    return error;
}

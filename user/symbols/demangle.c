#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "core/util.h"

#define ELLIPSIS "..."
#define MANGLED_MAX_BYTES 8192

struct writer {
    char *text;
    size_t length;
    jmp_buf when_full;
};

typedef int demangler(const char *name, int options, demangle_callbackref write, void *context);

static bool append(struct writer *writer, const char *piece, size_t size_bytes)
{
    size_t taken = min_u64(size_bytes, NAME_MAX_BYTES - sizeof(ELLIPSIS) - writer->length);

    memcpy(writer->text + writer->length, piece, taken);
    writer->length += taken;
    writer->text[writer->length] = '\0';
    if (taken < size_bytes)
        memcpy(writer->text + writer->length, ELLIPSIS, sizeof(ELLIPSIS));
    return taken == size_bytes;
}

/* Back-references let a short name expand for hours, and the demanglers have no way to stop. */
static void write_piece(const char *piece, size_t size_bytes, void *context)
{
    struct writer *writer = context;

    if (!append(writer, piece, size_bytes))
        longjmp(writer->when_full, 1);
}

static bool try_demangler(demangler *run, const char *name, struct writer *writer)
{
    writer->length = 0;
    if (setjmp(writer->when_full))
        return true;
    return run(name, DMGL_NO_OPTS, write_piece, writer) && writer->length;
}

const char *demangle(const char *name, char text[NAME_MAX_BYTES])
{
    struct writer writer = {.text = text};
    const char *version = strchr(name, '@');
    bool has_version = version && version > name &&
                       (version[1] == '@' || (version[1] >= 'A' && version[1] <= 'Z'));
    size_t length = has_version ? (size_t)(version - name) : strlen(name);

    if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') && length < MANGLED_MAX_BYTES) {
        char mangled[MANGLED_MAX_BYTES];

        memcpy(mangled, name, length);
        mangled[length] = '\0';
        /* Rust's older names are valid C++ names too, so it goes first. */
        if (try_demangler(rust_demangle_callback, mangled, &writer) ||
            try_demangler(cplus_demangle_v3_callback, mangled, &writer))
            return text;
    }
    writer.length = 0;
    append(&writer, name, length);
    return text;
}

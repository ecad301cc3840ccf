/*
 * Linked into the static commands. A static glibc would load plug-ins from the machine that it
 * finds itself on, which were built for another glibc, so every such door is shut here.
 */
#include <errno.h>
#include <iconv.h>
#include <nss.h>
#include <string.h>

#include "core/library.h"
#include "core/log.h"

/* The linker's --wrap fixes these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__wrap_dlopen(const char *path, int flags);
iconv_t __wrap_iconv_open(const char *to, const char *from);
iconv_t __real_iconv_open(const char *to, const char *from);

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

/* UCS-2 is built in. It is UTF-16 without the characters past U+FFFF. */
iconv_t __wrap_iconv_open(const char *to, const char *from)
{
    if (!strcmp(from, "UTF-16LE") || !strcmp(from, "UTF-16BE"))
        return __real_iconv_open(to, from[6] == 'L' ? "UCS-2LE" : "UCS-2BE");
    errno = EINVAL;
    return (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr) */
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int library_load(const char *soname, const char *package, const struct library_symbol *symbols,
                 size_t count)
{
    (void)package, (void)symbols, (void)count;
    log_error("the static build leaves out what needs %s; use an installed tracekit", soname);
    return -ENOENT;
}

__attribute__((constructor)) static void look_up_names_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("hosts", "files");
}

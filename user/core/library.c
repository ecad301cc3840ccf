#include "core/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "core/log.h"

int library_load(const char *soname, const char *package, const struct library_symbol *symbols,
                 size_t count)
{
    void *library = dlopen(soname, RTLD_LAZY), *address = library;

    for (size_t i = 0; address && i < count; i++) {
        address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer_address, (void *)&address, sizeof(address));
    }
    if (address)
        return 0;
    log_error("%s; install %s", dlerror(), package);
    return -ENOENT;
}

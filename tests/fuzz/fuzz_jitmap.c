/* The input is a JIT's map file, which arrives in two pieces; and a line of /proc/PID/maps. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/jitmap.h"
#include "symbols/jvm.h"
#include "symbols/maps.h"

static void append(struct jitmap *map, int fd, const uint8_t *data, size_t size_bytes)
{
    char name[NAME_MAX_BYTES];

    if (write(fd, data, size_bytes) != (ssize_t)size_bytes)
        abort();
    jitmap_update(map);
    for (uint64_t address = 0; address < 0x400; address += 0x18) {
        if (!jitmap_find(map, address, name))
            continue;
        if (!name[0] || strchr(name, '\n'))
            abort();
        jvm_shorten_name(name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    int fd = memfd_create("input", 0);
    struct jitmap *map = jitmap_new(fd);
    char *line = strndup((const char *)data, size_bytes);
    struct mapping mapping;

    append(map, fd, data, size_bytes / 2);
    append(map, fd, data + size_bytes / 2, size_bytes - size_bytes / 2);
    jitmap_free(map);
    if (maps_parse_line(line, &mapping) && mapping.start >= mapping.end)
        abort();
    free(line);
    return 0;
}

/*
 * Calls that are hard to trace.
 *
 *     hard_calls hop COUNT          lseek to 1, 2, 3..., changing CPU every ten calls
 *     hard_calls untouched FILE     opens the path that FILE holds, from a page not yet read
 *     hard_calls sendfile FILE      sends FILE to /dev/null
 *     hard_calls mapped FILE MIB    writes FILE through a mapping
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common.h"

static int open_file(const char *path, int flags)
{
    int fd = open(path, flags, 0600);

    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

static char *map_file(int fd, size_t size_bytes, int protection)
{
    char *data = mmap(NULL, size_bytes, protection, MAP_SHARED, fd, 0);

    if (data == MAP_FAILED)
        err(1, "mmap");
    return data;
}

static void hop(uint64_t count)
{
    int fd = memfd_create("hop", 0);
    cpu_set_t allowed;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (uint64_t call = 1; call <= count; call++) {
        if (call % 10 == 0) {
            sched_setaffinity(0, sizeof(allowed), &allowed);
            pin_to_cpu((unsigned)(call / 10));
        }
        lseek(fd, (off_t)call, SEEK_SET);
    }
}

static void send_file(const char *path)
{
    int source = open_file(path, O_RDONLY), sink = open_file("/dev/null", O_WRONLY);

    for (ssize_t sent; (sent = sendfile(sink, source, NULL, 1 << 20));)
        if (sent < 0)
            err(1, "sendfile");
}

static void write_mapped(const char *path, size_t size_bytes)
{
    int fd = open_file(path, O_RDWR | O_CREAT);

    if (ftruncate(fd, (off_t)size_bytes))
        err(1, "ftruncate");
    memset(map_file(fd, size_bytes, PROT_READ | PROT_WRITE), 1, size_bytes);
}

int main(int argc, char **argv)
{
    const char *name = argc > 2 ? argv[1] : "";

    if (!strcmp(name, "hop"))
        hop(number(argv[2]));
    else if (!strcmp(name, "untouched"))
        open_file(map_file(open_file(argv[2], O_RDONLY), 1, PROT_READ), O_RDONLY);
    else if (!strcmp(name, "sendfile"))
        send_file(argv[2]);
    else if (!strcmp(name, "mapped") && argc > 3)
        write_mapped(argv[2], number(argv[3]) << 20);
    else
        errx(2, "usage: hard_calls hop|untouched|sendfile|mapped ARGUMENT...");
    return 0;
}

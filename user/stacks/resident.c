#include "stacks/resident.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"
#include "symbols/object.h"

#define ALLOWANCE_BYTES (8 * MIB)

static uint64_t mapped_bytes(void)
{
    char text[160], *at = text;
    uint64_t pages = 0;

    if (file_read_text("/proc/self/statm", text, sizeof(text)) <= 0)
        return 0;
    /* Size, resident, and resident but not anonymous. */
    for (int field = 0; field < 3; field++)
        pages = strtoull(at, &at, 10);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

void resident_trim(void)
{
    /* The rings, and our own code. */
    static _Atomic uint64_t floor_bytes;
    static __thread long last_fault_count;
    struct rusage usage;

    /* Far cheaper than /proc, and pages come in only by faults. */
    if (getrusage(RUSAGE_THREAD, &usage) || usage.ru_minflt + usage.ru_majflt == last_fault_count)
        return;
    last_fault_count = usage.ru_minflt + usage.ru_majflt;
    if (mapped_bytes() <= floor_bytes + ALLOWANCE_BYTES)
        return;
    objects_drop_pages();
    floor_bytes = mapped_bytes();
}

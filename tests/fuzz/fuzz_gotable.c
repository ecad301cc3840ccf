/* The input is a Go program's function table. */
#include <stdlib.h>

#include "symbols/gotable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    struct go_function function, found;
    struct gotable table;

    if (!gotable_parse(&table, (struct bytes){data, size_bytes}))
        return 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!gotable_function(&table, i, &function))
            continue;

        uint64_t last = function.address + function.size_bytes - 1;
        if (strlen(function.name) >= size_bytes ||
            gotable_frame_bytes(&table, &function, last) < -1 ||
            (gotable_lookup(&table, last, &found) && last - found.address >= found.size_bytes))
            abort();
    }
    return 0;
}

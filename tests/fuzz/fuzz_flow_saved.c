/* A saved trace, through flow --read. The input's length picks the format and the filters. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "flow/read/read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    static struct flow_options options;
    int input = memfd_create("input", 0), output = memfd_create("output", 0);
    char input_path[32], output_path[32], text[4096];
    size_t choice = size_bytes % 5;

    if (write(input, data, size_bytes) < 0)
        abort();
    snprintf(input_path, sizeof(input_path), "/proc/self/fd/%d", input);
    snprintf(output_path, sizeof(output_path), "/proc/self/fd/%d", output);
    options = (struct flow_options){.input_path = input_path,
                                    .output_path = output_path,
                                    .format = choice < 3 ? choice : FORMAT_TEXT,
                                    .report = choice < 3 ? REPORT_EVENTS : choice - 2,
                                    .least_ns = size_bytes % 2 * NS_PER_US,
                                    .wants_failures_only = size_bytes % 7 == 0};
    flow_read_saved(&options);
    for (ssize_t got; (got = read(output, text, sizeof(text))) > 0;)
        if (memchr(text, '\033', (size_t)got))
            abort();
    close(input);
    close(output);
    return 0;
}

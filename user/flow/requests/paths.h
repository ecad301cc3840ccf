/* Boils a request's stacks down to the few call paths that a listing has room for. */
#pragma once

#include "flow/requests/shown.h"

/* The frames that some stacks begin with. `names` points into one of them. */
struct call_path {
    const char *names;
    size_t size_bytes;
    uint64_t ns;
};

/* The paths that took most of the CPU, each as deep as its stacks agree. Returns how many. */
size_t paths_find_on_cpu(const struct shown_request *shown, struct call_path *paths, size_t most);
/* The last few frames. Of a program in Python, Java or the like, its own and the innermost. */
void path_write(struct out *out, const struct call_path *path);

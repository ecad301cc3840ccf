/* Programs that do nothing: the least that any tracer on the same hooks can cost. */
#include "vmlinux/types.h"

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* bare.c points each at a tracepoint, and loads only those that it needs. */
#define EMPTY(name)                                                                                \
    SEC("?tp_btf")                                                                                 \
    int name(void *ctx)                                                                            \
    {                                                                                              \
        return 0;                                                                                  \
    }
#define FOUR(prefix) EMPTY(prefix##0) EMPTY(prefix##1) EMPTY(prefix##2) EMPTY(prefix##3)
#define SIXTEEN(prefix) FOUR(prefix##0) FOUR(prefix##1) FOUR(prefix##2) FOUR(prefix##3)

SIXTEEN(empty_a)
SIXTEEN(empty_b)

SEC("?perf_event")
int empty_sample(void *ctx)
{
    return 0;
}

#include "stacks/kernel_names.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>

void kernel_name_parse(const char *text, struct kernel_name *name)
{
    const char *offset = strstr(text, "+0x"), *module = strstr(text, " [");

    if (module)
        snprintf(name->module, sizeof(name->module), "%.*s]", (int)strcspn(module + 1, " ]"),
                 module + 1);
    else
        snprintf(name->module, sizeof(name->module), "[kernel]");
    if (offset)
        snprintf(name->function, sizeof(name->function), "%.*s", (int)(offset - text), text);
    else
        memcpy(name->function, name->module, sizeof(name->function));
}

void kernel_names_find(const struct kernel_names *names, __u64 address, struct kernel_name *name)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));

    kernel_name_parse(bpf_prog_test_run_opts(names->program_fd, &run) ? "" : names->answer, name);
}

bool kernel_name_is_interrupt(const char *function)
{
    return strstr(function, "softirq") || strstr(function, "common_interrupt") ||
           strstr(function, "sysvec_") || strstr(function, "el1_interrupt");
}

bool kernel_name_is_halt(const char *function)
{
    return strstr(function, "halt") || strstr(function, "mwait") || strstr(function, "idle_call") ||
           strstr(function, "cpuidle_enter_state") || strstr(function, "intel_idle") ||
           strstr(function, "cpu_idle");
}

#include "calls/syscalls.h"

#include <asm/unistd.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

static const char *const native_names[CALL_NUMBERS] = {
#include "syscall_names.h"
};

static const char *const compat_names[CALL_NUMBERS] = {
#include "syscall_names_32.h"
    [CALL_UNKNOWN] = NULL,
};

/* Newer than the oldest headers that we build with. All architectures share these numbers. */
#define FIRST_RECENT 451
static const char *const recent_names[] = {
    "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
    "futex_wait",        "futex_requeue",     "statmount",        "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
    "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
    "open_tree_attr",    "file_getattr",      "file_setattr",
};

static struct syscall syscalls[CALL_INDEXES];

static void describe(struct syscall *call, unsigned index)
{
    unsigned number = index % CALL_NUMBERS;
    bool is_compat = index >= CALL_NUMBERS;
    const char *name = (is_compat ? compat_names : native_names)[number];

    if (!name && number - FIRST_RECENT < ARRAY_LEN(recent_names))
        name = recent_names[number - FIRST_RECENT];
    call->is_compat = is_compat;
    call->is_named = name != NULL;
    if (name)
        snprintf(call->name, sizeof(call->name), "%s", name);
    else if (number == CALL_UNKNOWN)
        snprintf(call->name, sizeof(call->name), "syscall_unknown");
    else
        snprintf(call->name, sizeof(call->name), "syscall_%#x", number);

    const struct call_spec *spec = name ? call_spec_find(name, is_compat) : NULL;
    if (!spec) {
        memset(call->args, A_HEX, sizeof(call->args));
        return;
    }
    memcpy(call->args, spec->args, sizeof(call->args));
    call->traits = spec->traits | (memchr(spec->args, A_PATH, sizeof(spec->args)) ? CALL_FILE : 0);
}

const struct syscall *syscall_at(unsigned index)
{
    struct syscall *call = &syscalls[index % CALL_INDEXES];

    if (!call->name[0])
        describe(call, index % CALL_INDEXES);
    return call;
}

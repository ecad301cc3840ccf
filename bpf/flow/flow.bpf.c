/* Everything that flow can trace. User space loads only the programs that the options need. */
#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/block.bpf.h"
#include "bpf/flow/functions.bpf.h"
#include "bpf/flow/perl.bpf.h"
#include "bpf/flow/process.bpf.h"
#include "bpf/flow/python.bpf.h"
#include "bpf/flow/syscalls.bpf.h"
#include "bpf/requests/requests.bpf.h"

SYSCALL_EXIT_HOOK(on_syscall_exit)
SYSCALL_ENTER_HOOK(on_syscall_entry)
SYSCALL_HOOKS_NAMED(explained, on_explained_entry, on_explained_exit)

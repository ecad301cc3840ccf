/* Everything that flow can trace. User space loads only the programs that the options need. */
#include "bpf/calls.bpf.h"
#include "bpf/flow_block.bpf.h"
#include "bpf/flow_functions.bpf.h"
#include "bpf/flow_perl.bpf.h"
#include "bpf/flow_process.bpf.h"
#include "bpf/flow_python.bpf.h"

SYSCALL_EXIT_HOOK(on_syscall_exit)
SYSCALL_ENTER_HOOK(on_syscall_entry)

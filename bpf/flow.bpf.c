/* Everything that flow can trace. User space loads only the programs that the options need. */
#include "bpf/calls.bpf.h"
#include "bpf/flow_block.bpf.h"
#include "bpf/flow_functions.bpf.h"
#include "bpf/flow_io_wait.bpf.h"
#include "bpf/flow_perl.bpf.h"
#include "bpf/flow_python.bpf.h"

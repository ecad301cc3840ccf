/* Samples stacks on and off the CPU, and where memory is touched and allocated. */
#include "bpf/io/usage.bpf.h"
#include "bpf/requests/requests.bpf.h"
#include "bpf/stacks/faults.bpf.h"
#include "bpf/stacks/ticks.bpf.h"
#include "bpf/stacksample/memory.bpf.h"
#include "bpf/stacksample/waits.bpf.h"

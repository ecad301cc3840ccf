/* iotop-bpf. Calls are summed per thread; only exits, names and block requests use the rings. */
#include "bpf/iotop/readings.bpf.h"
#include "bpf/iotop/files.bpf.h"
#include "bpf/iotop/calls.bpf.h"
#include "bpf/iotop/uring.bpf.h"
#include "bpf/iotop/block.bpf.h"

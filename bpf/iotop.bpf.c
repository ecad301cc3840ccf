/* iotop-bpf. Calls are summed per thread; only exits, names and block requests use the rings. */
#include "bpf/iotop_readings.bpf.h"
#include "bpf/iotop_files.bpf.h"
#include "bpf/iotop_calls.bpf.h"
#include "bpf/iotop_uring.bpf.h"
#include "bpf/iotop_block.bpf.h"

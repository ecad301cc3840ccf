/* Tells the BPF side what each syscall number does. */
#pragma once

#include "bpf/iotop/iotop.h"

void calls_configure(struct iotop_config *config);

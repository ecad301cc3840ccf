/* What the walkers of script frames read of a task. */
#pragma once

#include "vmlinux/task.h"

struct mm_struct___heap {
    unsigned long start_code, end_code, end_data;
} KERNEL_TYPE;

#ifdef __TARGET_ARCH_arm64
#define HEAP_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define HEAP_KEPT_REGISTER(registers) ((registers)->regs[28])
#else
#define HEAP_THREAD_POINTER(task) ((task)->thread.fsbase)
#define HEAP_KEPT_REGISTER(registers) ((registers)->r15)
#endif

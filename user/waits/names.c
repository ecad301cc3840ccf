#include "waits/names.h"

const char *const waker_kind_names[WAKER_KIND_COUNT] = {
    [WAKER_THREAD] = "thread",   [WAKER_TIMER] = "timer",         [WAKER_DISK] = "disk",
    [WAKER_NETWORK] = "network", [WAKER_INTERRUPT] = "interrupt", [WAKER_OUTSIDE] = "outside",
};

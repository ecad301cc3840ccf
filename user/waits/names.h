/* Names for what bpf/waits reports. */
#pragma once

#include "bpf/waits/waits.h"

/* As JSON spells them. */
extern const char *const waker_kind_names[WAKER_KIND_COUNT];

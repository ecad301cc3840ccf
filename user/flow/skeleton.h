/* The generated skeleton, after the types of its globals. */
#pragma once

#include <stdint.h>

#include "bpf/flow.h"

typedef uint32_t u32;

#include "flow.skel.h"

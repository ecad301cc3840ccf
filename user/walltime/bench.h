/* What it costs to read each of the system's clocks, and how fine they are. */
#pragma once

#include "core/out.h"

void bench_clocks(struct out *out);

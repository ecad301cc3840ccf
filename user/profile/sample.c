#include "profile/sample.h"

#include <stddef.h>

const char *const sample_mode_names[MODE_COUNT + 1] = {"cpu",    "offcpu", "stall", "wall",
                                                       "memory", "faults", NULL};

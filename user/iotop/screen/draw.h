#pragma once

#include "iotop/screen/state.h"

/* Everything, from a report that is fresh. */
void draw_screen(struct screen *screen, int height);

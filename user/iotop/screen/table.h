#pragma once

#include "iotop/screen/state.h"

/* The titles at line `y`, and `screen->page_rows` rows below them. */
void draw_table(struct screen *screen, int y);
/* Its column's colour, or faint if the figure is nothing. */
enum style style_of_figure(enum column_id id, uint64_t value);

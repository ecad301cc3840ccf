/* The full screen. Functions that return an int give 0, or a negative errno. */
#pragma once

#include "iotop/collector.h"
#include "iotop/playback.h"

struct screen;

/* Takes over the terminal and draws. One source is NULL. Says why on stderr if it returns NULL. */
struct screen *screen_new(struct collector *collector, struct playback *playback,
                          const struct options *options);
/* Gives the terminal back. */
void screen_free(struct screen *screen);

int screen_draw(struct screen *screen);
/* Acts on the keys that have been pressed, and on a resize. It does not wait. */
int screen_read_keys(struct screen *screen);
/* While it is, intervals must not be closed. The kernel goes on counting. */
bool screen_is_paused(const struct screen *screen);

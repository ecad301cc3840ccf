/* SIGINT, SIGTERM and SIGHUP as a request to end in good order. The third one ends us at once. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor that polls readable after a request, or a negative errno. */
int stop_catch_signals(void);
/* As if a signal had come. */
void stop_request(void);
bool stop_is_requested(void);

/* Threads that leave signals to the main one. */
#pragma once

#include <pthread.h>

/* Returns 0, or explains on stderr and returns a negative errno. */
int worker_start(pthread_t *thread, void *(*run)(void *context), void *context);

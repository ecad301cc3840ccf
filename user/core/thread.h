#pragma once

#include <pthread.h>

/* Starts a thread with a small stack, which leaves signals to the main one. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Threads that leave signals to the main one. */
#pragma once

#include <pthread.h>

/* Starts one with a small stack. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* The same with a stack that suits libraries, and a failure is explained on stderr. */
int thread_start_worker(pthread_t *thread, void *(*run)(void *), void *argument);

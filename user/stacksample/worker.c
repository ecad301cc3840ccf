#include "stacksample/worker.h"

#include <signal.h>
#include <string.h>

#include "core/log.h"

int worker_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t all, old;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);

    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (error)
        log_error("cannot start a thread: %s", strerror(error));
    return -error;
}

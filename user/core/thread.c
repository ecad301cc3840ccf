#include "core/thread.h"

#include <signal.h>
#include <string.h>

#include "core/log.h"
#include "core/shortage.h"
#include "core/util.h"

#define SMALL_STACK_BYTES (256 * KIB)
#define WORKER_STACK_BYTES (2 * MIB)

static int start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t blocked, own;

    /* A fault can only be handled by the thread that caused it. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_sigmask(SIG_SETMASK, &blocked, &own);

    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    return start(thread, SMALL_STACK_BYTES, run, argument);
}

int thread_start_worker(pthread_t *thread, void *(*run)(void *), void *argument)
{
    int error = start(thread, WORKER_STACK_BYTES, run, argument);

    if (error && memory_is_short())
        log_error("cannot start a thread: out of memory; free some, or raise ulimit -v");
    else if (error)
        log_error("cannot start a thread: %s; check ulimit -u", strerror(-error));
    return error;
}

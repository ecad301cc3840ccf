#include "core/shortage.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/util.h"

#define SPARE_BYTES (16 * MIB)

bool memory_is_short(void)
{
    void *spare =
        mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return spare == MAP_FAILED || munmap(spare, SPARE_BYTES);
}

static void explain(int number)
{
    static char message[] = ": out of memory; free some, or raise ulimit -v\n";
    const struct iovec parts[] = {
        {program_invocation_short_name, strlen(program_invocation_short_name)},
        {message, sizeof(message) - 1},
    };

    if (errno == ENOMEM && writev(STDERR_FILENO, parts, ARRAY_LEN(parts)) > 0)
        _exit(1);
    raise(number);
}

void shortage_explain_crashes(void)
{
    const struct sigaction action = {.sa_handler = explain, .sa_flags = SA_RESETHAND};
    const int numbers[] = {SIGSEGV, SIGABRT};

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        struct sigaction present;

        /* A sanitizer keeps its own. */
        if (!sigaction(numbers[i], NULL, &present) && present.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

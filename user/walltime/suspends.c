#include "walltime/suspends.h"

#include <inttypes.h>

#include "core/log.h"

#define MOST_WARNINGS 20

static void warn(struct suspends *suspends, uint64_t first_line, uint64_t last_line,
                 const char *error, const char *cause)
{
    if (++suspends->warnings <= MOST_WARNINGS || log_is_verbose())
        log_warning("%s: the dates on lines %" PRIu64 " to %" PRIu64
                    " may be %s by the length of a "
                    "suspend, because %s",
                    suspends->file_name, first_line, last_line, error, cause);
    else if (suspends->warnings == MOST_WARNINGS + 1)
        log_warning("%s: so may more dates from line %" PRIu64 " on; --verbose lists them",
                    suspends->file_name, first_line);
}

void suspends_doubt(struct suspends *suspends, uint64_t line, enum doubt doubt)
{
    if (suspends->doubt)
        return;
    suspends->doubt = doubt;
    suspends->doubt_line = line;
}

void suspends_settle(struct suspends *suspends, uint64_t last_line)
{
    if (suspends->doubt)
        warn(suspends, suspends->doubt_line, last_line,
             suspends->doubt == DOUBT_LATE ? "late" : "early",
             "no date line is on their side of it");
    suspends->doubt = DOUBT_NONE;
}

void suspends_note_assumed(struct suspends *suspends, uint64_t line)
{
    suspends->assumed_wake_line = line;
}

void suspends_begin_boot(struct suspends *suspends, uint64_t line)
{
    suspends_settle(suspends, line - 1);
    if (suspends->assumed_wake_line)
        warn(suspends, suspends->boot_line, suspends->assumed_wake_line - 1, "late",
             suspends->has_origin ? "--origin holds only on one side of it, presumably the last"
                                  : "this machine's origin holds only since it last woke");
    suspends->assumed_wake_line = 0;
    suspends->boot_line = line;
}

/* A date or a number that is accepted must survive being printed and read again. */
#include <assert.h>
#include <stdlib.h>

#include "core/date.h"
#include "walltime/reading.h"

static void check_date(struct cursor text)
{
    struct datetime calendar = {.utc = true};
    struct date date, again;
    int64_t moments[2];
    char printed[DATE_TEXT_BYTES];

    for (int count = date_take(&text, &date) ? 0 : date_moments(&date, moments); count--;) {
        struct cursor cursor = {printed, date_put(printed, &calendar, moments[count], true)};

        /* An offset can carry a date into a year that is refused. */
        if (!date_take(&cursor, &again))
            assert(again.civil_ns == moments[count] && !cursor_left(&cursor));
    }
}

static void check_number(struct cursor text, enum reading_unit unit)
{
    struct clock_reading reading, again;
    char printed[READING_TEXT_BYTES];

    if (reading_take(&text, unit, &reading))
        return;
    reading_format(printed, reading.ns, unit);

    struct cursor cursor = {printed, strchr(printed, '\0')};
    int error = reading_take(&cursor, unit, &again);
    assert(!error && again.ns == reading.ns && !cursor_left(&cursor));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor text = {(const char *)data, (const char *)data + size};

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    check_date(text);
    for (int unit = UNIT_NS; unit <= UNIT_S; unit += UNIT_US)
        check_number(text, unit);
    return 0;
}

/* Dates as people and trace files spell them, and as walltime prints them. */
#pragma once

#include <time.h>

#include "core/datetime.h"
#include "core/cursor.h"

struct date {
    int64_t civil_ns; /* the date and time as written, as if they were UTC */
    int offset_s;
    bool has_offset;
};

/*
 * Takes "2019-10-16 16:04[:01[.118348]][ +02:00]" and its ISO 8601 relatives. Returns 0, -EINVAL
 * for another spelling, -EDOM for a date that no calendar has, or -ERANGE outside 1678 to 2261.
 */
int date_take(struct cursor *cursor, struct date *date);

/*
 * Its parts, for spellings that leave some out. The fields of `tm` are as written and unchecked,
 * and a part that fails may have moved the cursor. No offset is no error.
 */
bool date_take_day(struct cursor *cursor, struct tm *tm);
bool date_take_time(struct cursor *cursor, struct tm *tm, int64_t *fraction_ns);
int date_take_offset(struct cursor *cursor, struct date *date);

/*
 * The moments at which clocks showed the date, earliest first. Without an offset it is local
 * time, so there are two when the clocks went back over it and none when they skipped it.
 */
int date_moments(const struct date *date, int64_t unix_ns[2]);

#define DATE_TEXT_BYTES 48

/* "2019-10-16 16:04:01.118348 +02:00", with nine decimals if `is_fine`. Returns the NUL's place. */
char *date_put(char *at, struct datetime *cache, int64_t unix_ns, bool is_fine);

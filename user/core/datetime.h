/* Unix time as text. The calendar is consulted once a second, so a stream of times is cheap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start it as zeroes, with `utc` set if local time is not wanted. */
struct datetime {
    bool utc;
    bool is_set;
    int64_t second;
    char text[19];  /* 2019-10-16T16:04:01 */
    char offset[6]; /* +02:00 */
};

/* Room for any of the spellings. Each writes at `at`, adds no NUL and returns the end. */
#define DATETIME_TEXT_BYTES 40

/* 2019-10-16T16:04:01.118348000+02:00 */
char *put_rfc3339(char *at, struct datetime *cache, int64_t unix_ns);
/* 2019-10-16 16:04:01, and up to nine `decimals`. */
char *put_date_time(char *at, struct datetime *cache, int64_t unix_ns, unsigned decimals);
/* 16:04:01, and up to nine `decimals`. */
char *put_time_of_day(char *at, struct datetime *cache, int64_t unix_ns, unsigned decimals);
/* +02:00 */
char *put_utc_offset(char *at, struct datetime *cache, int64_t unix_ns);

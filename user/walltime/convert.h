/* Clock values to dates, or with --reverse dates to clock values, one result a line. */
#pragma once

#include "core/out.h"
#include "walltime/settings.h"

/* Each converts all that it can, explains the rest on stderr, and returns 0 or a negative errno. */
int convert_words(const struct walltime_settings *settings, char **words, struct out *out);
int convert_stream(const struct walltime_settings *settings, int fd, struct out *out);

/* Reads the value of --origin, a number or a date. Returns NULL, or what is wrong with it. */
const char *convert_origin(const struct walltime_settings *settings, const char *text,
                           int64_t *unix_ns);

/* The JSON that the page reads, safe inside a <script>. Its shapes are in page/source.js. */
#pragma once

#include "core/out.h"
#include "recording/recording.h"
#include "export/calltree.h"

#define STEP_MS_FINEST 10

/* Rounds down, before 1970 too. */
int64_t floor_divide(int64_t value, int64_t divisor);

/* A comma, unless this is the first element. */
void json_separate(struct out *out, size_t index);
/* With at most three decimals. */
void json_amount(struct out *out, double value);
void json_process(struct out *out, const struct recording_process *process);
void json_tree(struct out *out, const struct calltree *tree);
/* The members that say what a profile's values count, with no braces. */
void json_unit(struct out *out, const struct profile *profile);

/* The warnings, and the runs within the query's range. `step_ms` is the finest that the page may
 * ask. */
void json_info(struct out *out, const struct recording_info *info,
               const struct recording_query *query, const char *title, int64_t step_ms);

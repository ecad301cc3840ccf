/*
 * The JSON that the page reads; its shapes are in page/source.js. Times are milliseconds. A
 * function with no `key` writes members of the object that is open.
 */
#pragma once

#include "core/json.h"
#include "export/calltree.h"
#include "recording/usage.h"
#include "stacksample/source/source.h"

#define STEP_MS_FINEST 10

/* Rounds down, before 1970 too. */
int64_t floor_divide(int64_t value, int64_t divisor);

void page_write_time(struct json *json, const char *key, int64_t unix_ns);
/* With at most three decimals. */
void page_write_amount(struct json *json, const char *key, double value);
/* In microseconds, bytes or counts, as the model's unit is. */
void page_write_weight(struct json *json, const char *key, const struct profile *model,
                       uint64_t weight);
void page_write_unit(struct json *json, const struct profile *model);
void page_write_tree(struct json *json, const char *key, const struct calltree *tree);
/* A profile's unit, and the value of each of its entries at `nodes`. */
void page_write_values(struct json *json, const char *key, const struct profile *profile,
                       const uint32_t *nodes);
void page_write_process(struct json *json, const struct recording_process *process);

/*
 * The runs and the kills within the query's range, and the warnings. `step_ms` is the finest that
 * the page may ask. Returns 0, or explains on stderr and returns -ENOMEM.
 */
int page_write_info(struct json *json, const char *key, const struct profile_source *source,
                    const struct recording_query *query, const char *title, int64_t step_ms);

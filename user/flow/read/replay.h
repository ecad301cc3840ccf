/* Turns the objects of a saved trace into events for the output. It reads nothing of the machine.
 */
#pragma once

#include "flow/read/fields.h"
#include "flow/report.h"

struct replay;

/* Opens the output, and explains a failure. */
struct replay *replay_new(const struct flow_options *options);
void replay_free(struct replay *replay);

/* Whether flow --json prints such an object. If not, `why` says what it is, or is NULL. */
bool replay_knows(const struct json_object *line, const char **why);
/* Takes one that it knows. False once nothing more is wanted, or can be written. */
bool replay_take(struct replay *replay, const struct json_object *line);
bool replay_has_summary(const struct replay *replay);
/* Explains a failure. */
int replay_finish(struct replay *replay);

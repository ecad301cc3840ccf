/* Sums the chunks of periods that are over into chunks of the next level. */
#pragma once

#include "recording/database.h"

/* Inside a transaction. A failure is left in the database. */
void rollup_run(struct database *database, int64_t now_ns);

/* Walks from one thread through all that it waited for, and sums the time by cause. */
#pragma once

#include "linetime/history.h"

/* `earlier`, which may be NULL, is added in. */
void blame(const struct history *history, uint64_t serial, uint64_t begin_ns, uint64_t end_ns,
           const struct causes *earlier, struct causes *causes);

/* The two kernel tables of counters by file: programs fill one while we empty the other. */
#pragma once

#include <stdint.h>

#include "iotop/ledger.h"

struct file_tables;

/* Puts the first table into the map `outer_fd`. NULL sets errno. */
struct file_tables *file_tables_new(int outer_fd, uint32_t max_files);
void file_tables_free(struct file_tables *tables);

/* Moves all that was counted to the ledger, which may be NULL. Returns 0 or a negative errno. */
int file_tables_drain(struct file_tables *tables, struct ledger *ledger);

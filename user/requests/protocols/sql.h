/* SQL without its secrets. */
#pragma once

#include "requests/dialogue.h"

/*
 * Writes `sql` with each literal as "?", no comments and single spaces, and returns the length.
 * Where it cannot be sure that a literal has ended, or `is_cut`, the label ends in "...".
 */
size_t sql_make_label(char label[REQUEST_LABEL_BYTES], enum request_protocol dialect,
                      const char *sql, size_t size_bytes, bool is_cut);
/* Gives the request that label, and the text if it is wanted and can hold no password. */
void sql_describe(const struct dialogue *dialogue, struct open_request *request, const char *sql,
                  size_t size_bytes, bool is_cut);
/* Turns the label of a statement into that of its preparation. */
void sql_mark_prepare(struct open_request *request);

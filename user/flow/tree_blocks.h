/* The records of block requests. */
#pragma once

#include "flow/tree_model.h"

void take_block_issue(struct tree *tree, const struct block_record *record);
void take_block_done(struct tree *tree, const struct block_record *record);
void abandon_requests(struct tree *tree, const struct record *at);

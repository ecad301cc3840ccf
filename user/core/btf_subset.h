/* Some types of a BTF, with all that they hold by value. Pointers lose their targets. */
#pragma once

#include "core/out.h"

struct btf;
struct btf_subset;

struct btf_subset *btf_subset_new(const struct btf *source);
void btf_subset_free(struct btf_subset *subset);

/* Returns the type's ID in the subset, or 0 for void and when memory is short. */
uint32_t btf_subset_add(struct btf_subset *subset, uint32_t source_id);
/* Writes and flushes raw BTF. Returns 0 or a negative errno. */
int btf_subset_write(struct btf_subset *subset, struct out *out);

/* The unwind rules of one object: from .eh_frame, .debug_frame or Go's table, cached by address. */
#pragma once

#include "symbols/rule.h"

struct cfi;
struct debug_file;
struct gotable;
struct image;

/* Borrows all three. */
struct cfi *cfi_new(const struct image *image, const struct debug_file *debug,
                    const struct gotable *go);
void cfi_free(struct cfi *cfi);

/* Never NULL. The rule lasts until the next call. */
const struct rule *cfi_rule(struct cfi *cfi, uint64_t address);
/* The same, for code that has none: see infer.h. */
const struct rule *cfi_infer(struct cfi *cfi, uint64_t address, bool follows_call);

/* Stored stacks as the reader wants them: named afterwards, and with or without lines and scripts.
 */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

enum rewrite_lines {
    LINES_AS_FOUND,
    LINES_SHOWN,
    LINES_HIDDEN,
};

struct rewrite_options {
    enum rewrite_lines lines;
    bool hides_runtimes;
    uint64_t patience_ns; /* for symbols from a server; 0 for the usual */
};

/* For one store of stacks. A NULL one changes nothing. */
struct rewriter;

struct rewriter *rewriter_new(const struct rewrite_options *options);
void rewriter_free(struct rewriter *rewriter);
/* For when the store has been replaced, or symbols may have arrived. */
void rewriter_forget(struct rewriter *rewriter);

/* Before the first stack: drops lines unless they were asked for. */
void rewriter_prefer_no_lines(struct rewriter *rewriter);

/* These two return 0, or explain on stderr and return -ENOMEM. The caller frees `copy`. */
int rewriter_apply(struct rewriter *rewriter, struct stacks *stacks, uint32_t *stack);
int rewriter_copy_profile(struct rewriter *rewriter, const struct profile *profile,
                          struct profile **copy);
/* Whether lines were asked for, and none of the frames so far had one. */
bool rewriter_lacks_lines(const struct rewriter *rewriter);

/* Finds Python or Perl among the targets' binaries. Each explains why one cannot be followed. */
#pragma once

#include "flow/functions/instruction.h"
#include "flow/functions/uprobes.h"

/* Both set `set->binary`, add the probes that are not USDT, and return 0 or a negative errno. */
int python_find(const struct binaries *binaries, struct probe_set *set);
int perl_find(const struct binaries *binaries, struct instruction_decoder *decoder,
              struct probe_set *set, struct perl_layout *layout);

/* What tells one build of Perl from another, as far as the layout goes. */
struct perl_build {
    uint8_t revision, version;
    uint16_t interpreter_bytes;
    struct perl_layout layout;
};
/* The one whose headers we were built with, or NULL. */
const struct perl_build *perl_known_build(void);

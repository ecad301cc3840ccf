/* Finds Python or Perl among the targets' binaries. Each explains why one cannot be followed. */
#pragma once

#include "bpf/flow/flow.h"
#include "probes/uprobes.h"

/* Both set `set->file`, add the probes that are not USDT, and return 0 or a negative errno. */
int python_find(const struct probe_files *binaries, struct probe_set *set);
int perl_find(const struct probe_files *binaries, struct probe_set *set,
              struct perl_layout *layout);

/* What tells one build of Perl from another, as far as the layout goes. */
struct perl_build {
    uint8_t revision, version;
    uint16_t interpreter_bytes;
    struct perl_layout layout;
};
/* The one whose headers we were built with, or NULL. */
const struct perl_build *perl_known_build(void);

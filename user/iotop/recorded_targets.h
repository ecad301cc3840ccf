/* Targets as a choice among a recording's processes. Nothing is read from this machine. */
#pragma once

#include "core/near.h"
#include "core/process_names.h"
#include "recording/recording.h"

struct recorded_targets {
    const struct target_options *options;
    struct name_glob glob;
    struct near_names near;
};

void recorded_targets_init(struct recorded_targets *targets, const struct target_options *options);
bool recorded_targets_match(struct recorded_targets *targets,
                            const struct recording_process *process);
/* Says that none matched, with the near names of those that were tried. */
void recorded_targets_warn(const struct recorded_targets *targets);

/* The part of a recording that `report` and `diff` read. Functions that fail explain on stderr. */
#pragma once

#include "core/target_options.h"
#include "stacksample/commands/commands.h"
#include "recording/recording.h"

/* clang-format off */
#define SELECTION_CLI_OPTIONS \
    {'p', "pid", "PID[,PID...]", "only these processes"}, \
    {OPTION_COMM, "comm", "NAME", "only processes or threads of this name"}, \
    {OPTION_CGROUP, "cgroup", "TEXT", "only cgroups with TEXT in their path"}, \
    {OPTION_MODE, "mode", "MODE", "cpu (default, if recorded), offcpu, stall or wall"}
/* clang-format on */

/* Start it as zeroes. */
struct selection {
    struct target_options targets; /* for its PIDs and cgroup */
    const char *comm;
    enum sample_mode mode;
    bool has_mode;
};

int selection_take_option(struct selection *selection, struct cli *cli, int id);
void selection_free(struct selection *selection);
bool selection_has_filter(const struct selection *selection);

/* Checks the spelling of two times, either of which may be NULL. It is a usage error. */
int selection_check_times(struct cli *cli, const char *from, const char *to);

/*
 * Makes the query, which fails if nothing was recorded for it. It also says on stderr what the
 * reader must know: gaps, losses, mixed runs, and the warnings that were kept.
 */
int selection_resolve(const struct selection *selection, struct recording *recording,
                      const char *path, const char *from, const char *to,
                      struct recording_query *query);
/* Says so if the profile is empty, or covers more than the query asked for. */
void selection_explain_profile(const struct recording_query *query, const struct profile *profile);

/* The part of a file that `report` and `diff` read. Functions that fail explain on stderr. */
#pragma once

#include "core/target_options.h"
#include "stacksample/commands/commands.h"
#include "stacksample/source/source.h"

/* clang-format off */
#define SELECTION_CLI_OPTIONS \
    {'p', "pid", "PID[,PID...]", "only these processes"}, \
    {OPTION_COMM, "comm", "NAME", "only processes or threads of this name"}, \
    {OPTION_CGROUP, "cgroup", "TEXT", "only cgroups with TEXT in their path"}, \
    SOURCE_CLI_OPTIONS
/* clang-format on */

/* Start it as zeroes. */
struct profile_selection {
    struct target_options targets; /* for its PIDs and cgroup */
    const char *comm;
    struct source_options source;
};

int selection_take_option(struct profile_selection *selection, struct cli *cli, int id);
void selection_free(struct profile_selection *selection);
bool selection_has_filter(const struct profile_selection *selection);
/* Whether the source has all that the filters look at. */
bool selection_can_filter(const struct profile_selection *selection,
                          const struct profile_source *source);
/* For when it has not. It is a usage error. */
int selection_refuse_filters(struct cli *cli);

/* Checks the spelling of two times, either of which may be NULL. It is a usage error. */
int selection_check_times(struct cli *cli, const char *path, const char *from, const char *to);

/*
 * Makes the query, which fails if nothing was recorded for it, and has no filters unless the source
 * can take them. It also says on stderr what the reader must know: gaps, losses, mixed runs, and
 * the warnings that were kept.
 */
int selection_resolve(const struct profile_selection *selection, struct profile_source *source,
                      const char *from, const char *to, struct recording_query *query);
/* Says so if the profile is empty, lacks the lines, or covers more than the query asked for. */
void selection_explain_profile(const struct profile_source *source,
                               const struct recording_query *query, const struct profile *profile);

/* Names for frames that were stored without one, found afterwards by build ID. */
#pragma once

#include <stdint.h>

struct late_names;

/*
 * One for each report: it remembers what it did not find, and waits for debuginfod no longer than
 * debug_server_patience_ns() in all. NULL when memory is short.
 */
struct late_names *late_names_new(void);
void late_names_free(struct late_names *names);
/* For a caller that cannot wait so long. Downloads go on, and serve a later struct late_names. */
void late_names_limit_wait(struct late_names *names, uint64_t patience_ns);

/*
 * The demangled name of the function at an address, or NULL. It lasts until the next call. It comes
 * from the file at `path` if that is still the same build, an installed debug file, or debuginfod.
 */
const char *late_names_find(struct late_names *names, const char *build_id_hex, const char *path,
                            uint64_t address);

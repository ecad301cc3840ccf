/* The executable mappings of a process, and the files behind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    uint64_t start, end, offset;
    uint64_t device, inode;
    uint64_t generation; /* tells apart the files that had one inode; 0 if it is not known */
    const char *path;    /* with no " (deleted)"; "[vdso]" and the like; "" if anonymous */
    bool is_data;        /* not executable */
};

/* The mapping lasts until it returns. Anything but 0 ends the walk and becomes its result. */
typedef int mapping_visitor(void *context, const struct mapping *mapping);

/* Visits the executable mappings in /proc/PID/maps. Returns 0 or a negative errno. */
int maps_read(pid_t pid, mapping_visitor *visit, void *context);
/*
 * Whether /proc/PID still shows the program whose stack starts at `start_stack`. An exec or a reuse
 * of the PID moves it, so this goes after whatever was read there.
 */
bool maps_is_same_program(pid_t pid, uint64_t start_stack);
/* Visits every mapping in the text of such a file, which it changes. The mappings last with it. */
int maps_parse_all(char *text, mapping_visitor *visit, void *context);
/* False if the line is malformed or not executable. The mapping points into the changed line. */
bool maps_parse_line(char *line, struct mapping *mapping);
void maps_trim_deleted(char *path);

bool mapping_has_file(const struct mapping *mapping);
/*
 * Opens the very file that is mapped, even if it was deleted or replaced, or lies in another mount
 * namespace. Returns a descriptor or a negative errno.
 */
int mapping_open(const struct mapping *mapping, pid_t pid);
/* For a process that is gone: opens the path under `root_fd`, if it is still the same file. */
int mapping_open_under(const struct mapping *mapping, int root_fd);

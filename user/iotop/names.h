/* Names for the kernel's numbers: users, cgroups, devices and files. */
#pragma once

#include <sys/types.h>

#include "core/out.h"
#include "iotop/view.h"

struct names;

struct names *names_new(void);
void names_free(struct names *names);
/* Makes the next look-up read the list of mounts again. */
void names_expire(struct names *names);

/* The user's name, or the number. It lasts as long as `names`. */
const char *names_user(struct names *names, uid_t uid);
/* Why this machine's rows by cgroup may not be what its user means; or NULL. */
const char *names_cgroup_fault(void);
/* Names a new row from its key. `context` is the struct names. */
void names_label_row(void *context, enum view_kind kind, struct io_row *row);
/* Appends the path that a record of `size_bytes` describes. False if the record is malformed. */
bool names_path(struct names *names, const struct path_record *record, size_t size_bytes,
                struct out *path);

/* A line of /proc/PID/mountinfo. The strings point into the line, which is changed. */
struct mount_line {
    uint32_t device;
    const char *root, *place, *type;
};
bool mount_line_parse(char *line, struct mount_line *mount);

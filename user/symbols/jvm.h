/* Asks a HotSpot JVM to write its map file, through the attach mechanism that jcmd uses. */
#pragma once

#include <sys/types.h>

struct jvm;

/* `tmp_fd` is the process's /tmp, and stays the caller's. Nothing is sent yet. */
struct jvm *jvm_new(pid_t pid, pid_t own_pid, uid_t uid, int tmp_fd);
void jvm_free(struct jvm *jvm);

/* Returns 0, -EAGAIN if the JVM is not ready for it yet, -ESRCH if it is gone, or another errno. */
int jvm_write_map(struct jvm *jvm);
/* Turns "int a.B.run(long)" into "a.B.run". */
void jvm_shorten_name(char *name);

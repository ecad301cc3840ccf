/*
 * Reads a HotSpot JVM's flags from its memory, through the tables that it exports for debuggers.
 * The command line would not do: flags also come from the environment, from files and from JNI.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct hotspot_flags {
    bool preserves_frame_pointer;
    bool allows_attach; /* no -XX:+DisableAttachMechanism */
    bool handles_quit;  /* no -Xrs */
    bool has_perfmap;   /* JDK 16 or later */
};

/* False unless the process is certainly HotSpot 11 or later. */
bool hotspot_read_flags(pid_t pid, struct hotspot_flags *flags);

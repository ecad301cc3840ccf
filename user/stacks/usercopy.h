/*
 * From Linux 5.19, reading user memory in an interrupt took a lock that the interrupted code might
 * hold, if the kernel had hardened usercopy. 6.1.36, 6.3.10 and 6.4 fixed it. No probe is safe.
 */
#pragma once

#include <stdbool.h>

/* From uname's release and version, and Ubuntu's /proc/version_signature, which may be empty. */
bool usercopy_version_can_hang(const char *release, const char *version, const char *signature);
/* For the running kernel. TRACEKIT_USERCOPY=safe or unsafe in the environment overrides it. */
bool usercopy_can_hang(void);

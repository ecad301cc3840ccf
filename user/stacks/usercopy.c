#include "stacks/usercopy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "core/file.h"

struct version {
    unsigned long major, minor, patch;
};

static struct version parse_version(const char *text)
{
    struct version version = {0};
    char *end;

    version.major = strtoul(text, &end, 10);
    if (*end == '.')
        version.minor = strtoul(end + 1, &end, 10);
    if (*end == '.')
        version.patch = strtoul(end + 1, &end, 10);
    return version;
}

/* Debian and Ubuntu call every release of a series x.y.0, and give the real number elsewhere. */
static void refine(struct version *version, const char *text)
{
    struct version real = parse_version(text);

    if (real.major == version->major && real.minor == version->minor && real.patch > version->patch)
        *version = real;
}

bool usercopy_version_can_hang(const char *release, const char *version, const char *signature)
{
    struct version running = parse_version(release);
    const char *debian = strstr(version, "Debian "), *ubuntu = strrchr(signature, ' ');

    if (debian)
        refine(&running, debian + strlen("Debian "));
    if (ubuntu)
        refine(&running, ubuntu + 1);
    if (running.major != 6)
        return running.major == 5 && running.minor >= 19;
    if (running.minor == 1 || running.minor == 3)
        return running.patch < (running.minor == 1 ? 36 : 10);
    return running.minor < 4;
}

bool usercopy_can_hang(void)
{
    const char *choice = getenv("TRACEKIT_USERCOPY");
    char signature[256];
    struct utsname system;

    if (choice && (!strcmp(choice, "safe") || !strcmp(choice, "unsafe")))
        return !strcmp(choice, "unsafe");
    if (file_read_text("/proc/version_signature", signature, sizeof(signature)) < 0)
        signature[0] = '\0';
    return uname(&system) || usercopy_version_can_hang(system.release, system.version, signature);
}

#include "core/identity.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/log.h"
#include "core/units.h"

static const char *const own_variables[] = {"HOME=", "USER=", "LOGNAME="};

struct identity {
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
    char **environment; /* it owns the first few strings, those of own_variables */
};

static bool find_groups(struct identity *identity, const struct passwd *entry)
{
    getgrouplist(entry->pw_name, entry->pw_gid, &identity->gid, &identity->group_count);
    identity->groups = calloc((size_t)identity->group_count + 1, sizeof(gid_t));
    return identity->groups && getgrouplist(entry->pw_name, entry->pw_gid, identity->groups,
                                            &identity->group_count) >= 0;
}

static bool is_own_variable(const char *setting)
{
    for (size_t i = 0; i < ARRAY_LEN(own_variables); i++)
        if (!strncmp(setting, own_variables[i], strlen(own_variables[i])))
            return true;
    return false;
}

static bool make_environment(struct identity *identity, const struct passwd *entry)
{
    const char *values[] = {entry->pw_dir, entry->pw_name, entry->pw_name};
    size_t count = 0;

    while (environ[count])
        count++;
    identity->environment = calloc(count + ARRAY_LEN(own_variables) + 1, sizeof(char *));
    if (!identity->environment)
        return false;
    for (count = 0; count < ARRAY_LEN(own_variables); count++) {
        char *setting;

        if (asprintf(&setting, "%s%s", own_variables[count], values[count]) < 0)
            return false;
        identity->environment[count] = setting;
    }
    for (char **setting = environ; *setting; setting++)
        if (!is_own_variable(*setting))
            identity->environment[count++] = *setting;
    return true;
}

struct identity *identity_find(const char *user)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t number;

    if (!entry && !parse_u64(user, &number) && number < UINT32_MAX)
        entry = getpwuid((uid_t)number);
    if (!entry) {
        log_error("there is no user '%s'; give --run-as a name or number from the user database",
                  user);
        return NULL;
    }

    struct identity *identity = calloc(1, sizeof(*identity));
    if (identity) {
        identity->uid = entry->pw_uid;
        identity->gid = entry->pw_gid;
    }
    if (!identity || !make_environment(identity, entry) || !find_groups(identity, entry)) {
        identity_free(identity);
        log_no_memory();
        return NULL;
    }
    return identity;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    for (size_t i = 0; identity->environment && i < ARRAY_LEN(own_variables); i++)
        free(identity->environment[i]);
    free(identity->environment);
    free(identity->groups);
    free(identity);
}

int identity_assume(const struct identity *identity)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (setgroups((size_t)identity->group_count, identity->groups) ||
        setresgid(identity->gid, identity->gid, identity->gid) ||
        setresuid(identity->uid, identity->uid, identity->uid))
        return -1;
    /* The change of user leaves capabilities in place if we were not root. */
    return (int)syscall(SYS_capset, &header, none);
}

char **identity_environment(const struct identity *identity)
{
    return identity->environment;
}

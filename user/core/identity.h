/* A user's IDs, groups and environment, looked up before a fork and taken on after it. */
#pragma once

struct identity;

/* By name or number. Says why on stderr if it returns NULL. */
struct identity *identity_find(const char *user);
void identity_free(struct identity *identity);

/* Becomes the user and drops every capability. Async-signal-safe. Returns 0, or -1 and errno. */
int identity_assume(const struct identity *identity);
/* Our environment, with the user's HOME, USER and LOGNAME. The identity owns it. */
char **identity_environment(const struct identity *identity);

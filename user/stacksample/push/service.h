/* The names under which processes appear in Pyroscope. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SERVICE_NAME_BYTES 128

/* Its container, else its systemd service, else its own name. */
void service_name(char name[SERVICE_NAME_BYTES], const char *cgroup, const char *comm);

bool service_name_is_valid(const char *name);
/* Puts '_' for each character that Pyroscope does not allow. */
void service_clean_name(char name[SERVICE_NAME_BYTES], const char *text, size_t length);

/* Where to push, and how. */
#pragma once

#include <stdint.h>

/* All but `url` may be NULL or 0. */
struct push_options {
    const char *url, *service, *tenant, *credentials_path, *ca_path;
    uint64_t interval_ns;
};

/* What is wrong with the options, or NULL. */
const char *push_check_options(const struct push_options *options);

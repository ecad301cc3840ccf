/* Requests to Pyroscope's /ingest. */
#pragma once

#include "core/out.h"
#include "recording/outbox.h"
#include "stacksample/push/options.h"

enum client_result {
    CLIENT_SENT,
    CLIENT_TRY_LATER,
    CLIENT_TOO_LARGE, /* it may take the profile in parts */
    CLIENT_REJECTED,  /* the server will never take this profile */
};

struct push_client;

/* A request is given up when `should_abort` says so. Explains on stderr if it returns NULL. */
struct push_client *client_new(const struct push_options *options,
                               bool (*should_abort)(void *context), void *context);
void client_free(struct push_client *client);

enum client_result client_send(struct push_client *client, const char *service,
                               const struct unsent_range *range, const struct out *pprof);
/* Why the last request failed. */
const char *client_reason(const struct push_client *client);

/*
 * Puts probes on OpenSSL in the targets alone: at the start in those that have it, in each child of
 * theirs, and in any other process as soon as it loads the library or is seen to speak TLS.
 */
#pragma once

#include "bpf/requests/requests.h"
#include "core/launch.h"
#include "core/target_options.h"

struct bpf_object;
struct openssl_probes;

/* Before the load. NULL when memory is short. */
struct openssl_probes *openssl_probes_new(struct bpf_object *object,
                                          const struct target_options *targets);
void openssl_probes_free(struct openssl_probes *probes);

/* Once the tracer is attached. `launch` may be NULL. A failure costs only TLS, so it is a warning.
 */
void openssl_probes_attach(struct openssl_probes *probes, const struct launch *launch);
/* Any record of bpf/requests. True for a TLS connection that began before its probes were in. */
bool openssl_probes_take(struct openssl_probes *probes, const struct record *record);
/* Any thread may call this. */
void openssl_probes_detach(struct openssl_probes *probes);

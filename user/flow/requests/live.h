/* --requests in a live trace. All but the first of these take NULL, and then do nothing. */
#pragma once

#include "flow/reorder.h"
#include "flow/report.h"
#include "flow/stacks.h"

struct live_requests;
struct request_config;
struct waits_config;

/* NULL when memory is short. */
struct live_requests *live_requests_new(const struct flow_options *options,
                                        struct flow_output *output);
/* After the tracer and the output. */
void live_requests_free(struct live_requests *requests);
/* Adds what it needs to a pipeline's options. The listener is all zeroes if it needs none. */
struct stacks_listener live_requests_listen(struct live_requests *requests,
                                            struct stack_pipeline_options *options);

/* These two return 0, or explain on stderr. The first switches the programs off for NULL. */
int live_requests_configure(struct live_requests *requests, struct bpf_object *object,
                            struct request_config *config, struct waits_config *waits);
int live_requests_attach(struct live_requests *requests, struct tracer *tracer,
                         struct reorder *reorder);

/* Before and after the reorder. They return whether the record was theirs alone. */
bool live_requests_take(struct live_requests *requests, const struct record *record,
                        size_t size_bytes);
bool live_requests_take_ordered(struct live_requests *requests, const struct record *record);
void live_requests_take_gap(struct live_requests *requests, uint64_t mono_ns);

/* Before the reorder's last release; before flow_output_finish(); and after that. */
void live_requests_end(struct live_requests *requests, uint64_t mono_ns);
void live_requests_finish(struct live_requests *requests);
void live_requests_log(const struct live_requests *requests);

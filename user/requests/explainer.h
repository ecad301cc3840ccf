/* Puts the pipeline's stacks and the sleeps of bpf/waits into a history, and explains from it. */
#pragma once

#include "requests/history.h"
#include "stacks/pipeline.h"

struct request_explainer;

struct request_explainer *request_explainer_new(void);
void request_explainer_free(struct request_explainer *explainer);
/* Before the first stack. Later, it forgets all that it had of the old store. */
void request_explainer_use_stacks(struct request_explainer *explainer, struct stacks *stacks);

/* Stacks and sleeps must come in their common order. Stacks of other purposes are ignored. */
void request_explainer_take_stack(struct request_explainer *explainer,
                                  const struct named_stack *named);
void request_explainer_take_sleep(struct request_explainer *explainer, const struct record *record);
/* After the last record: adds the sleeps that have not ended. */
void request_explainer_finish(struct request_explainer *explainer);
/* As request_history_explain(). */
void request_explainer_explain(struct request_explainer *explainer, struct request *request,
                               const struct request_span *spans, size_t span_count);

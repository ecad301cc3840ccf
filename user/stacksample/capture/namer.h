/* Reads the queue, names each sample's frames and passes it to the callbacks. */
#pragma once

#include "stacksample/capture/kernel_names.h"
#include "stacksample/capture/queue.h"
#include "stacksample/sampler.h"

struct namer;

/* Borrows the queue and the options. */
struct namer *namer_new(struct queue *queue, const struct sampler_options *options);
void namer_free(struct namer *namer);
/* Before the first sample with kernel frames. */
void namer_use_kernel(struct namer *namer, struct kernel_names names);
void namer_use_stacks(struct namer *namer, struct stacks *stacks);

/* Delivers what has been published, but for samples that wait for a JIT's next list of names. */
void namer_run(struct namer *namer);
/* Frees what the remaining messages hand over, and delivers nothing. */
void namer_discard(struct namer *namer);
/* The samples that were dropped for lack of memory. */
uint64_t namer_lost(const struct namer *namer);

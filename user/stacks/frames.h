/* Names the addresses of binaries and of the kernel, as frames of a store, with caches. */
#pragma once

#include "stacks/kernel_names.h"
#include "stacks/messages.h"
#include "profile/stacks.h"

#define MAX_INLINED 32

struct frames;

struct frames *frames_new(struct stacks *stacks, bool wants_lines,
                          void (*warn)(void *context, const char *text), void *context);
void frames_free(struct frames *frames);
void frames_use_stacks(struct frames *frames, struct stacks *stacks);

/* Writes at most 1 + MAX_INLINED frames, outermost first, and returns how many. */
size_t frames_of_binary(struct frames *frames, const struct raw_frame *raw, uint32_t *numbers);
uint32_t frames_of_kernel(struct frames *frames, const struct kernel_names *names, uint64_t address,
                          uint64_t mono_ns);
uint32_t frames_of_text(struct frames *frames, const struct raw_text *text, size_t size_bytes);

void frames_forget_binary(struct frames *frames, const struct binary *binary);

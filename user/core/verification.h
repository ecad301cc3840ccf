/*
 * Has the kernel verify large programs side by side, which is most of a tool's start. libbpf loads
 * one at a time, so it is given an empty program in place of each, whose descriptor the real one
 * then takes over. Functions return 0 or a negative errno.
 */
#pragma once

struct bpf_prog_load_opts;
struct bpf_program;

/* From a section's handler, as its last step. */
int verification_defer(struct bpf_program *program, struct bpf_prog_load_opts *options);
/* After libbpf's load, and with its result, which it returns if that was a failure. */
int verification_finish(int error);

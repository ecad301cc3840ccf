/* Our own handlers of libbpf's program sections, which finish each program as it is loaded. */
#pragma once

struct bpf_object_open_opts;

/* Every BPF object is opened with these. Its programs cannot use bpf_core_type_id_kernel(). */
const struct bpf_object_open_opts *sections_open_options(void);

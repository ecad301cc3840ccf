/* Offsets and constants of one version of CPython. tools/layouts/python.c says what each is. */
#pragma once

#include "bpf/core/core.h"

/* How the frames that native code called are told from the rest. */
enum python_entries {
    PYTHON_ALL_ARE_ENTRIES,     /* to 3.10 */
    PYTHON_ENTRIES_ARE_FLAGGED, /* 3.11 */
    PYTHON_ENTRIES_HAVE_SHIMS,  /* a frame on the C stack lies outside each */
};

struct python_layout {
    __u32 minor_version, entries;
    __u32 runtime_interpreters, interpreter_next, interpreter_threads;
    __u32 thread_previous, thread_next, thread_interpreter, thread_id;
    __u32 thread_c_frame; /* 0 if the thread itself holds the current frame */
    __u32 current_frame, c_frame_previous;
    __u32 frame_bytes; /* as far as the last field that is read */
    __u32 frame_previous, frame_code, frame_instruction, frame_entry, frame_first_shim_owner;
    __u32 frame_copy; /* 0 unless threads have their own copies of the bytecode */
    __u32 code_name, code_file, code_first_line, code_lines, code_bytecode, code_copies;
    __u32 code_bytes, copies_entries;
    __u32 object_type, type_bytes, bytes_size, bytes_data;
    __u32 text_length, text_state, text_ascii_data, text_compact_data;
    __u32 text_is_compact, text_is_ascii, text_kind_shift;
};

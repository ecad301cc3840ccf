/* Offsets and constants of one version of Ruby. tools/layouts/ruby.c says what each is. */
#pragma once

#include "bpf/core/core.h"

struct ruby_layout {
    __u32 context_stack, context_stack_words, context_frame, context_thread, thread_context;
    __u32 frame_bytes, frame_instruction, frame_code, frame_environment;
    __u32 kind_mask, kind_c_function, kind_dummy, kind_top, flag_is_entry, flag_is_c;
    __u32 code_body, body_bytes, body_words, body_instructions, body_label, body_path;
    __u32 body_lines, body_line_count, body_line_index, line_bytes;
    __u32 method_definition, definition_id, last_operator_id, id_shift, symbols_first_word;
    __u32 type_mask, type_string, type_array;
    __u32 string_is_on_heap, string_length, string_pointer, string_embedded;
    __u32 array_is_embedded, array_pointer, array_embedded;
};

enum ruby_code_kind {
    RUBY_CODE_SCRIPT,     /* the address is that of the instructions' body */
    RUBY_CODE_C_FUNCTION, /* the address is the ID of its name */
};

/* Offsets and constants of one version of PHP. tools/layouts/php.c says what each is. */
#pragma once

#include "bpf/core/core.h"

struct php_layout {
    __u32 is_threaded; /* the rest is the same either way */
    __u32 globals_frame;
    __u32 frame_bytes, frame_instruction, frame_function, frame_previous, frame_flags,
        flag_is_entry;
    __u32 function_type, function_name, function_class, type_internal, type_user, type_eval;
    __u32 function_file, function_instructions, function_instruction_count;
    __u32 instruction_bytes, instruction_line;
    __u32 class_name, string_type, type_mask, type_string, string_length, string_text;
};

enum php_code_kind {
    PHP_CODE_SCRIPT,
    PHP_CODE_INTERNAL,
};

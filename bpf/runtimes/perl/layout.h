/* Offsets and constants of one build of Perl. tools/layouts/perl.c says what each is. */
#pragma once

#include "bpf/core/core.h"

struct perl_layout {
    __u32 is_threaded;
    __u32 interpreter_stackinfo, interpreter_stack, interpreter_statement, interpreter_top;
    __u32 value_references;
    __u32 stackinfo_stack, stackinfo_contexts, stackinfo_index, stackinfo_call_index;
    __u32 stackinfo_previous;
    __u32 context_bytes, context_type, context_code, context_statement, context_return;
    __u32 context_outer_call;
    __u32 type_mask, type_sub, type_eval, type_multicall, type_eval_block, type_pattern_code;
    __u32 statement_line, statement_file;
    __u32 value_body, value_table, value_flags, value_type_mask, value_is_glob, value_is_code;
    __u32 value_is_array, array_last, glob_code, code_function, code_is_native;
    __u32 code_start, code_glob, code_file, code_flags, code_stash, code_is_named;
    __u32 glob_name, glob_stash;
    __u32 stash_last_bucket; /* 0 unless its name lies after its buckets, as before 5.36 */
    __u32 stash_name, stash_name_count;
    __u32 key_length, key_text;
};

enum perl_code_kind {
    PERL_CODE_SUB,
    PERL_CODE_NATIVE,
    /* For these two the address is that of a statement. */
    PERL_CODE_EVAL,
    PERL_CODE_MAIN,
};

/* Measures a struct ruby_layout. It needs the headers in Ruby's source, and the installed ones. */
#include <ruby.h>
#include <ruby/version.h>
#include <vm_core.h>

#include <iseq.h>

#include "row.h"

#define VERSION (RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR)

static void print_frames(void)
{
    OFFSET(context_stack, rb_execution_context_t, vm_stack);
    OFFSET(context_stack_words, rb_execution_context_t, vm_stack_size);
    OFFSET(context_frame, rb_execution_context_t, cfp);
    OFFSET(context_thread, rb_execution_context_t, thread_ptr);
    OFFSET(thread_context, rb_thread_t, ec);
    FIELD(frame_bytes, sizeof(rb_control_frame_t));
    OFFSET(frame_instruction, rb_control_frame_t, pc);
    OFFSET(frame_code, rb_control_frame_t, iseq);
    OFFSET(frame_environment, rb_control_frame_t, ep);
    FIELD(kind_mask, VM_FRAME_MAGIC_MASK);
    FIELD(kind_c_function, VM_FRAME_MAGIC_CFUNC);
    FIELD(kind_dummy, VM_FRAME_MAGIC_DUMMY);
    FIELD(kind_top, VM_FRAME_MAGIC_TOP);
    FIELD(flag_is_entry, VM_FRAME_FLAG_FINISH);
    FIELD(flag_is_c, VM_FRAME_FLAG_CFRAME);
}

static void print_code(void)
{
    OFFSET(code_body, rb_iseq_t, body);
    OFFSET(body_bytes, struct rb_iseq_constant_body, local_table);
    OFFSET(body_words, struct rb_iseq_constant_body, iseq_size);
    OFFSET(body_instructions, struct rb_iseq_constant_body, iseq_encoded);
    OFFSET(body_label, struct rb_iseq_constant_body, location.label);
    OFFSET(body_path, struct rb_iseq_constant_body, location.pathobj);
    OFFSET(body_lines, struct rb_iseq_constant_body, insns_info.body);
    OFFSET(body_line_count, struct rb_iseq_constant_body, insns_info.size);
    OFFSET(body_line_index, struct rb_iseq_constant_body, insns_info.succ_index_table);
    FIELD(line_bytes, sizeof(struct iseq_insn_info_entry));
    OFFSET(method_definition, rb_method_entry_t, def);
    OFFSET(definition_id, rb_method_definition_t, original_id);
    FIELD(last_operator_id, tLAST_OP_ID);
    FIELD(id_shift, RUBY_ID_SCOPE_SHIFT);
    /* What ruby_global_symbols starts as: the last ID that is taken, and later the next. */
    FIELD(symbols_first_word, tNEXT_ID - (VERSION < 400));
}

static void print_objects(void)
{
    FIELD(type_mask, RUBY_T_MASK);
    FIELD(type_string, RUBY_T_STRING);
    FIELD(type_array, RUBY_T_ARRAY);
    FIELD(string_is_on_heap, RSTRING_NOEMBED);
#if VERSION >= 303
    OFFSET(string_length, struct RString, len);
#else
    OFFSET(string_length, struct RString, as.heap.len);
#endif
    OFFSET(string_pointer, struct RString, as.heap.ptr);
    OFFSET(string_embedded, struct RString, as.embed.ary);
    FIELD(array_is_embedded, RARRAY_EMBED_FLAG);
    OFFSET(array_pointer, struct RArray, as.heap.ptr);
    OFFSET(array_embedded, struct RArray, as.ary);
}

int main(void)
{
    ROW_BEGIN(VERSION, 0);
    print_frames();
    print_code();
    print_objects();
    return 0;
}

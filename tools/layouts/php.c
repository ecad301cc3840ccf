/* Measures a struct php_layout. */
#include <Zend/zend_compile.h>
#include <Zend/zend_globals.h>
#include <main/php_version.h>

#include "row.h"

int main(void)
{
    ROW_BEGIN(PHP_MAJOR_VERSION * 100 + PHP_MINOR_VERSION, 0);
    OFFSET(globals_frame, zend_executor_globals, current_execute_data);
    FIELD(frame_bytes, sizeof(zend_execute_data));
    OFFSET(frame_instruction, zend_execute_data, opline);
    OFFSET(frame_function, zend_execute_data, func);
    OFFSET(frame_previous, zend_execute_data, prev_execute_data);
    OFFSET(frame_flags, zend_execute_data, This.u1.type_info);
    FIELD(flag_is_entry, ZEND_CALL_TOP);
    OFFSET(function_type, zend_function, type);
    OFFSET(function_name, zend_function, common.function_name);
    OFFSET(function_class, zend_function, common.scope);
    FIELD(type_internal, ZEND_INTERNAL_FUNCTION);
    FIELD(type_user, ZEND_USER_FUNCTION);
    FIELD(type_eval, ZEND_EVAL_CODE);
    OFFSET(function_file, zend_op_array, filename);
    OFFSET(function_instructions, zend_op_array, opcodes);
    OFFSET(function_instruction_count, zend_op_array, last);
    FIELD(instruction_bytes, sizeof(zend_op));
    OFFSET(instruction_line, zend_op, lineno);
    OFFSET(class_name, zend_class_entry, name);
    OFFSET(string_type, zend_string, gc.u.type_info);
    FIELD(type_mask, GC_TYPE_MASK);
    FIELD(type_string, IS_STRING);
    OFFSET(string_length, zend_string, len);
    OFFSET(string_text, zend_string, val);
    return 0;
}

/* Where a build of V8 keeps what we read, mostly from the constants that it exports for debuggers.
 */
#pragma once

#include "symbols/contents.h"

/*
 * Each is "v8dbg_" and one of these names, which change with a field's C++ type. Those with a
 * default are absent from some versions.
 */
#define V8_CONSTANTS(NEED, OTHER)                                                                  \
    NEED(tagged_bytes, "TaggedSize")                                                               \
    NEED(map_type, "class_Map__instance_type__uint16_t")                                           \
    NEED(first_non_string_type, "FirstNonstringType")                                              \
    NEED(function_type, "type_JSFunction__JS_FUNCTION_TYPE")                                       \
    NEED(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")                        \
    NEED(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE")                                            \
    NEED(script_type, "type_Script__SCRIPT_TYPE")                                                  \
    NEED(debug_type, "type_DebugInfo__DEBUG_INFO_TYPE")                                            \
    NEED(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE")                                 \
    NEED(code_type, "type_Code__CODE_TYPE")                                                        \
    NEED(vector_type, "type_FeedbackVector__FEEDBACK_VECTOR_TYPE")                                 \
    NEED(bytes_type, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE "                             \
                     "type_ByteArray__BYTE_ARRAY_TYPE")                                            \
    NEED(plain_bytes_type, "type_ByteArray__BYTE_ARRAY_TYPE")                                      \
    NEED(instructions_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE "                     \
                            "type_Code__CODE_TYPE")                                                \
    NEED(instructions_start, "class_InstructionStream__instruction_start__uintptr_t "              \
                             "class_Code__instruction_start__uintptr_t")                           \
    NEED(function_shared, "class_JSFunction__shared__SharedFunctionInfo")                          \
    NEED(function_context, "class_JSFunction__context__Context")                                   \
    NEED(shared_name, "class_SharedFunctionInfo__name_or_scope_info__Object "                      \
                      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_ "              \
                      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_")    \
    NEED(shared_script, "class_SharedFunctionInfo__script_or_debug_info__HeapObject "              \
                        "class_SharedFunctionInfo__script__Tagged_HeapObject_")                    \
    NEED(scope_local_count, "scopeinfo_idx_ncontextlocals")                                        \
    NEED(scope_first_local, "scopeinfo_idx_first_vars")                                            \
    NEED(script_name, "class_Script__name__Object")                                                \
    NEED(script_source, "class_Script__source__Object")                                            \
    NEED(bytecode_data, "class_BytecodeArray__data__uintptr_t")                                    \
    NEED(baseline_kind, "CodeKindBaseline")                                                        \
    NEED(wasm_frame, "frametype_WasmFrame")                                                        \
    OTHER(regexp_frame, "frametype_IrregexpFrame", 0)                                              \
    OTHER(code_flags, "class_Code__flags__uint32_t", 48)                                           \
    OTHER(code_size, "class_Code__instruction_size__int", 56)                                      \
    OTHER(deopt_literals, "DeoptimizationDataLiteralArrayIndex", 2)                                \
    OTHER(deopt_inlinings, "DeoptimizationDataInliningPositionsIndex", 7)

struct v8_layout {
#define V8_MEMBER(member, ...) uint32_t member;
    V8_CONSTANTS(V8_MEMBER, V8_MEMBER)
#undef V8_MEMBER

    uint32_t major;
    uint32_t code_deopt, code_positions, bytecode_positions, regexp_kind;
};

bool v8_is_in(struct object *object);
/* NULL, or why this build cannot be read. */
const char *v8_layout_read(struct v8_layout *layout, struct object *object);
/* The built-in code that holds `address`, which has no unwind rules. False if it is other code. */
bool v8_find_builtins(struct object *object, uint64_t address, struct object_extent *builtins);

/* The size of each bytecode: `count` of them for each of the three widths of operand. */
struct v8_bytecode_sizes {
    const uint8_t *sizes;
    size_t count;
};

struct v8_bytecode_sizes v8_find_bytecode_sizes(struct object *object);

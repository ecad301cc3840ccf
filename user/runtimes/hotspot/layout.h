/* The parts of a JVM's structures that we read, and where its generated code lies. */
#pragma once

#include "runtimes/hotspot/vmstructs.h"

/*
 * NEED is for what no stack can be read without. The others are for what some versions have in
 * place of something else, and for the names of threads.
 */
#define HOTSPOT_FIELDS(NEED, OTHER)                                                                \
    NEED(major_version, "Abstract_VM_Version::_vm_major_version")                                  \
    NEED(interpreter, "AbstractInterpreter::_code")                                                \
    NEED(queue_buffer, "StubQueue::_stub_buffer")                                                  \
    NEED(queue_begin, "StubQueue::_queue_begin")                                                   \
    NEED(queue_end, "StubQueue::_queue_end")                                                       \
    NEED(codelet_size, "InterpreterCodelet::_size")                                                \
    NEED(codelet_description, "InterpreterCodelet::_description")                                  \
    NEED(call_stub_return, "StubRoutines::_call_stub_return_address")                              \
    OTHER(only_heap, "CodeCache::_heap")                                                           \
    OTHER(heaps_list, "CodeCache::_heaps")                                                         \
    NEED(list_length, "GrowableArrayBase::_len GenericGrowableArray::_len")                        \
    NEED(list_data, "GrowableArray<int>::_data")                                                   \
    NEED(heap_memory, "CodeHeap::_memory")                                                         \
    NEED(heap_segment_map, "CodeHeap::_segmap")                                                    \
    NEED(heap_segment_shift, "CodeHeap::_log2_segment_size")                                       \
    NEED(space_low, "VirtualSpace::_low_boundary")                                                 \
    NEED(space_high, "VirtualSpace::_high_boundary")                                               \
    NEED(block_bytes, "HeapBlock")                                                                 \
    NEED(block_is_used, "HeapBlock::Header::_used")                                                \
    NEED(blob_name, "CodeBlob::_name")                                                             \
    NEED(blob_size, "CodeBlob::_size")                                                             \
    NEED(blob_frame_words, "CodeBlob::_frame_size")                                                \
    NEED(blob_frame_complete, "CodeBlob::_frame_complete_offset")                                  \
    NEED(blob_code, "CodeBlob::_code_begin CodeBlob::_code_offset")                                \
    OTHER(blob_data, "CodeBlob::_data_offset")                                                     \
    OTHER(blob_mutable_data, "CodeBlob::_mutable_data")                                            \
    OTHER(blob_relocation_size, "CodeBlob::_relocation_size")                                      \
    NEED(code_method, "nmethod::_method CompiledMethod::_method")                                  \
    NEED(code_id, "nmethod::_compile_id")                                                          \
    NEED(code_entry, "nmethod::_verified_entry_point nmethod::_verified_entry_offset")             \
    NEED(code_stubs, "nmethod::_stub_offset")                                                      \
    NEED(code_original_pc, "nmethod::_orig_pc_offset")                                             \
    NEED(code_deopt, "CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_offset "        \
                     "nmethod::_deoptimize_offset")                                                \
    OTHER(code_handle_deopt, "CompiledMethod::_deopt_mh_handler_begin "                            \
                             "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset")   \
    NEED(code_pcs, "nmethod::_scopes_pcs_offset")                                                  \
    NEED(code_scopes, "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset")           \
    OTHER(code_dependencies, "nmethod::_dependencies_offset")                                      \
    OTHER(code_metadata, "nmethod::_metadata_offset")                                              \
    OTHER(code_immutable_data, "nmethod::_immutable_data")                                         \
    NEED(pc_bytes, "PcDesc")                                                                       \
    NEED(pc_offset, "PcDesc::_pc_offset")                                                          \
    NEED(pc_scope, "PcDesc::_scope_decode_offset")                                                 \
    NEED(method_constant, "Method::_constMethod")                                                  \
    NEED(constant_bytes, "ConstMethod")                                                            \
    NEED(constant_pool, "ConstMethod::_constants")                                                 \
    NEED(constant_flags, "ConstMethod::_flags ConstMethod::_flags._flags")                         \
    NEED(constant_code_size, "ConstMethod::_code_size")                                            \
    NEED(constant_name, "ConstMethod::_name_index")                                                \
    NEED(has_lines, "ConstMethod::_has_linenumber_table "                                          \
                    "ConstMethodFlags::_misc_has_linenumber_table")                                \
    NEED(pool_bytes, "ConstantPool")                                                               \
    NEED(pool_holder, "ConstantPool::_pool_holder")                                                \
    OTHER(pool_file, "ConstantPool::_source_file_name_index")                                      \
    OTHER(class_file, "InstanceKlass::_source_file_name_index")                                    \
    NEED(class_name, "Klass::_name")                                                               \
    NEED(symbol_length, "Symbol::_length")                                                         \
    NEED(symbol_body, "Symbol::_body")                                                             \
    OTHER(class_pool, "InstanceKlass::_constants")                                                 \
    OTHER(class_fields, "InstanceKlass::_fields")                                                  \
    OTHER(class_field_count, "InstanceKlass::_java_fields_count")                                  \
    OTHER(class_field_stream, "InstanceKlass::_fieldinfo_stream")                                  \
    OTHER(array_data, "Array<u1>::_data")                                                          \
    OTHER(thread_class, HOTSPOT_CLASS("Thread"))                                                   \
    OTHER(string_class, HOTSPOT_CLASS("String"))                                                   \
    OTHER(thread_object, "JavaThread::_threadObj")                                                 \
    OTHER(thread_stack_base, "JavaThread::_stack_base")                                            \
    OTHER(thread_stack_size, "JavaThread::_stack_size")                                            \
    OTHER(handle_object, "OopHandle::_obj")                                                        \
    OTHER(object_base, HOTSPOT_COMPRESSION("CompressedOops", "oop", "base"))                       \
    OTHER(object_shift, HOTSPOT_COMPRESSION("CompressedOops", "oop", "shift"))                     \
    OTHER(class_base, HOTSPOT_COMPRESSION("CompressedKlassPointers", "klass", "base"))             \
    OTHER(class_shift, HOTSPOT_COMPRESSION("CompressedKlassPointers", "klass", "shift"))

#define HOTSPOT_CLASS(name)                                                                        \
    "vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)] "                       \
    "SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"
#define HOTSPOT_COMPRESSION(type, what, field)                                                     \
    type "::_" field " " type "::_narrow_" what "._" field " Universe::_narrow_" what "._" field

#define HOTSPOT_MAX_HEAPS 8
#define HOTSPOT_MAX_ENTRIES 64
#define HOTSPOT_MAX_ROUTINES 160

struct hotspot_range {
    uint64_t start, end;
};

struct hotspot_heap {
    struct hotspot_range range;
    uint64_t segment_map;
    unsigned segment_shift;
};

/* A stub that the JVM keeps in a variable of this name. */
struct hotspot_routine {
    uint64_t variable;
    char name[48];
};

struct hotspot_layout {
#define HOTSPOT_MEMBER(member, names) struct hotspot_field member;
    HOTSPOT_FIELDS(HOTSPOT_MEMBER, HOTSPOT_MEMBER)
#undef HOTSPOT_MEMBER

    unsigned version; /* 8, 11 and so on */
    bool compresses_pointers, describes_all_code;
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    struct hotspot_range interpreter_code;
    struct hotspot_range entries[HOTSPOT_MAX_ENTRIES]; /* where the interpreter begins a method */
    struct hotspot_routine routines[HOTSPOT_MAX_ROUTINES];
    size_t heap_count, entry_count, routine_count;
    uint64_t call_stub_return_pc;
};

/*
 * Returns 0, -EAGAIN while the JVM is starting, or -ENOTSUP with what it lacks in `missing`.
 * Another negative errno means that it could not be read this time.
 */
int hotspot_layout_read(struct hotspot_layout *layout, const struct process_memory *memory,
                        struct object *object, uint64_t bias, const char **missing);

static inline bool hotspot_range_holds(struct hotspot_range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

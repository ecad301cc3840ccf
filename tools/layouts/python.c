/* Measures a struct python_layout. The variant is 1 for a free-threaded build. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>

#include "internal/pycore_pystate.h"
#if PY_MINOR_VERSION >= 9
#include "internal/pycore_interp.h"
#endif
#if PY_MINOR_VERSION >= 14
#include "internal/pycore_interpframe_structs.h"
#include "internal/pycore_runtime.h"
#elif PY_MINOR_VERSION >= 11
#include "internal/pycore_frame.h"
#endif

#include "row.h"

#ifdef Py_GIL_DISABLED
#define IS_FREE_THREADED 1
#else
#define IS_FREE_THREADED 0
#endif

/* From 3.13 the binary gives most offsets itself, and the row says where. */
#if PY_MINOR_VERSION >= 13
#define KNOWN(name, type, member, asked)                                                           \
    printf("." #name " = ASK(%zu),\n", offsetof(_Py_DebugOffsets, asked))
#else
#define KNOWN(name, type, member, asked) OFFSET(name, type, member)
#endif

static void print_threads(void)
{
    KNOWN(runtime_interpreters, _PyRuntimeState, interpreters.head,
          runtime_state.interpreters_head);
    KNOWN(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if PY_MINOR_VERSION >= 11
    KNOWN(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
#endif
    KNOWN(thread_previous, PyThreadState, prev, thread_state.prev);
    KNOWN(thread_next, PyThreadState, next, thread_state.next);
    KNOWN(thread_interpreter, PyThreadState, interp, thread_state.interp);
    KNOWN(thread_id, PyThreadState, thread_id, thread_state.thread_id);
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    OFFSET(thread_c_frame, PyThreadState, cframe);
    OFFSET(current_frame, _PyCFrame, current_frame);
    OFFSET(c_frame_previous, _PyCFrame, previous);
#else
    KNOWN(current_frame, PyThreadState, frame, thread_state.current_frame);
#endif
}

static void print_frames(void)
{
#if PY_MINOR_VERSION <= 10
    puts(".entries = PYTHON_ALL_ARE_ENTRIES,");
    OFFSET(frame_bytes, PyFrameObject, f_lineno);
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
#else
    KNOWN(frame_bytes, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
    KNOWN(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    KNOWN(frame_code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
    KNOWN(frame_instruction, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    puts(".entries = PYTHON_ENTRIES_ARE_FLAGGED,");
    OFFSET(frame_entry, _PyInterpreterFrame, is_entry);
    FIELD(frame_first_shim_owner, true);
#elif PY_MINOR_VERSION >= 12
    puts(".entries = PYTHON_ENTRIES_HAVE_SHIMS,");
    KNOWN(frame_entry, _PyInterpreterFrame, owner, interpreter_frame.owner);
    FIELD(frame_first_shim_owner, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION >= 14 && IS_FREE_THREADED
    KNOWN(frame_copy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
    KNOWN(code_copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
    OFFSET(copies_entries, _PyCodeArray, entries);
#endif
}

static void print_code(void)
{
#if PY_MINOR_VERSION >= 11
    KNOWN(code_name, PyCodeObject, co_qualname, code_object.qualname);
    KNOWN(code_bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    /* What its type gives as its size, which tells it from other objects. */
    KNOWN(code_bytes, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#else
    OFFSET(code_name, PyCodeObject, co_name);
    FIELD(code_bytes, sizeof(PyCodeObject));
#endif
    KNOWN(code_file, PyCodeObject, co_filename, code_object.filename);
    KNOWN(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if PY_MINOR_VERSION >= 10
    KNOWN(code_lines, PyCodeObject, co_linetable, code_object.linetable);
#else
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#endif
}

#define STATE_BITS(member)                                                                         \
    ({                                                                                             \
        PyASCIIObject text = {.state.member = 1};                                                  \
        uint32_t bits;                                                                             \
        memcpy(&bits, &text.state, sizeof(bits));                                                  \
        bits;                                                                                      \
    })

static void print_objects(void)
{
    KNOWN(object_type, PyObject, ob_type, pyobject.ob_type);
    OFFSET(type_bytes, PyTypeObject, tp_basicsize);
    KNOWN(bytes_size, PyVarObject, ob_size, bytes_object.ob_size);
    KNOWN(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
    KNOWN(text_length, PyASCIIObject, length, unicode_object.length);
    KNOWN(text_state, PyASCIIObject, state, unicode_object.state);
    FIELD(text_ascii_data, sizeof(PyASCIIObject));
    FIELD(text_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(text_is_compact, STATE_BITS(compact));
    FIELD(text_is_ascii, STATE_BITS(ascii));
    FIELD(text_kind_shift, __builtin_ctz(STATE_BITS(kind)));
}

int main(void)
{
    ROW_BEGIN(PY_MAJOR_VERSION * 100 + PY_MINOR_VERSION, IS_FREE_THREADED);
    FIELD(minor_version, PY_MINOR_VERSION);
    print_threads();
    print_frames();
    print_code();
    print_objects();
    return 0;
}

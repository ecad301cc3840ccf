/* CPython, in an executable or in libpython. */
#include "runtimes/python/lines.h"

/* In place of an offset: where the binary's own _Py_DebugOffsets has it. */
#define ASK_FLAG 0x80000000U
#define ASK(offset) (ASK_FLAG | (offset))
#define LARGEST_OFFSET MIB

static const HEAP_ROW(python_layout) rows[] = {
#include "runtimes/python/layouts.inc"
};

/* How _PyRuntime starts, from 3.13. */
struct debug_offsets_head {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

static bool recognises(struct object *object)
{
    return object_find_export(object, "PyEval_EvalFrameEx");
}

/* Before 3.11 a binary does not give its version, but each added functions. 0 if it is older. */
static unsigned find_version(struct object *object)
{
    uint64_t version;

    if (object_read_export(object, "Py_Version", &version, sizeof(version)))
        return (version >> 24 & 0xff) * 100 + (version >> 16 & 0xff);
    if (object_find_export(object, "PyGC_Enable"))
        return 310;
    if (object_find_export(object, "PyFrame_GetCode"))
        return 309;
    return object_find_export(object, "PyConfig_Read") ? 308 : 0;
}

static bool ask_offsets(const struct object *object, struct heap_program *program)
{
    for (size_t i = 0; i < ARRAY_LEN(program->layout); i++) {
        uint64_t offset = program->layout[i];

        if (offset & ASK_FLAG) {
            const uint8_t *bytes =
                object_data(object, program->roots[0] + offset - ASK_FLAG, sizeof(offset));

            if (bytes)
                memcpy(&offset, bytes, sizeof(offset));
        }
        if (offset > LARGEST_OFFSET)
            return false;
        program->layout[i] = (uint32_t)offset;
    }
    return true;
}

static bool copy_layout(struct heap_program *program, unsigned version, bool is_free_threaded)
{
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (rows[i].version == version && rows[i].variant == is_free_threaded) {
            memcpy(program->layout, &rows[i].layout, sizeof(rows[i].layout));
            return true;
        }
    }
    return false;
}

static bool inspect(struct object *object, struct heap_build *build, struct out *why_not)
{
    struct heap_program *program = &build->program;
    unsigned version = find_version(object);
    struct debug_offsets_head head = {0};
    bool describes_itself = version >= 313;

    program->roots[0] = object_find_export(object, "_PyRuntime");
    if (describes_itself)
        object_read_export(object, "_PyRuntime", &head, sizeof(head));
    if (!version)
        out_str(why_not, "it is older than 3.8");
    else if (!copy_layout(program, version, head.is_free_threaded))
        out_printf(why_not, "it is version %u.%u", version / 100, version % 100);
    else if (!describes_itself && object_find_export(object, "_Py_ForgetReference"))
        out_str(why_not, "it was built with --with-trace-refs");
    else if (describes_itself && (memcmp(head.cookie, "xdebugpy", sizeof(head.cookie)) != 0 ||
                                  !ask_offsets(object, program)))
        out_str(why_not, "its description of itself makes no sense");
    else if (!program->roots[0] ||
             !heap_loops_add_export(&build->loops, object, "_PyEval_EvalFrameDefault"))
        out_str(why_not, "it does not export _PyRuntime and _PyEval_EvalFrameDefault");
    else
        return true;
    return false;
}

static void put_name(const struct heap_function *function, struct out *name)
{
    /* From 3.13, a frame that only checks what a constructor returns. */
    if (!strcmp(function->file, "__init__") && !strcmp(function->name, "__init__"))
        return;
    out_str(name, *function->name ? function->name : "<unknown>");
}

static uint32_t find_line(const struct heap_program *program, const struct heap_lines *lines,
                          uint32_t position)
{
    const struct python_layout *layout = (const void *)program->layout;

    return python_find_line(layout->minor_version, lines, position - 1);
}

static const struct heap_language language = {
    .name = "python",
    .title = "Python",
    .walker = HEAP_WALKER_python,
    .what_works = "CPython 3.8 to 3.15",
    HEAP_REASONS("Python"),
    .inspect = inspect,
    .put_name = put_name,
    .find_line = find_line,
};

HEAP_RUNTIME(python, language, .recognises = recognises);

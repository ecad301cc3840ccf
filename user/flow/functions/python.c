/*
 * Python 3.11 reaches its function__entry probe only on the interpreter's tracing path, which makes
 * every opcode slow. So the probe goes in the code of RESUME, the opcode with which functions
 * begin.
 *
 * Where that cannot be found, the tracing path is forced by raising the semaphore of the `line`
 * probe. A probe on `line` itself would trap at every line, so the semaphore is tied to a function
 * that runs at most once.
 */
#include "flow/functions/python.h"

#include <errno.h>
#include <stdlib.h>

#include "bpf/flow/python.h"
#include "core/log.h"
#include "probes/code.h"
#include "symbols/contents.h"
#include "symbols/usdt.h"

#define OPCODE_COUNT 256
/* The rest are in the interpreter's cold part. */
#define LEAST_HOT_OPCODES 64
#define MAX_BEFORE_PROBE 16
#define RARELY_CALLED "Py_Initialize"

static int match_note(void *context, const struct usdt_note *note)
{
    struct usdt_note *wanted = context;

    if (strcmp(note->provider, "python") != 0 || strcmp(note->name, wanted->name) != 0)
        return 0;
    *wanted = *note;
    return 1;
}

static bool find_probe(const struct probe_file *python, const char *name, struct usdt_note *found)
{
    found->name = name;
    return object_each_usdt(python->object, match_note, found);
}

/* The unused opcodes at its end share one label, which tells where it lies. */
static bool is_opcode_table(const uint64_t table[OPCODE_COUNT], const struct function_code *loop)
{
    uint64_t unknown = table[PY311_LAST_OPCODE + 1];
    size_t hot_count = 0;

    if (table[PY311_LAST_OPCODE] == unknown || table[PY311_DO_TRACING] == unknown)
        return false;
    for (size_t i = PY311_LAST_OPCODE + 1; i < PY311_DO_TRACING; i++)
        if (table[i] != unknown)
            return false;
    for (size_t i = 0; i <= PY311_LAST_OPCODE; i++) {
        size_t index = code_index_of(loop, table[i]);

        if (index != NOT_IN_CODE && loop->instructions[index].address != table[i])
            return false;
        hot_count += index != NOT_IN_CODE;
    }
    return hot_count >= LEAST_HOT_OPCODES;
}

static const uint64_t *find_opcode_table(const struct function_code *loop)
{
    Elf64_Phdr segment;

    for (size_t i = 0; object_segment(loop->object, i, &segment); i++) {
        const uint64_t *words =
            (const void *)object_data(loop->object, segment.p_vaddr, segment.p_filesz);

        if (segment.p_type != PT_LOAD || !words || (uintptr_t)words % sizeof(*words))
            continue;
        for (size_t at = 0; at + OPCODE_COUNT <= segment.p_filesz / sizeof(*words); at++)
            if (is_opcode_table(words + at, loop))
                return words + at;
    }
    return NULL;
}

/* An emulated instruction that always runs, once the frame has been told its opcode; or 0. */
static uint64_t find_site(const struct function_code *loop, uint64_t label)
{
    size_t first = code_index_of(loop, label);
    bool is_noted = false;

    for (size_t i = first; i < loop->count && i - first < MAX_BEFORE_PROBE; i++) {
        const struct instruction *at = &loop->instructions[i];

        if (is_noted && at->is_emulated && at->can_be_probed)
            return at->address;
        if (!at->is_brief)
            break;
        is_noted |= at->stores_at == PY311_FRAME_INSTRUCTION;
    }
    return 0;
}

static bool find_resume_sites(struct object *object, uint64_t sites[2])
{
    struct instruction_decoder *decoder = instruction_decoder_new();
    struct function_code loop = {0};
    const uint64_t *table = NULL;
    struct symbol symbol;

    if (decoder && object_machine(object) == instruction_machine &&
        object_find_function(object, object_find_export(object, "_PyEval_EvalFrameDefault"),
                             &symbol) &&
        !code_decode(&loop, decoder, object, (struct code_range){symbol.address, symbol.size_bytes},
                     (struct code_range){0}))
        table = find_opcode_table(&loop);
    sites[0] = table ? find_site(&loop, table[PY311_RESUME]) : 0;
    sites[1] = table ? find_site(&loop, table[PY311_RESUME_QUICK]) : 0;
    free(loop.instructions);
    instruction_decoder_free(decoder);
    return sites[0] && sites[1];
}

static int probe_entries(struct probe_set *set, bool *probes_resume)
{
    struct object *object = set->file->object;
    uint64_t runtime = object_find_export(object, "_PyRuntime"), version, sites[2];
    struct usdt_note line;
    int error = 0;

    /* Older versions lack this constant, and need no help. */
    if (!object_read_export(object, "Py_Version", &version, sizeof(version)))
        return 0;
    /* A build that traces references has other offsets. */
    *probes_resume = version >> 16 == 0x30b && runtime &&
                     !object_find_export(object, "_Py_ForgetReference") &&
                     find_resume_sites(object, sites);
    if (*probes_resume) {
        for (size_t i = sites[0] == sites[1]; !error && i < 2; i++)
            error = probe_set_add(set, sites[i], runtime + PY311_RUNTIME_CURRENT_THREAD - sites[i]);
        return error;
    }
    if (!find_probe(set->file, "line", &line) || !line.semaphore)
        return 0;
    log_warning(
        "this Python shows its calls only on its tracing path, which slows all of its code");
    return probe_set_add_raising(set, object_find_export(object, RARELY_CALLED), line.semaphore, 0);
}

int python_choose_probes(const struct probe_files *files, struct probe_set *set,
                         bool *probes_resume)
{
    const struct probe_file *python = probe_files_find_interpreter(files, RARELY_CALLED, "Python");
    struct usdt_note note;

    set->file = python;
    if (!python)
        return -ENOTSUP;
    if (!find_probe(python, "function__entry", &note)) {
        log_error(
            "%s has no USDT function probes; use Python 3.11 or older built --with-dtrace, such as "
            "Debian 12's /usr/bin/python3.11",
            probe_file_path(python));
        return -ENOTSUP;
    }

    int error = probe_entries(set, probes_resume);
    if (error)
        log_error("cannot probe %s: %s", probe_file_path(python), strerror(-error));
    return error;
}

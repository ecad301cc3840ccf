/* From an address in generated code to the functions that it stands for. */
#include <errno.h>

#include "runtimes/pattern.h"
#include "runtimes/v8/v8.h"

#define CODE_ALIGNMENT UINT64_C(64)
#define MAX_CODE_BYTES (2 * MIB)
#define KIND_MASK 15
#define MAX_SCOPES 64
#define PROLOGUE_BYTES 128
#define EPILOGUE_BYTES 32
#define WRAPPED_SHARED 8
#define INLINING_BYTES 16

struct v8_code {
    uint64_t object, start, size_bytes, kind;
    bool is_at_call;
};

/* An aligned word that points to the map of instructions is their header. */
static uint64_t find_header(struct v8 *v8, struct peek *peek, uint64_t pc)
{
    const struct v8_layout *layout = &v8->layout;
    uint64_t header = (pc & ~(CODE_ALIGNMENT - 1)) - layout->instructions_start;

    for (; pc - header < MAX_CODE_BYTES && !peek->error; header -= CODE_ALIGNMENT) {
        uint64_t words[2];

        peek_bytes(peek, header, words, sizeof(words));
        /* Few instructions look like two pointers. */
        if (words[0] % V8_WORD == 1 && words[1] % V8_WORD == 1 && !((words[0] | words[1]) >> 47) &&
            v8_type_of_map(v8, words[0]) == layout->instructions_type)
            return header;
    }
    peek_expect(peek, false);
    return 0;
}

static bool is_returning(const uint8_t *code, size_t size_bytes)
{
    /* After it has popped rbp, a function drops however many arguments it was given. */
    static const char *const dropping[] = {
        "4. 83 f. ..", "4. 81 f. .. .. .. ..", "7f ..", "0f 8f .. .. .. ..", "41 5.", "59", "51",
        "4. 8d 24 ..", "4. 8d 64 .. ..",       NULL};
    size_t at = 0;

    for (size_t length; (length = pattern_match_any(code + at, size_bytes - at, dropping));)
        at += length;
    return at < size_bytes && (code[at] == 0xc2 || code[at] == 0xc3);
}

/* Whether rbp is the function's own. Code that is entered from a loop has no prologue. */
static bool has_frame_at(struct peek *peek, const struct v8_code *code, uint64_t offset)
{
    static const char *const enter[] = {"55 48 8b ec", "55 48 89 e5", NULL};
    uint8_t bytes[PROLOGUE_BYTES];
    size_t size_bytes = min_u64(sizeof(bytes), code->size_bytes);

    if (offset < size_bytes) {
        peek_bytes(peek, code->start, bytes, size_bytes);

        size_t push = pattern_find(bytes, size_bytes, enter);
        if (push < size_bytes && offset <= push + 1)
            return false;
    }
    size_bytes = min_u64(EPILOGUE_BYTES, code->size_bytes - offset);
    peek_bytes(peek, code->start + offset, bytes, size_bytes);
    return !is_returning(bytes, size_bytes);
}

static struct v8_scope scope_of(struct v8 *v8, struct peek *peek, uint64_t shared, int64_t offset)
{
    struct v8_function function;

    if (!peek_expect(peek, v8_function_find(v8, shared, &function)))
        return (struct v8_scope){0};
    return (struct v8_scope){function.name, function.file, v8_line_at(v8, function.script, offset)};
}

static struct v8_position caller_of(struct peek *peek, uint64_t inlinings, int64_t inlining)
{
    return v8_position_unpack(
        v8_field(peek, inlinings, V8_ARRAY_DATA + (uint64_t)inlining * INLINING_BYTES));
}

/* Between two checks, the innermost function that has both. A caller has the lower number. */
static struct v8_position maglev_position(struct v8 *v8, struct peek *peek,
                                          const struct v8_maglev *code, uint64_t inlinings,
                                          uint64_t pc, bool is_at_call)
{
    struct v8_position before, after;

    if (is_at_call)
        return v8_maglev_call(v8, code, pc + 1);
    v8_maglev_neighbours(v8, code, pc, &before, &after);
    for (int i = 0; before.inlining != after.inlining && peek_expect(peek, i < 2 * MAX_SCOPES);
         i++) {
        struct v8_position *inner = before.inlining > after.inlining ? &before : &after;

        *inner = caller_of(peek, inlinings, inner->inlining);
    }
    return after;
}

static void read_optimised(struct v8 *v8, struct peek *peek, const struct v8_code *code,
                           uint64_t offset, struct v8_site *site)
{
    const struct v8_layout *layout = &v8->layout;
    uint64_t data = v8_field(peek, code->object, layout->code_deopt);
    uint64_t literals = v8_element(peek, data, layout->deopt_literals);
    uint64_t inlinings = v8_element(peek, data, layout->deopt_inlinings);
    uint64_t exits = (uint64_t)v8_integer(v8_element(peek, data, layout->deopt_inlinings + 1));
    uint64_t table = v8_field(peek, code->object, layout->code_positions);
    bool has_positions = v8_is_bytes(v8, table) && v8_field(peek, table, V8_ARRAY_LENGTH);
    struct v8_position position = {-1, -1};
    struct v8_scope scopes[MAX_SCOPES];
    size_t count = 0;

    site->shared = v8_element(peek, data, layout->deopt_inlinings - 1);
    if (v8_type_of(v8, site->shared) != layout->shared_type)
        site->shared = v8_field(peek, site->shared, WRAPPED_SHARED);
    /* A frame that is to be deoptimised returns into the exits, which are not in the table. */
    if (site->has_frame && has_positions && (offset < exits || !exits))
        position = v8_position_at(v8, peek, table, offset);
    else if (site->has_frame && code->kind == layout->baseline_kind + 1 && layout->major >= 12)
        position =
            maglev_position(v8, peek,
                            &(struct v8_maglev){site->header, code->start, code->start + exits,
                                                code->start + code->size_bytes},
                            inlinings, code->start + offset, code->is_at_call);
    while (position.inlining >= 0 && peek_expect(peek, count + 1 < MAX_SCOPES)) {
        uint64_t entry = V8_ARRAY_DATA + (uint64_t)position.inlining * INLINING_BYTES;
        int32_t literal = (int32_t)v8_field(peek, inlinings, entry + V8_WORD);

        scopes[count++] =
            scope_of(v8, peek, literal < 0 ? site->shared : v8_element(peek, literals, literal),
                     position.offset);
        position = caller_of(peek, inlinings, position.inlining);
    }
    scopes[count++] = scope_of(v8, peek, site->shared, position.offset);
    site->scopes = intern_bytes(v8->memo.kept, scopes, count * sizeof(scopes[0]));
}

/* Baseline code knows only its bytecode, and a built-in makes and removes its frame. */
static void read_baseline(struct v8 *v8, struct peek *peek, const struct v8_code *code,
                          uint64_t offset, const struct v8_slots *slots, struct v8_site *site)
{
    struct v8_slots own = *slots;

    own.bytecode = site->bytecode = v8_field(peek, code->object, v8->layout.code_deopt);

    const struct v8_bytecode *known = v8_bytecode_find(v8, &own);
    if (!known)
        return;

    struct v8_scope scope = {
        known->function.name, known->function.file,
        v8_baseline_line(v8, known->function.script, site->bytecode,
                         v8_field(peek, code->object, v8->layout.code_positions), offset)};
    site->scopes = intern_bytes(v8->memo.kept, &scope, sizeof(scope));
}

static void read_site(struct v8 *v8, struct peek *peek, uint64_t pc, bool was_interrupted,
                      const struct v8_slots *slots, struct v8_site *site)
{
    const struct v8_layout *layout = &v8->layout;
    uint64_t header = find_header(v8, peek, pc);
    struct v8_code code = {.start = header + layout->instructions_start,
                           .is_at_call = !was_interrupted};

    *site = (struct v8_site){.header = header, .header_word = v8_field(peek, header, V8_WORD)};
    code.object = layout->instructions_type == layout->code_type ? header + 1 : site->header_word;
    code.size_bytes = peek_number(peek, code.object - 1 + layout->code_size, sizeof(uint32_t));

    uint64_t offset = pc - code.start;
    code.kind = peek_number(peek, code.object - 1 + layout->code_flags, 1) & KIND_MASK;
    if (!peek_expect(peek,
                     v8_type_of(v8, code.object) == layout->code_type && offset < code.size_bytes))
        return;
    site->has_frame = !was_interrupted || has_frame_at(peek, &code, offset);
    site->kind = code.kind >= layout->baseline_kind ? V8_JAVASCRIPT
                 : code.kind == layout->regexp_kind ? V8_REGEXP
                                                    : V8_STUB;
    if (code.kind == layout->baseline_kind)
        read_baseline(v8, peek, &code, offset, slots, site);
    else if (code.kind > layout->baseline_kind)
        read_optimised(v8, peek, &code, offset, site);
}

/* The collector moves and frees code. The same closure, at the same place, runs the same code. */
static bool is_still_true(struct v8 *v8, struct v8_site *site, uint64_t closure)
{
    struct peek peek = {.memory = &v8->target->memory};

    if (site->kind == V8_JAVASCRIPT && !site->scopes)
        return false;
    if (site->closure == closure && memo_is_fresh(&v8->memo, site->checked_ns))
        return true;

    uint64_t word = v8_field(&peek, site->header, V8_WORD);
    site->closure = closure;
    site->checked_ns = v8->memo.now_ns;
    return word == site->header_word || peek.error == -ESRCH;
}

bool v8_site_find(struct v8 *v8, uint64_t pc, bool was_interrupted, const struct v8_slots *slots,
                  struct v8_site *site)
{
    uint64_t key = pc << 1 | was_interrupted;
    struct v8_site *known = memo_find(&v8->memo, V8_SITES, key);
    struct peek peek = {.memory = &v8->target->memory};

    if (known && is_still_true(v8, known, slots->closure)) {
        *site = *known;
        return true;
    }
    read_site(v8, &peek, pc, was_interrupted, slots, site);
    site->closure = slots->closure;
    site->checked_ns = v8->memo.now_ns;
    if (peek.error)
        table_remove(v8->memo.tables[V8_SITES], &key);
    return !peek.error && memo_put(&v8->memo, V8_SITES, key, site, sizeof(*site));
}

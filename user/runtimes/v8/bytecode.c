/* From the bytecode in a frame to its function, even once the collector has moved the closure. */
#include <errno.h>
#include <stdlib.h>

#include "runtimes/v8/v8.h"

#define VECTOR_SEARCH_WORDS 4
#define BYTECODE_WRAPPER 16
#define HEAP_PAGE_BYTES (256 * KIB)
/* At most 50 pages a second are searched, after a first 250. */
#define NS_PER_PAGE (20 * NS_PER_MS)
#define SEARCH_CREDIT_NS (5 * NS_PER_SEC)

/* A young closure may be gone by now. Feedback is kept with the old objects, which seldom move. */
static uint64_t shared_in_vector(struct v8 *v8, uint64_t vector, uint64_t bytecode)
{
    struct peek peek = {.memory = &v8->target->memory};

    if (v8_type_of(v8, vector) != v8->layout.vector_type)
        return 0;
    for (uint64_t i = 1; i <= VECTOR_SEARCH_WORDS; i++) {
        uint64_t shared = v8_field(&peek, vector, i * V8_WORD);

        if (v8_type_of(v8, shared) == v8->layout.shared_type &&
            v8_function_has_bytecode(v8, shared, bytecode))
            return shared;
    }
    return 0;
}

static void note_page(struct v8 *v8, uint64_t object)
{
    uint64_t page = object & ~(HEAP_PAGE_BYTES - 1), *pages = v8->function_pages;
    size_t at = 0;

    while (at + 1 < V8_FUNCTION_PAGES && pages[at] != page)
        at++;
    memmove(pages + 1, pages, at * sizeof(*pages));
    pages[0] = page;
}

static uint64_t shared_in_page(struct v8 *v8, uint64_t page, uint64_t bytecode, uint64_t *words)
{
    ssize_t got = process_memory_read_bulk(&v8->target->memory, page, words, HEAP_PAGE_BYTES);

    for (ssize_t i = 1; i < got / (ssize_t)V8_WORD; i++)
        if (words[i] == bytecode && v8_type_of_map(v8, words[i - 1]) == v8->layout.shared_type)
            return page + (uint64_t)(i - 1) * V8_WORD + 1;
    return 0;
}

/*
 * Code that runs once has no feedback, and nothing leads from bytecode to its function. That is
 * most likely in the page that was being filled when it was compiled, or near other functions.
 */
static uint64_t search_for_shared(struct v8 *v8, uint64_t bytecode)
{
    struct peek peek = {.memory = &v8->target->memory};
    uint64_t now_ns = v8->memo.now_ns, shared = 0;

    if (v8->searched_ns > now_ns + SEARCH_CREDIT_NS ||
        v8_type_of(v8, bytecode) != v8->layout.bytecode_type)
        return 0;
    note_page(v8, v8->layout.major < 12 ? bytecode : v8_field(&peek, bytecode, BYTECODE_WRAPPER));

    uint64_t *words = malloc(HEAP_PAGE_BYTES);
    for (size_t i = 0; words && i < V8_FUNCTION_PAGES && v8->function_pages[i] && !shared; i++) {
        shared = shared_in_page(v8, v8->function_pages[i], bytecode, words);
        v8->searched_ns = max_u64(v8->searched_ns, now_ns) + NS_PER_PAGE;
    }
    free(words);
    return shared;
}

static uint64_t shared_of_bytecode(struct v8 *v8, const struct v8_slots *slots, uint64_t earlier)
{
    if (v8_function_has_bytecode(v8, earlier, slots->bytecode))
        return earlier;

    uint64_t shared = v8_shared_of(v8, slots->closure);
    if (v8_function_has_bytecode(v8, shared, slots->bytecode))
        return shared;
    shared = shared_in_vector(v8, slots->vector, slots->bytecode);
    if (!shared)
        shared = shared_in_vector(v8, slots->offset, slots->bytecode);
    return shared ? shared : search_for_shared(v8, slots->bytecode);
}

struct v8_bytecode *v8_bytecode_find(struct v8 *v8, const struct v8_slots *slots)
{
    struct v8_bytecode *known = memo_find(&v8->memo, V8_BYTECODES, slots->bytecode);
    struct peek peek = {.memory = &v8->target->memory};

    if (!v8_is_object(slots->bytecode))
        return NULL;
    if (known && known->closure == slots->closure && memo_is_fresh(&v8->memo, known->checked_ns))
        return known;

    struct v8_bytecode found = {.checked_ns = v8->memo.now_ns,
                                .closure = slots->closure,
                                .shared = shared_of_bytecode(v8, slots, known ? known->shared : 0)};
    if (found.shared && v8_function_find(v8, found.shared, &found.function)) {
        note_page(v8, found.shared);
        return memo_put(&v8->memo, V8_BYTECODES, slots->bytecode, &found, sizeof(found));
    }
    v8_field(&peek, slots->bytecode, 0);
    return peek.error == -ESRCH ? known : NULL;
}

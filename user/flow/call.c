#include "flow/call.h"

#include <stdlib.h>

struct call *call_new(struct call_pool *pool, enum call_kind kind, struct call *caller)
{
    struct call *call = pool->unused;

    if (call) {
        pool->unused = call->caller;
    } else {
        call = malloc(sizeof(*call));
        if (!call)
            return NULL;
        call->text = CALL_TEXT_EMPTY;
        call->json = OUT_MEMORY;
        call->explanation = NULL;
    }
    memset(call, 0, offsetof(struct call, text));
    call_text_clear(&call->text);
    call->json.size_bytes = 0;
    call->kind = kind;
    call->caller = call_retain(caller);
    call->depth = caller ? caller->depth + 1 : 0;
    call->references = 1;
    call->is_open = true;
    return call;
}

void call_release(struct call_pool *pool, struct call *call)
{
    while (call && !--call->references) {
        struct call *caller = call->caller;

        call->caller = pool->unused;
        pool->unused = call;
        call = caller;
    }
}

void call_pool_clear(struct call_pool *pool)
{
    while (pool->unused) {
        struct call *call = pool->unused;

        pool->unused = call->caller;
        call_text_free(&call->text);
        out_free(&call->json);
        explanation_free(call->explanation);
        free(call);
    }
}

struct explanation *call_explain(struct call *call)
{
    if (!call->explanation)
        call->explanation = explanation_new();
    else if (!call->has_explanation)
        explanation_clear(call->explanation);
    call->has_explanation = call->explanation != NULL;
    return call->explanation;
}

const char *call_kind_name(enum call_kind kind)
{
    return kind == KIND_SYSCALL ? "syscall" : kind == KIND_FUNCTION ? "function" : "block";
}

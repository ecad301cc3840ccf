/* Native code for both Java and Node.js. Their interfaces are stable, so it needs no headers. */
#include <stdlib.h>

#include "../stacks_spin.h"

#define JNI_GET_STATIC_METHOD_ID 113
#define JNI_CALL_STATIC_VOID_METHOD 141
#define COPIED_WORDS 256
#define OPTIONAL __attribute__((weak))

OPTIONAL int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
                              void **data);
OPTIONAL int napi_call_function(void *env, void *self, void *function, size_t count,
                                void **arguments, void **result);
OPTIONAL int napi_create_function(void *env, const char *name, size_t length,
                                  void *(*call)(void *, void *), void *data, void **result);
OPTIONAL int napi_set_named_property(void *env, void *object, const char *name, void *value);

void Java_Chain_bridge(void ***env, void *type);
void Java_Chain_scramble(void ***env, void *type);
void *napi_register_module_v1(void *env, void *exports);
void spin_on_stack(uintptr_t *sp, uintptr_t fp);

#ifdef __x86_64__
/* Its rules say that the return address is on top of whichever stack it runs on. */
__asm__(
    ".text; .type spin_on_stack, @function; spin_on_stack: .cfi_startproc;"
    "xchg %rsp, %rdi; xchg %rbp, %rsi; mov $300000, %ecx; 1: dec %ecx; jnz 1b;"
    "mov %rdi, %rsp; mov %rsi, %rbp; ret; .cfi_endproc; .size spin_on_stack, . - spin_on_stack");
#endif

/* Spins on a copy of its callers' frames, in which some words have changed places or values. */
static KEEP void scramble(void)
{
#ifdef __x86_64__
    uintptr_t *frame = __builtin_frame_address(0), words[COPIED_WORDS];

    for (int i = 0; i < COPIED_WORDS; i++) {
        words[i] = frame[i];
        if (words[i] - (uintptr_t)frame < sizeof(words))
            words[i] += (uintptr_t)words - (uintptr_t)frame;
    }
    for (int i = 0; i < 24; i++) {
        uintptr_t other = words[random() % COPIED_WORDS];

        words[random() % COPIED_WORDS] = i % 4 ? other : other ^ (uintptr_t)1 << random() % 48;
    }
    spin_on_stack(words + 1, words[0]);
#endif
    STAY();
}

void Java_Chain_bridge(void ***env, void *type)
{
    void *(*find)(void *, void *, const char *, const char *) = (*env)[JNI_GET_STATIC_METHOD_ID];
    void (*call)(void *, void *, void *, ...) = (*env)[JNI_CALL_STATIC_VOID_METHOD];

    call(env, type, find(env, type, "called", "()V"));
    STAY();
}

void Java_Chain_scramble(void ***env, void *type)
{
    (void)env;
    (void)type;
    scramble();
}

static void *node_bridge(void *env, void *info)
{
    void *function, *self, *result = NULL;
    size_t count = 1;

    napi_get_cb_info(env, info, &count, &function, &self, NULL);
    if (count)
        napi_call_function(env, self, function, 0, NULL, &result);
    else
        scramble();
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    void *function;

    napi_create_function(env, "bridge", 6, node_bridge, NULL, &function);
    napi_set_named_property(env, exports, "bridge", function);
    return exports;
}

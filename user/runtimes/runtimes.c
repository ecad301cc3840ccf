#include "runtimes/runtime.h"

#define RUNTIME(name) extern const struct runtime name##_runtime;
#include "runtime_list.h"
#undef RUNTIME

const struct runtime *const runtimes_all[] = {
#define RUNTIME(name) &name##_runtime,
#include "runtime_list.h"
    NULL};

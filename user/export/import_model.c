#include "export/import_model.h"

#include <math.h>

#include "core/array.h"
#include "core/log.h"

static bool ends_with(const char *text, size_t length, const char *ending)
{
    return length >= strlen(ending) &&
           !memcmp(text + length - strlen(ending), ending, strlen(ending));
}

const char *import_runtime_of_file(const char *file, size_t length)
{
    static const char *const runtimes[][2] = {
        {".py", "python"}, {".rb", "ruby"},  {".php", "php"},  {".pl", "perl"}, {".pm", "perl"},
        {".js", "node"},   {".mjs", "node"}, {".cjs", "node"}, {".ts", "node"},
    };

    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (ends_with(file, length, runtimes[i][0]))
            return runtimes[i][1];
    return NULL;
}

const char *import_runtime_of_name(const char *name)
{
    size_t length = strlen(name);

    if (!length || name[--length] != ')')
        return NULL;
    while (length && strchr("0123456789:", name[length - 1]))
        length--;
    return import_runtime_of_file(name, length);
}

bool import_is_kernel_module(const char *module)
{
    const char *slash = strrchr(module, '/');
    const char *object = strstr(slash ? slash : module, ".ko");

    return !strncmp(module, "[kernel", strlen("[kernel")) ||
           !strncmp(slash ? slash + 1 : module, "vmlinux", strlen("vmlinux")) ||
           (object && (!object[3] || object[3] == '.'));
}

void import_set_time_unit(struct import *import, enum sample_mode mode, uint64_t period_ns)
{
    struct profile *model = import->model;
    bool has_samples = period_ns >= NS_PER_US && period_ns <= NS_PER_SEC;

    model->mode = mode;
    model->hertz = has_samples ? (unsigned)lround((double)NS_PER_SEC / (double)period_ns) : 0;
    has_samples &= mode == MODE_CPU || mode == MODE_WALL;
    model->unit = has_samples ? PROFILE_SAMPLES : PROFILE_MICROSECONDS;
    model->unit_ns = has_samples ? period_ns : NS_PER_US;
}

int import_add(struct import *import, const struct import_thread *thread, uint32_t stack,
               int64_t time_ns, double value)
{
    bool keeps_time = import->has_times && import->options.keeps_times;
    struct import_thread known = {
        thread->pid, keeps_time || thread->tid == thread->pid ? thread->tid : 0, thread->name};
    uint32_t *thread_number = stack ? table_insert(import->thread_numbers, &known) : NULL;

    if (!thread_number ||
        ARRAY_RESERVE(import->threads, import->thread_capacity, import->thread_count + 1) ||
        ARRAY_RESERVE(import->samples, import->sample_capacity, import->sample_count + 1))
        return log_no_memory();
    if (!*thread_number) {
        import->threads[import->thread_count++] = known;
        *thread_number = (uint32_t)import->thread_count;
    }

    uint32_t key[2] = {*thread_number - 1, stack};
    size_t fresh = 0, *number = keeps_time ? &fresh : table_insert(import->sample_numbers, key);
    if (!number)
        return log_no_memory();
    if (!*number) {
        import->samples[import->sample_count++] =
            (struct import_sample){keeps_time ? time_ns : 0, 0, key[0], stack};
        *number = import->sample_count;
    }
    import->samples[*number - 1].value += value;
    return 0;
}

#include "flow/output/why.h"

#include <stdlib.h>

#include "core/escape.h"
#include "flow/output/writer.h"
#include "waits/names.h"

#define INDENT "       "
#define START_UP_FRAMES 4

/* Every stack begins with some of these, so the listing leaves them out. */
static bool is_start_up(const char *name)
{
    static const char *const names[] = {
        "_start",
        "__libc_start_main",
        "__libc_start_main_impl",
        "__libc_start_call_main",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "start_thread",
        "thread_start",
    };

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

/* A saved stack has only names, so a frame's kind is told from its name. */
static bool is_script(const char *name)
{
    static const char *const files[] = {
        ".py:", ".rb:", ".php:", ".pl:", ".pm:", "js:", ".ts:", " (<", " (node:"};
    const char *place = strstr(name, " (");

    for (size_t i = 0; place && i < ARRAY_LEN(files); i++)
        if (strstr(place, files[i]))
            return true;
    return strstr(name, "_[j]");
}

/* Writes the program's own frames without the interpreter's between them, and returns their end. */
static const char *write_script_frames(struct out *out, const char *at, const char *end)
{
    const char *rest = at;
    bool follows_script = false;

    for (; at < end; at += strlen(at) + 1) {
        follows_script = is_script(at) || (follows_script && strstr(at, "_[i]"));
        if (follows_script) {
            escape_text(out, at, strlen(at));
            rest = at + strlen(at) + 1;
            out_str(out, rest < end ? " > " : "");
        }
    }
    return rest;
}

static void write_frames(struct out *out, const struct out *stack)
{
    const char *at = stack->data, *end = at + stack->size_bytes, *next = at;

    /* In a stripped program the first of them has no name. */
    for (size_t i = 0; i < START_UP_FRAMES && next + strlen(next) + 1 < end; i++) {
        bool is_left_out = is_start_up(next);

        next += strlen(next) + 1;
        if (is_left_out)
            at = next;
    }
    at = write_script_frames(out, at, end);
    write_words(out, at, (size_t)(end - at), " > ", escape_text);
}

void write_stack_text(struct out *out, const struct out *stack)
{
    if (!stack->size_bytes)
        return;
    out_str(out, INDENT "in        ");
    write_frames(out, stack);
    out_char(out, '\n');
}

static void write_waker(struct out *out, const struct waker *waker)
{
    if (waker->kind == WAKER_THREAD)
        out_u64(out, waker->tid);
    else
        out_str(out, waker_kind_names[waker->kind]);
    if (waker->name[0]) {
        out_char(out, ' ');
        escape_text(out, waker->name, strlen(waker->name));
    }
    if (waker->kind == WAKER_THREAD && waker->pid != waker->tid)
        out_printf(out, " (PID %u)", waker->pid);
    if (waker->stack.size_bytes) {
        out_str(out, ": ");
        write_frames(out, &waker->stack);
    }
    out_char(out, '\n');
}

void write_wakers_text(struct out *out, const struct waker *wakers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out_str(out, INDENT);
        out_repeat(out, ' ', 2 * i);
        out_str(out, i ? "which waited " : "woken by  ");
        if (i) {
            write_bound_column(out, wakers[i].slept_ns, wakers[i].is_lower_bound, 0);
            out_str(out, wakers[i].slept_in.size_bytes ? " in " : "");
            out_bytes(out, wakers[i].slept_in.data, wakers[i].slept_in.size_bytes);
            out_str(out, " for ");
        }
        write_waker(out, &wakers[i]);
    }
}

struct time_part {
    const char *name;
    uint64_t ns, throttled_ns;
};

static int longest_first(const void *left, const void *right)
{
    return compare_u64(((const struct time_part *)right)->ns, ((const struct time_part *)left)->ns);
}

static void write_times(struct out *out, const struct explanation *explanation,
                        uint64_t duration_ns)
{
    const struct wait_sums *times = &explanation->times;
    struct time_part parts[] = {{"cpu ", explanation_cpu_ns(explanation, duration_ns), 0},
                                {"run queue ", times->runqueue_ns, times->throttled_ns},
                                {"disk ", times->disk_ns, 0},
                                {"asleep ", times->asleep_ns, 0}};

    qsort(parts, ARRAY_LEN(parts), sizeof(*parts), longest_first);
    for (size_t i = 0; i < ARRAY_LEN(parts) && (!i || parts[i].ns); i++) {
        out_str(out, i ? ", " : INDENT);
        out_str(out, parts[i].name);
        write_duration_column(out, parts[i].ns, 0);
        if (parts[i].throttled_ns) {
            out_str(out, " (cgroup throttled ");
            write_duration_column(out, parts[i].throttled_ns, 0);
            out_char(out, ')');
        }
    }
    out_char(out, '\n');
}

void write_whole_explanation_text(struct out *out, const struct explanation *explanation,
                                  uint64_t duration_ns)
{
    if (explanation->has_times)
        write_times(out, explanation, duration_ns);
    write_stack_text(out, &explanation->stack);
    write_wakers_text(out, explanation->wakers, explanation->waker_count);
}

/* All but the stack is of the whole call, and so belongs to its exit. */
void write_explanation_text(struct out *out, const struct event *event)
{
    if (event->type == EVENT_EXIT)
        write_whole_explanation_text(out, event->call->explanation, event->duration_ns);
    else
        write_stack_text(out, &event->call->explanation->stack);
}

void write_stack_json(struct json *json, const struct out *stack)
{
    if (!stack->size_bytes)
        return;
    json_open_array(json, "stack");
    write_words(json->out, stack->data, stack->size_bytes, ",", escape_json);
    json_close_array(json);
}

void write_wakers_json(struct json *json, const struct waker *wakers, size_t count)
{
    for (const struct waker *waker = wakers; waker < wakers + count; waker++) {
        json_open(json, "woken_by");
        json_string(json, "kind", waker_kind_names[waker->kind]);
        json_u64(json, "after_ns", waker->slept_ns);
        if (waker->is_lower_bound)
            json_bool(json, "lower_bound", true);
        if (waker->slept_in.size_bytes)
            json_text(json, "in", waker->slept_in.data, waker->slept_in.size_bytes);
        if (waker->kind == WAKER_THREAD) {
            json_u64(json, "pid", waker->pid);
            json_u64(json, "tid", waker->tid);
        }
        if (waker->kind == WAKER_THREAD || waker->name[0])
            json_string(json, waker->kind == WAKER_THREAD ? "comm" : "device", waker->name);
        write_stack_json(json, &waker->stack);
    }
    while (count--)
        json_close(json);
}

void write_whole_explanation_json(struct json *json, const struct explanation *explanation,
                                  uint64_t duration_ns)
{
    write_stack_json(json, &explanation->stack);
    if (explanation->has_times) {
        json_open(json, "why");
        json_u64(json, "cpu_ns", explanation_cpu_ns(explanation, duration_ns));
        json_u64(json, "runqueue_ns", explanation->times.runqueue_ns);
        json_u64(json, "disk_ns", explanation->times.disk_ns);
        json_u64(json, "asleep_ns", explanation->times.asleep_ns);
        json_close(json);
        if (explanation->times.throttled_ns)
            json_u64(json, "throttled_ns", explanation->times.throttled_ns);
    }
    write_wakers_json(json, explanation->wakers, explanation->waker_count);
}

void write_explanation_json(struct json *json, const struct event *event)
{
    if (event->type == EVENT_EXIT)
        write_whole_explanation_json(json, event->call->explanation, event->duration_ns);
    else
        write_stack_json(json, &event->call->explanation->stack);
}

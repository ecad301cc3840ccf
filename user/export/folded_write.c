#include "export/folded.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/intern.h"

/* Frames that differ only in their object are spelled alike, so lines are compared by label. */
struct labels {
    const struct stacks *stacks;
    struct intern *texts;
    uint32_t *of_frame;
    size_t capacity;
    struct out scratch;
};

static void put_field(struct out *out, const char *name, size_t size_bytes)
{
    for (const char *stop; (stop = memchr(name, ';', size_bytes)); name = stop + 1) {
        escape_text(out, name, (size_t)(stop - name));
        out_char(out, ':');
        size_bytes -= (size_t)(stop - name) + 1;
    }
    escape_text(out, name, size_bytes);
}

void folded_put_name(struct out *out, const char *name, const char *suffix)
{
    const char *number = strchr(name, '\0');

    while (number > name && (isdigit((unsigned char)number[-1]) || number[-1] == '.'))
        number--;

    /* flamegraph.pl would take "worker 2" for the first count of a differential line. */
    if (number > name && number[-1] == ' ' && !*suffix) {
        put_field(out, name, (size_t)(number - name) - 1);
        out_char(out, '_');
        out_str(out, number);
    } else if (*name) {
        put_field(out, name, strlen(name));
    } else {
        out_str(out, "[unknown]");
    }
    out_str(out, suffix);
}

void folded_put_thread(struct out *out, const char *name, bool is_last)
{
    if (is_last || !*name)
        folded_put_name(out, name, "");
    else
        put_field(out, name, strlen(name));
}

static int label_frames(struct labels *labels, uint32_t stack)
{
    size_t depth;
    const uint32_t *frames = stacks_stack(labels->stacks, stack, &depth);

    for (size_t i = 0; i < depth; i++) {
        if (ARRAY_RESERVE(labels->of_frame, labels->capacity, (size_t)frames[i] + 1))
            return -ENOMEM;
        if (labels->of_frame[frames[i]])
            continue;

        const struct frame *frame = stacks_frame(labels->stacks, frames[i]);
        labels->scratch.size_bytes = 0;
        folded_put_name(&labels->scratch, stacks_name(labels->stacks, frame->name),
                        frame_suffix(frame->kind));
        labels->of_frame[frames[i]] = intern_string(labels->texts, out_string(&labels->scratch));
        if (labels->scratch.error || !labels->of_frame[frames[i]])
            return -ENOMEM;
    }
    return 0;
}

static const char *label_of(const struct labels *labels, uint32_t frame)
{
    return intern_get(labels->texts, labels->of_frame[frame], NULL);
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct labels *labels = context;
    const struct profile_entry *a = left, *b = right;
    size_t a_depth, b_depth;
    const uint32_t *a_frames = stacks_stack(labels->stacks, a->stack, &a_depth);
    const uint32_t *b_frames = stacks_stack(labels->stacks, b->stack, &b_depth);

    if (a->thread_name != b->thread_name)
        return strcmp(stacks_name(labels->stacks, a->thread_name),
                      stacks_name(labels->stacks, b->thread_name));
    for (size_t i = 0; i < a_depth && i < b_depth; i++)
        if (labels->of_frame[a_frames[i]] != labels->of_frame[b_frames[i]])
            return strcmp(label_of(labels, a_frames[i]), label_of(labels, b_frames[i]));
    return compare_u64(a_depth, b_depth);
}

static void write_line(struct out *out, struct labels *labels, const struct profile_entry *entry,
                       double count)
{
    const char *thread_name = stacks_name(labels->stacks, entry->thread_name);
    size_t depth;
    const uint32_t *frames = stacks_stack(labels->stacks, entry->stack, &depth);

    if (entry->thread_name || !depth)
        folded_put_thread(out, thread_name, !depth);
    for (size_t i = 0; i < depth; i++) {
        if (i || entry->thread_name)
            out_char(out, ';');
        out_str(out, label_of(labels, frames[i]));
    }
    out_printf(out, " %.0f\n", count);
}

static void write_lines(struct out *out, struct labels *labels, struct profile_entry *entries,
                        size_t count)
{
    /* What rounding takes from one line goes to the next, so that the total stays true. */
    double owed = 0;

    qsort_r(entries, count, sizeof(*entries), compare_lines, labels);
    for (size_t i = 0; i < count && !out->error; i++) {
        owed += entries[i].value;
        if (i + 1 < count && !compare_lines(&entries[i], &entries[i + 1], labels))
            continue;

        double whole = floor(owed + 0.5);
        if (whole > 0)
            write_line(out, labels, &entries[i], whole);
        owed -= whole;
    }
}

int folded_write(struct out *out, const struct profile *profile)
{
    struct labels labels = {profile->stacks, intern_new(), .scratch = OUT_MEMORY};
    struct profile_entry *entries = calloc(profile->count + 1, sizeof(*entries));
    int error = entries && labels.texts ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < profile->count; i++) {
        entries[i] = profile->entries[i];
        error = label_frames(&labels, entries[i].stack);
    }
    if (!error)
        write_lines(out, &labels, entries, profile->count);
    free(entries);
    free(labels.of_frame);
    intern_free(labels.texts);
    out_free(&labels.scratch);
    return error;
}

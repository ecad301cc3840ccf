#include "stacksample/viewer/json.h"

#include <math.h>

#include "core/escape.h"

#define MOST_WARNINGS 200

int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static void json_text(struct out *out, const char *text)
{
    escape_json_in_html(out, text ? text : "", text ? strlen(text) : 0);
}

static void json_time(struct out *out, const char *before, int64_t unix_ns)
{
    out_str(out, before);
    out_i64(out, floor_divide(unix_ns, NS_PER_MS));
}

void json_separate(struct out *out, size_t index)
{
    if (index)
        out_char(out, ',');
}

void json_amount(struct out *out, double value)
{
    if (!(value < 1e15)) {
        out_printf(out, "%.0f", value);
        return;
    }

    uint64_t thousandths = (uint64_t)llround(value * 1000);
    out_u64(out, thousandths / 1000);
    if (thousandths % 1000) {
        out_char(out, '.');
        out_u64_padded(out, thousandths % 1000, 3, '0');
    }
}

void json_process(struct out *out, const struct recording_process *process)
{
    out_printf(out, "{\"pid\":%u,\"comm\":", process->pid);
    json_text(out, process->comm);
    out_str(out, ",\"cmdline\":");
    json_text(out, process->cmdline);
    out_str(out, ",\"cgroup\":");
    json_text(out, process->cgroup);
    out_str(out, ",\"weight\":");
    out_u64(out, process->weight_ns / NS_PER_US);
    out_char(out, '}');
}

void json_tree(struct out *out, const struct calltree *tree)
{
    out_str(out, "{\"names\":[");
    for (size_t i = 0; i < tree->label_count; i++) {
        json_separate(out, i);
        json_text(out, tree->labels[i].text);
    }
    out_str(out, "],\"kinds\":[");
    for (size_t i = 0; i < tree->label_count; i++) {
        json_separate(out, i);
        out_u64(out, tree->labels[i].kind);
    }
    out_str(out, "],\"modules\":[");
    for (size_t i = 0; i < tree->label_count; i++) {
        json_separate(out, i);
        json_text(out, stacks_frame_text(tree->stacks, tree->labels[i].frame).module);
    }
    out_str(out, "],\"frame\":[");
    for (size_t i = 0; i < tree->node_count; i++) {
        json_separate(out, i);
        out_u64(out, tree->nodes[i].label);
    }
    out_str(out, "],\"depth\":[");
    for (size_t i = 0; i < tree->node_count; i++) {
        json_separate(out, i);
        out_u64(out, tree->nodes[i].depth);
    }
    out_str(out, "]}");
}

void json_unit(struct out *out, const struct profile *profile)
{
    out_str(out, "\"unitNs\":");
    out_u64(out, profile->unit_ns);
    out_printf(out, ",\"isSamples\":%s", profile->unit == PROFILE_SAMPLES ? "true" : "false");
}

static void json_span(struct out *out, const struct recording_span *span,
                      const struct recording_query *query)
{
    json_time(out, "{\"from\":", span->from_ns > query->from_ns ? span->from_ns : query->from_ns);
    /* Rounded up, so that no sample is left outside. */
    json_time(out, ",\"to\":",
              (span->to_ns < query->to_ns ? span->to_ns : query->to_ns) + (int64_t)NS_PER_MS - 1);
    out_str(out, ",\"modes\":[");
    for (unsigned mode = 0, count = 0; mode < MODE_COUNT; mode++) {
        if (span->modes & 1U << mode) {
            json_separate(out, count++);
            json_text(out, sample_mode_names[mode]);
        }
    }
    out_printf(out, "],\"hertz\":%u,\"only\":\"%s\",\"host\":", span->hertz,
               span->user_only     ? "user"
               : span->kernel_only ? "kernel"
                                   : "");
    json_text(out, span->host);
    out_char(out, '}');
}

void json_info(struct out *out, const struct recording_info *info,
               const struct recording_query *query, const char *title, int64_t step_ms)
{
    size_t count = 0;

    out_str(out, "{\"title\":");
    json_text(out, title);
    out_printf(out, ",\"mode\":\"%s\",\"step\":%lld", sample_mode_names[query->mode],
               (long long)step_ms);
    json_time(out,
              ",\"detailFrom\":", info->detail_from_ns > info->from_ns ? info->detail_from_ns : 0);
    out_str(out, ",\"spans\":[");
    for (size_t i = 0; i < info->span_count; i++) {
        if (info->spans[i].to_ns > query->from_ns && info->spans[i].from_ns < query->to_ns) {
            json_separate(out, count++);
            json_span(out, &info->spans[i], query);
        }
    }

    size_t skipped = info->warning_count - min_u64(info->warning_count, MOST_WARNINGS);
    out_printf(out, "],\"olderWarnings\":%zu,\"warnings\":[", skipped);
    for (size_t i = skipped; i < info->warning_count; i++) {
        json_separate(out, i - skipped);
        json_time(out, "{\"time\":", info->warnings[i].unix_ns);
        out_str(out, ",\"text\":");
        json_text(out, info->warnings[i].text);
        out_char(out, '}');
    }
    out_str(out, "]}");
}

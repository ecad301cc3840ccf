#include "stacksample/viewer/page_data.h"

#include "core/cgroup.h"
#include "core/log.h"

#define MOST_WARNINGS 200
#define MOST_KILLS 1000

int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static void write_text(struct json *json, const char *key, const char *text)
{
    json_string(json, key, text ? text : "");
}

void page_write_time(struct json *json, const char *key, int64_t unix_ns)
{
    json_i64(json, key, floor_divide(unix_ns, NS_PER_MS));
}

void page_write_amount(struct json *json, const char *key, double value)
{
    json_double(json, key, value, 3);
}

void page_write_weight(struct json *json, const char *key, const struct profile *model,
                       uint64_t weight)
{
    if (profile_is_time(model))
        json_u64(json, key, (weight + NS_PER_US - 1) / NS_PER_US);
    else
        page_write_amount(json, key, (double)weight / (double)model->unit_weight);
}

void page_write_unit(struct json *json, const struct profile *model)
{
    json_u64(json, "unitNs", profile_is_time(model) ? model->unit_ns : 0);
    json_bool(json, "isSamples", model->unit == PROFILE_SAMPLES);
    json_string(json, "unit",
                profile_is_time(model)         ? "time"
                : model->unit == PROFILE_BYTES ? "bytes"
                                               : "count");
    write_text(json, "measure", model->measure);
}

void page_write_tree(struct json *json, const char *key, const struct calltree *tree)
{
    json_open(json, key);
    json_open_array(json, "names");
    for (size_t i = 0; i < tree->label_count; i++)
        json_string(json, NULL, tree->labels[i].text);
    json_close_array(json);
    json_open_array(json, "kinds");
    for (size_t i = 0; i < tree->label_count; i++)
        json_u64(json, NULL, tree->labels[i].kind);
    json_close_array(json);
    json_open_array(json, "modules");
    for (size_t i = 0; i < tree->label_count; i++) {
        struct frame_text frame = stacks_frame_text(tree->stacks, tree->labels[i].frame);

        json_string(json, NULL, *frame.file && *frame.runtime ? frame.file : frame.module);
    }
    json_close_array(json);
    json_open_array(json, "runtimes");
    for (size_t i = 0; i < tree->label_count; i++)
        json_string(json, NULL, stacks_frame_text(tree->stacks, tree->labels[i].frame).runtime);
    json_close_array(json);
    json_open_array(json, "frame");
    for (size_t i = 0; i < tree->node_count; i++)
        json_u64(json, NULL, tree->nodes[i].label);
    json_close_array(json);
    json_open_array(json, "depth");
    for (size_t i = 0; i < tree->node_count; i++)
        json_u64(json, NULL, tree->nodes[i].depth);
    json_close_array(json);
    json_close(json);
}

void page_write_values(struct json *json, const char *key, const struct profile *profile,
                       const uint32_t *nodes)
{
    json_open(json, key);
    page_write_unit(json, profile);
    json_open_array(json, "entries");
    for (size_t i = 0; i < profile->count; i++) {
        json_u64(json, NULL, nodes[i]);
        page_write_amount(json, NULL, profile->entries[i].value);
    }
    json_close_array(json);
    json_close(json);
}

void page_write_process(struct json *json, const struct recording_process *process)
{
    char label[CGROUP_LABEL_BYTES];

    json_u64(json, "id", process->id);
    json_u64(json, "pid", process->pid);
    write_text(json, "comm", process->comm);
    write_text(json, "cmdline", process->cmdline);
    write_text(json, "cgroup", process->cgroup);
    write_text(json, "cgroupLabel", cgroup_label(process->cgroup ? process->cgroup : "", label));
}

static void write_span(struct json *json, const struct recording_span *span,
                       const struct recording_query *query)
{
    json_open(json, NULL);
    page_write_time(json, "from", span->from_ns > query->from_ns ? span->from_ns : query->from_ns);
    /* Rounded up, so that no sample is left outside. */
    page_write_time(json, "to",
                    (span->to_ns < query->to_ns ? span->to_ns : query->to_ns) + (int64_t)NS_PER_MS -
                        1);
    json_open_array(json, "modes");
    for (unsigned mode = 0; mode < MODE_COUNT; mode++)
        if (span->modes & 1U << mode)
            json_string(json, NULL, sample_mode_names[mode]);
    json_close_array(json);
    json_u64(json, "hertz", span->hertz);
    json_string(json, "only", span->user_only ? "user" : span->kernel_only ? "kernel" : "");
    write_text(json, "host", span->host);
    json_bool(json, "hasUsage", span->has_usage);
    json_bool(json, "hasRequests", span->has_requests);
    json_close(json);
}

static void write_warnings(struct json *json, const struct recording_info *info)
{
    size_t skipped = info->warning_count - min_u64(info->warning_count, MOST_WARNINGS);

    json_u64(json, "olderWarnings", skipped);
    json_open_array(json, "warnings");
    for (size_t i = skipped; i < info->warning_count; i++) {
        json_open(json, NULL);
        page_write_time(json, "time", info->warnings[i].unix_ns);
        write_text(json, "text", info->warnings[i].text);
        json_close(json);
    }
    json_close_array(json);
}

/* Newest first. A victim's command line is left out, since the filters may not have chosen it. */
static void write_kills(struct json *json, const struct recording_info *info,
                        const struct recording_query *query)
{
    size_t count = 0;

    json_open_array(json, "kills");
    for (size_t i = info->kill_count; i--;) {
        const struct recording_kill *kill = &info->kills[i];

        if (kill->unix_ns < query->from_ns || kill->unix_ns >= query->to_ns || ++count > MOST_KILLS)
            continue;
        json_open(json, NULL);
        page_write_time(json, "time", kill->unix_ns);
        json_u64(json, "pid", kill->process->pid);
        write_text(json, "comm", kill->process->comm);
        json_u64(json, "resident", kill->resident_bytes);
        json_close(json);
    }
    json_close_array(json);
    json_u64(json, "olderKills", count - min_u64(count, MOST_KILLS));
}

static int write_units(struct json *json, const struct profile_source *source)
{
    struct recording_query query = RECORDING_EVERYTHING;

    json_open(json, "units");
    for (query.mode = 0; query.mode < MODE_COUNT; query.mode++) {
        if (!(source_info(source)->modes & 1U << query.mode))
            continue;

        struct profile *model = source_model(source, &query);
        if (!model)
            return log_no_memory();
        json_open(json, sample_mode_names[query.mode]);
        page_write_unit(json, model);
        json_close(json);
        profile_free(model);
    }
    json_close(json);
    return 0;
}

int page_write_info(struct json *json, const char *key, const struct profile_source *source,
                    const struct recording_query *query, const char *title, int64_t step_ms)
{
    const struct recording_info *info = source_info(source);

    json_open(json, key);
    write_text(json, "title", title);
    json_string(json, "mode", sample_mode_names[query->mode]);
    json_i64(json, "step", step_ms);
    page_write_time(json, "detailFrom",
                    info->detail_from_ns > info->from_ns ? info->detail_from_ns : 0);
    json_bool(json, "isRecording", source->recording != NULL);
    json_bool(json, "hasTimes", source->has_times);
    json_bool(json, "hasDates", source->has_dates);
    json_bool(json, "hasProcesses", source->has_threads || source->has_pids);
    json_open_array(json, "spans");
    for (size_t i = 0; i < info->span_count; i++)
        if (info->spans[i].to_ns > query->from_ns && info->spans[i].from_ns < query->to_ns)
            write_span(json, &info->spans[i], query);
    json_close_array(json);
    write_warnings(json, info);
    write_kills(json, info, query);

    int error = write_units(json, source);
    json_close(json);
    return error;
}

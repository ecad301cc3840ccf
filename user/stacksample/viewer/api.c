#include "stacksample/viewer/api.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "stacksample/viewer/page_requests.h"
#include "stacksample/viewer/page_usage.h"

static int answer_info(const struct api *api, const struct question *question, struct json *json)
{
    struct recording_query query = question->query;

    query.mode = api->source->options.mode;
    return page_write_info(json, NULL, api->source, &query, api->title, STEP_MS_FINEST);
}

static int answer_heat(const struct api *api, const struct question *question, struct json *json)
{
    struct recording_bucket *buckets = calloc(question->square_count, sizeof(*buckets));
    struct profile *model = source_model(api->source, &question->query);
    int error = -ENOMEM;

    if (buckets && model)
        error = source_heat(api->source, &question->query, question->step_ns, buckets,
                            question->square_count);
    else
        log_no_memory();
    json_open_array(json, NULL);
    for (size_t i = 0; !error && i < question->square_count; i++)
        page_write_weight(json, NULL, model, buckets[i].weight_ns);
    json_close_array(json);
    profile_free(model);
    free(buckets);
    return error;
}

static int write_profiles(struct json *json, const struct profile *after,
                          const struct profile *before, uint64_t lost)
{
    struct calltree *tree = calltree_of_profiles(after, before);

    if (!tree)
        return log_no_memory();
    json_open(json, NULL);
    json_u64(json, "lost", lost);
    page_write_tree(json, "tree", tree);
    page_write_values(json, "after", after, tree->node_of_path);
    if (before)
        page_write_values(json, "before", before, tree->node_of_path + after->count);
    json_close(json);
    calltree_free(tree);
    return 0;
}

static int answer_profile(const struct api *api, const struct question *question, struct json *json)
{
    struct recording_query query = question->query;
    struct profile *after = NULL, *before = NULL;
    uint64_t lost = 0, lost_before = 0;
    int error = source_lost(api->source, &query, &lost);

    if (!error)
        error = source_profile(api->source, &query, &after);
    query.from_ns = question->before_from_ns;
    query.to_ns = question->before_to_ns;
    /* Another tool's losses have no times, and have been counted. */
    if (!error && question->has_before && api->source->recording)
        error = source_lost(api->source, &query, &lost_before);
    if (!error && question->has_before)
        error = source_profile(api->source, &query, &before);
    if (!error)
        error = write_profiles(json, after, before, lost + lost_before);
    profile_free(after);
    profile_free(before);
    return error;
}

static int answer_processes(const struct api *api, const struct question *question,
                            struct json *json)
{
    return page_write_processes(json, api->source, &question->query);
}

static int answer_usage(const struct api *api, const struct question *question, struct json *json)
{
    return page_write_usage_series(json, api->source, &question->query, question->step_ns,
                                   question->square_count);
}

static int answer_dots(const struct api *api, const struct question *question, struct json *json)
{
    return page_write_dots(json, NULL, api->source, &question->query, false);
}

static int answer_slowest(const struct api *api, const struct question *question, struct json *json)
{
    return page_write_slowest(json, api->source, &question->query, question->least_ns,
                              question->most_ns);
}

static int answer_explanation(const struct api *api, const struct question *question,
                              struct json *json)
{
    return page_write_explanation(json, NULL, api->source, question->id);
}

static int answer_labels(const struct api *api, const struct question *question, struct json *json)
{
    return page_write_labels(json, NULL, api->source, &question->query);
}

static unsigned refuse(struct out *out, unsigned status, const char *why)
{
    out->size_bytes = 0;
    out_printf(out, "%s\n", why);
    return status;
}

unsigned api_answer(const struct api *api, const char *name, question_getter *get, void *context,
                    struct out *out)
{
    static const struct {
        const char *name;
        int (*answer)(const struct api *api, const struct question *question, struct json *json);
        bool needs_step;
    } answers[] = {
        {"info", answer_info, false},       {"heat", answer_heat, true},
        {"profile", answer_profile, false}, {"processes", answer_processes, false},
        {"usage", answer_usage, true},      {"dots", answer_dots, false},
        {"slowest", answer_slowest, false}, {"explanation", answer_explanation, false},
        {"labels", answer_labels, false},
    };
    struct question question = {.query = RECORDING_EVERYTHING};
    size_t i = 0;

    while (i < ARRAY_LEN(answers) && strcmp(name, answers[i].name) != 0)
        i++;
    if (i == ARRAY_LEN(answers))
        return refuse(out, 404, "no such page");

    const char *fault =
        answers[i].answer == answer_info ? NULL : question_parse(&question, get, context);
    if (!fault && answers[i].needs_step && !question.square_count)
        fault = "a heat map or a strip needs a step";
    if (fault)
        return refuse(out, 400, fault);

    int error = source_refresh(api->source);
    if (!error)
        error = answers[i].answer(api, &question, &(struct json){.out = out, .is_in_html = true});
    source_release(api->source);
    if (error)
        return refuse(out, 500, "the recording could not be read; `stacksample serve` says why");
    return 200;
}

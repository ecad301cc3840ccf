#include "stacksample/viewer/api.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "stacksample/viewer/json.h"

#define MOST_PROCESSES 200

static int answer_info(const struct api *api, const struct request *request, struct out *out)
{
    json_info(out, recording_info(api->recording), &request->query, api->title, STEP_MS_FINEST);
    return 0;
}

static int answer_heat(const struct api *api, const struct request *request, struct out *out)
{
    struct recording_bucket *buckets = calloc(request->square_count, sizeof(*buckets));

    if (!buckets)
        return log_no_memory();

    int error = recording_heat(api->recording, &request->query, request->step_ns, buckets,
                               request->square_count);
    out_char(out, '[');
    for (size_t i = 0; !error && i < request->square_count; i++) {
        json_separate(out, i);
        out_u64(out, (buckets[i].weight_ns + NS_PER_US - 1) / NS_PER_US);
    }
    out_char(out, ']');
    free(buckets);
    return error;
}

static void write_weights(struct out *out, const struct profile *profile, const uint32_t *nodes)
{
    out_char(out, '{');
    json_unit(out, profile);
    out_str(out, ",\"entries\":[");
    for (size_t i = 0; i < profile->count; i++) {
        json_separate(out, i);
        out_u64(out, nodes[i]);
        out_char(out, ',');
        json_amount(out, profile->entries[i].value);
    }
    out_str(out, "]}");
}

static int write_profiles(struct out *out, const struct profile *after,
                          const struct profile *before, uint64_t lost)
{
    struct calltree *tree = calltree_of_profiles(after, before);

    if (!tree)
        return log_no_memory();
    out_printf(out, "{\"lost\":%llu,\"tree\":", (unsigned long long)lost);
    json_tree(out, tree);
    out_str(out, ",\"after\":");
    write_weights(out, after, tree->node_of_path);
    if (before) {
        out_str(out, ",\"before\":");
        write_weights(out, before, tree->node_of_path + after->count);
    }
    out_char(out, '}');
    calltree_free(tree);
    return 0;
}

static int answer_profile(const struct api *api, const struct request *request, struct out *out)
{
    struct recording_query query = request->query;
    struct profile *after = NULL, *before = NULL;
    uint64_t lost = 0, lost_before = 0;
    int error = recording_lost(api->recording, &query, &lost);

    if (!error)
        error = recording_profile(api->recording, &query, &after);
    query.from_ns = request->before_from_ns;
    query.to_ns = request->before_to_ns;
    if (!error && request->has_before)
        error = recording_lost(api->recording, &query, &lost_before);
    if (!error && request->has_before)
        error = recording_profile(api->recording, &query, &before);
    if (!error)
        error = write_profiles(out, after, before, lost + lost_before);
    profile_free(after);
    profile_free(before);
    return error;
}

static int answer_processes(const struct api *api, const struct request *request, struct out *out)
{
    struct recording_process *processes;
    size_t count;
    uint64_t total_ns = 0;
    int error = recording_processes(api->recording, &request->query, &processes, &count);

    if (error)
        return error;
    for (size_t i = 0; i < count; i++)
        total_ns += processes[i].weight_ns;
    out_printf(out, "{\"count\":%zu,\"total\":%llu,\"top\":[", count,
               (unsigned long long)(total_ns / NS_PER_US));
    for (size_t i = 0; i < count && i < MOST_PROCESSES; i++) {
        json_separate(out, i);
        json_process(out, &processes[i]);
    }
    out_str(out, "]}");
    free(processes);
    return 0;
}

static unsigned refuse(struct out *out, unsigned status, const char *why)
{
    out->size_bytes = 0;
    out_printf(out, "%s\n", why);
    return status;
}

unsigned api_answer(const struct api *api, const char *question, request_getter *get, void *context,
                    struct out *out)
{
    static const struct {
        const char *name;
        int (*answer)(const struct api *api, const struct request *request, struct out *out);
    } questions[] = {
        {"info", answer_info},
        {"heat", answer_heat},
        {"profile", answer_profile},
        {"processes", answer_processes},
    };
    struct request request = {.query = RECORDING_EVERYTHING};
    size_t i = 0;

    while (i < ARRAY_LEN(questions) && strcmp(question, questions[i].name) != 0)
        i++;
    if (i == ARRAY_LEN(questions))
        return refuse(out, 404, "no such page");

    const char *fault =
        questions[i].answer == answer_info ? NULL : request_parse(&request, get, context);
    if (!fault && questions[i].answer == answer_heat && !request.square_count)
        fault = "a heat map needs a step";
    if (fault)
        return refuse(out, 400, fault);

    int error = recording_refresh(api->recording);
    if (!error)
        error = questions[i].answer(api, &request, out);
    recording_release(api->recording);
    if (error)
        return refuse(out, 500, "the recording could not be read; `stacksample serve` says why");
    return 200;
}

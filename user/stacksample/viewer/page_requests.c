#include "stacksample/viewer/page_requests.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "recording/requests.h"
#include "stacksample/viewer/dots.h"

#define MOST_DOTS 3000
#define MOST_SAVED_DOTS 1000
#define MOST_LISTED 200
#define MOST_STACKS_OF_KIND 3
#define MOST_NAMES_OF_PLACE 3

struct dot_search {
    struct dots dots;
    struct stacks *stacks;
    uint64_t least_ns, most_ns;
};

struct explaining {
    struct json *json;
    const char *key;
    struct profile_source *source;
};

static void write_ms(struct json *json, const char *key, uint64_t duration_ns)
{
    json_double(json, key, (double)duration_ns / NS_PER_MS, 3);
}

static int add_dot(void *context, const struct recording_request *stored)
{
    struct dot_search *search = context;
    const struct request *request = &stored->request;

    if (request->duration_ns < search->least_ns || request->duration_ns > search->most_ns)
        return 0;

    struct dot dot = {
        .id = stored->id,
        .duration_ns = request->duration_ns,
        .unix_ns = request->unix_ns,
        .process = stored->process,
        .label = stacks_add_name(search->stacks, request->label),
        .status = stacks_add_name(search->stacks, request->status),
        .is_error = request->is_error || request->is_unanswered,
        .is_client = request->role == REQUEST_CLIENT,
    };
    return !dot.label || !dot.status || dots_add(&search->dots, &dot) ? log_no_memory() : 0;
}

static int write_dot(struct json *json, struct profile_source *source, const struct dot *dot,
                     bool is_saved)
{
    json_open(json, NULL);
    json_u64(json, "id", dot->id);
    page_write_time(json, "time", dot->unix_ns);
    write_ms(json, "duration", dot->duration_ns);
    json_string(json, "label", stacks_name(source_stacks(source), dot->label));
    json_string(json, "status", stacks_name(source_stacks(source), dot->status));
    json_bool(json, "isError", dot->is_error);
    json_bool(json, "isClient", dot->is_client);
    json_u64(json, "pid", dot->process->pid);
    json_string(json, "comm", dot->process->comm);
    if (is_saved)
        json_string(json, "cgroup", dot->process->cgroup);

    int error = is_saved ? page_write_explanation(json, "explanation", source, dot->id) : 0;
    json_close(json);
    return error;
}

static int write_found(struct json *json, const char *key, struct profile_source *source,
                       const struct recording_query *query, struct dot_search *search,
                       bool is_saved)
{
    int error = source_info(source)->has_requests
                    ? recording_requests(source->recording, query, add_dot, search)
                    : 0;

    dots_finish(&search->dots);
    json_open(json, key);
    json_u64(json, "count", search->dots.seen);
    json_open_array(json, "dots");
    for (size_t i = 0; !error && i < search->dots.count; i++)
        error = write_dot(json, source, &search->dots.list[i], is_saved);
    json_close_array(json);
    json_close(json);
    free(search->dots.list);
    return error;
}

int page_write_dots(struct json *json, const char *key, struct profile_source *source,
                    const struct recording_query *query, bool is_saved)
{
    const struct recording_info *info = source_info(source);
    struct dot_search search = {
        .dots = {.most = is_saved ? MOST_SAVED_DOTS : MOST_DOTS,
                 query->from_ns > info->from_ns ? query->from_ns : info->from_ns,
                 query->to_ns < info->to_ns ? query->to_ns : info->to_ns},
        .stacks = source_stacks(source),
        .most_ns = UINT64_MAX,
    };

    return write_found(json, key, source, query, &search, is_saved);
}

int page_write_slowest(struct json *json, struct profile_source *source,
                       const struct recording_query *query, uint64_t least_ns, uint64_t most_ns)
{
    struct dot_search search = {{.most = MOST_LISTED}, source_stacks(source), least_ns, most_ns};

    return write_found(json, NULL, source, query, &search, false);
}

/* How well a frame tells where its thread was: a script's does best, and the kernel's worst. */
static int rank_of_frame(const struct frame *frame)
{
    return frame->runtime ? 2 : frame->kind != FRAME_KERNEL && frame->kind != FRAME_MARKER;
}

/* The innermost few names of the best rank, outermost first. */
static int write_place(struct json *json, struct profile_source *source, uint32_t stack)
{
    struct stacks *stacks = source_stacks(source);
    int error = rewriter_apply(source->rewriter, stacks, &stack), best = 0;
    size_t depth, first, count = 0;
    const uint32_t *frames = stacks_stack(stacks, stack, &depth);

    for (size_t i = 0; i < depth; i++)
        if (rank_of_frame(stacks_frame(stacks, frames[i])) > best)
            best = rank_of_frame(stacks_frame(stacks, frames[i]));
    for (first = depth; first && count < MOST_NAMES_OF_PLACE; first--)
        count += rank_of_frame(stacks_frame(stacks, frames[first - 1])) == best;
    json_open_array(json, "place");
    for (size_t i = first; i < depth; i++)
        if (rank_of_frame(stacks_frame(stacks, frames[i])) == best)
            json_string(json, NULL, stacks_name(stacks, stacks_frame(stacks, frames[i])->name));
    json_close_array(json);
    return error;
}

static int write_stack(struct json *json, struct profile_source *source,
                       const struct request_stack *stack)
{
    json_open(json, NULL);
    json_string(json, "kind", request_stack_kind_names[stack->kind]);
    write_ms(json, "duration", stack->ns);

    int error = write_place(json, source, stack->stack);
    json_open_array(json, "wakers");
    for (size_t i = 0; !error && i < stack->waker_count; i++) {
        const struct request_waker *waker = &stack->wakers[i];

        json_open(json, NULL);
        json_string(json, "kind", request_waker_kind_names[waker->kind]);
        json_u64(json, "pid", waker->pid);
        json_text(json, "comm", waker->comm, strnlen(waker->comm, sizeof(waker->comm)));
        error = write_place(json, source, waker->stack);
        json_close(json);
    }
    json_close_array(json);
    json_close(json);
    return error;
}

static void write_head(struct json *json, const struct request *request)
{
    json_string(json, "protocol", request_protocol_names[request->protocol]);
    json_string(json, "label", request->label);
    json_string(json, "status", request->status);
    json_string(json, "peer", request->peer);
    json_bool(json, "isError", request->is_error || request->is_unanswered);
    json_bool(json, "isClient", request->role == REQUEST_CLIENT);
    page_write_time(json, "time", request->unix_ns);
    write_ms(json, "duration", request->duration_ns);
}

/* Its flame graph, in microseconds, with a root for each kind of stack. */
static int write_flame(struct json *json, struct profile_source *source,
                       const struct request *request)
{
    static const char *const roots[] = {
        [REQUEST_STACK_CPU] = "on CPU", [REQUEST_STACK_WAIT] = "waiting"};
    struct stacks *stacks = source_stacks(source);
    struct profile *profile = profile_new(stacks, MODE_OFFCPU, 1);
    bool has_failed = !profile;

    for (size_t i = 0; !has_failed && i < request->stack_count; i++) {
        const struct request_stack *part = &request->stacks[i];
        uint32_t root = stacks_add_name(stacks, roots[part->kind]), stack = part->stack;

        has_failed = !root || rewriter_apply(source->rewriter, stacks, &stack) ||
                     profile_add(profile, root, stack, (double)part->ns / NS_PER_US);
    }

    struct calltree *tree = has_failed ? NULL : calltree_of_profiles(profile, NULL);
    int error = tree ? 0 : log_no_memory();
    if (tree) {
        page_write_tree(json, "tree", tree);
        page_write_values(json, "values", profile, tree->node_of_path);
    }
    calltree_free(tree);
    profile_free(profile);
    return error;
}

static int explain(void *context, const struct recording_request *stored)
{
    const struct explaining *explaining = context;
    const struct request *request = &stored->request;
    struct json *json = explaining->json;
    size_t shown[REQUEST_STACK_KIND_COUNT] = {0};
    int error = 0;

    json_open(json, explaining->key);
    write_head(json, request);
    json_u64(json, "pid", stored->process->pid);
    json_u64(json, "tid", request->tid);
    json_string(json, "comm", stored->process->comm);
    json_open_array(json, "parts");
    for (size_t i = 0; i < REQUEST_PART_COUNT; i++)
        write_ms(json, NULL, request->parts_ns[i]);
    json_close_array(json);
    json_u64(json, "callCount", request->all_calls);
    write_ms(json, "callTime", request->all_calls_ns);
    json_open_array(json, "calls");
    for (size_t i = 0; i < request->call_count; i++) {
        json_open(json, NULL);
        write_head(json, &request->calls[i]);
        json_close(json);
    }
    json_close_array(json);
    json_open_array(json, "stacks");
    for (size_t i = 0; !error && i < request->stack_count; i++)
        if (shown[request->stacks[i].kind]++ < MOST_STACKS_OF_KIND)
            error = write_stack(json, explaining->source, &request->stacks[i]);
    json_close_array(json);
    if (!error)
        error = write_flame(json, explaining->source, request);
    json_close(json);
    return error;
}

int page_write_explanation(struct json *json, const char *key, struct profile_source *source,
                           uint64_t id)
{
    struct explaining explaining = {json, key, source};
    int error = source_info(source)->has_requests
                    ? recording_request(source->recording, id, explain, &explaining)
                    : -ENOENT;

    if (error != -ENOENT)
        return error;
    json_null(json, key);
    return 0;
}

int page_write_labels(struct json *json, const char *key, struct profile_source *source,
                      const struct recording_query *query)
{
    struct request_sum *sums = NULL;
    size_t count = 0;
    int error = source_info(source)->has_requests
                    ? recording_request_sums(source->recording, query, &sums, &count)
                    : 0;

    if (error)
        return error;
    json_open(json, key);
    json_u64(json, "count", count);
    json_open_array(json, "top");
    for (size_t i = 0; i < count && i < MOST_LISTED; i++) {
        const struct histogram *durations = &sums[i].durations_ns;

        json_open(json, NULL);
        json_string(json, "label", sums[i].label);
        json_bool(json, "isClient", sums[i].role == REQUEST_CLIENT);
        json_u64(json, "count", durations->count);
        json_u64(json, "errors", sums[i].errors);
        write_ms(json, "p50", histogram_percentile(durations, 50));
        write_ms(json, "p99", histogram_percentile(durations, 99));
        write_ms(json, "most", durations->most);
        json_close(json);
    }
    json_close_array(json);
    json_close(json);
    recording_free_request_sums(sums, count);
    return 0;
}

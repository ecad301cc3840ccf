/* The page with its data inside. page/embedded.js answers from that what `serve` would. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "core/table.h"
#include "stacksample/viewer/assets.h"
#include "stacksample/viewer/page_requests.h"
#include "stacksample/viewer/page_usage.h"
#include "stacksample/viewer/slices.h"
#include "stacksample/viewer/viewer.h"

#define MOST_ENTRIES 1000000
/* A little over a week of minutes. */
#define MOST_SLICES 12000
#define MINUTE_MS INT64_C(60000)

/* Numbers the distinct keys from 0, in the order that they come. */
struct numbering {
    struct table *numbers;
    uint64_t *keys;
    size_t capacity;
};

struct page {
    struct profile_source *source;
    struct recording_query query;
    unsigned modes;
    int64_t step_ms, first_slice;
    uint32_t slice_count;
    struct slices layers[MODE_COUNT];

    struct table *process_index; /* from an id to its place in `processes`, counted from 1 */
    struct recording_process *processes;
    size_t process_count, process_capacity;
    struct numbering kept_processes, kept_paths;
};

static int64_t number_of(struct numbering *numbering, uint64_t key)
{
    uint32_t *number = table_insert(numbering->numbers, &key);
    size_t count = table_count(numbering->numbers);

    if (!number || ARRAY_RESERVE(numbering->keys, numbering->capacity, count))
        return -ENOMEM;
    if (!*number) {
        numbering->keys[count - 1] = key;
        *number = (uint32_t)count;
    }
    return *number - 1;
}

/* Finds what was recorded in the query's range, and cuts that in slices. */
static void plan(struct page *page)
{
    static const int64_t steps_ms[] = {
        STEP_MS_FINEST, 50, 100, 500, 1000, 5000, 10000, MINUTE_MS, 10 * MINUTE_MS, 60 * MINUTE_MS,
    };
    const struct recording_info *info = source_info(page->source);
    const struct recording_query *query = &page->query;

    page->step_ms = STEP_MS_FINEST;
    for (size_t i = 0; i < info->span_count; i++) {
        const struct recording_span *span = &info->spans[i];

        if (span->to_ns > query->from_ns && span->from_ns < query->to_ns)
            page->modes |= span->modes;
    }
    if (!page->modes)
        return;

    int64_t from_ns = info->from_ns > query->from_ns ? info->from_ns : query->from_ns;
    int64_t from_ms = floor_divide(from_ns, NS_PER_MS);
    int64_t to_ms =
        floor_divide(info->to_ns < query->to_ns ? info->to_ns : query->to_ns, NS_PER_MS);
    int64_t least_ms = from_ns < info->detail_from_ns ? MINUTE_MS : 0;

    for (size_t i = 1; page->step_ms < least_ms || (to_ms - from_ms) / page->step_ms > MOST_SLICES;
         i++)
        page->step_ms = i < ARRAY_LEN(steps_ms) ? steps_ms[i] : 2 * page->step_ms;
    page->first_slice = floor_divide(from_ms, page->step_ms);
    page->slice_count = page->source->has_times
                            ? (uint32_t)(floor_divide(to_ms, page->step_ms) - page->first_slice + 1)
                            : 1;
}

static int add_row(void *context, const struct recording_row *row)
{
    struct page *page = context;
    uint32_t *process = table_insert(page->process_index, &row->process->id);

    if (process && !*process &&
        !ARRAY_RESERVE(page->processes, page->process_capacity, page->process_count + 1)) {
        page->processes[page->process_count++] = *row->process;
        *process = (uint32_t)page->process_count;
    }
    if (!process || !*process)
        return log_no_memory();

    struct slices *slices = &page->layers[page->query.mode];
    int64_t slice =
        floor_divide(row->unix_ns, page->step_ms * (int64_t)NS_PER_MS) - page->first_slice;
    struct slice_entry entry = {
        .slice = (uint32_t)min_u64(slice < 0 ? 0 : (uint64_t)slice, page->slice_count - 1),
        .process = *process - 1,
        .thread_name = row->thread_name,
        .stack = row->stack,
        .weight_ns = row->weight_ns,
    };

    if (slices->most_per_slice && slices->entries[slices->count - 1].slice / 64 != entry.slice / 64)
        log_progress("reading %s: %u%%", sample_mode_names[page->query.mode],
                     100 * entry.slice / page->slice_count);
    return slices_add(slices, &entry) ? log_no_memory() : 0;
}

static int read_mode(struct page *page, enum sample_mode mode)
{
    struct slices *slices = &page->layers[mode];

    slices->most_entries = MOST_ENTRIES / (size_t)__builtin_popcount(page->modes);
    slices->slice_count = page->slice_count;
    page->query.mode = mode;

    int error =
        source_scan(page->source, &page->query, (uint64_t)page->step_ms * NS_PER_MS, add_row, page);
    log_progress_end();
    if (error)
        return error;
    slices_finish(slices);
    if (slices->most_per_slice)
        log_warning("the %s stacks were thinned to fit one page, so small shares are estimates; "
                    "for exact ones, narrow --from and --to, or use `stacksample serve`",
                    sample_mode_names[mode]);

    /* From here on an entry has its process's number in the page, and its path's in `stack`. */
    for (size_t i = 0; i < slices->count; i++) {
        struct slice_entry *entry = &slices->entries[i];
        int64_t process = number_of(&page->kept_processes, entry->process);
        int64_t path =
            number_of(&page->kept_paths, (uint64_t)entry->thread_name << 32 | entry->stack);

        if (process < 0 || path < 0)
            return log_no_memory();
        entry->process = (uint32_t)process;
        entry->stack = (uint32_t)path;
    }
    return 0;
}

static struct calltree *make_tree(const struct page *page)
{
    size_t count = table_count(page->kept_paths.numbers);
    struct calltree_path *paths = calloc(count + 1, sizeof(*paths));

    if (!paths)
        return NULL;
    for (size_t i = 0; i < count; i++)
        paths[i] = (struct calltree_path){(uint32_t)(page->kept_paths.keys[i] >> 32),
                                          (uint32_t)page->kept_paths.keys[i]};

    struct calltree *tree = calltree_new(source_stacks(page->source), paths, count);
    free(paths);
    return tree;
}

static double in_thousandths(uint64_t weight_ns, const struct profile *unit)
{
    return round(1000 * (double)weight_ns / (double)unit->unit_weight);
}

static void write_entries(struct json *json, const struct slices *slices,
                          const struct calltree *tree, const struct profile *model)
{
    uint64_t slice_ns = 0;

    json_open_array(json, "entries");
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice_entry *entry = &slices->entries[i];

        json_u64(json, NULL, entry->process);
        json_u64(json, NULL, tree->node_of_path[entry->stack]);
        /* Each takes up the rounding of those before it, so that a slice's total stays true. */
        if (i && entry->slice != entry[-1].slice)
            slice_ns = 0;

        double written = in_thousandths(slice_ns, model);
        slice_ns += entry->weight_ns;
        page_write_amount(json, NULL, (in_thousandths(slice_ns, model) - written) / 1000);
    }
    json_close_array(json);
}

static int write_layer(struct json *json, const struct page *page, const struct calltree *tree,
                       enum sample_mode mode)
{
    const struct slices *slices = &page->layers[mode];
    struct recording_query query = page->query;
    size_t at = 0;

    query.mode = mode;

    struct profile *model = source_model(page->source, &query);
    if (!model)
        return log_no_memory();
    json_open(json, sample_mode_names[mode]);
    page_write_unit(json, model);
    json_u64(json, "thinnedTo", slices->most_per_slice);
    json_open_array(json, "starts");
    for (uint32_t slice = 0; slice <= page->slice_count; slice++) {
        while (at < slices->count && slices->entries[at].slice < slice)
            at++;
        json_u64(json, NULL, at);
    }
    json_close_array(json);
    write_entries(json, slices, tree, model);
    json_close(json);
    profile_free(model);
    return 0;
}

/* Halves the slices from `first` to `end` until it has found those in which samples were lost. */
static int write_losses(struct json *json, const struct page *page, int64_t first, int64_t end)
{
    struct recording_query query = page->query;
    int64_t step_ns = page->step_ms * (int64_t)NS_PER_MS;
    uint64_t lost;

    query.from_ns = first * step_ns > query.from_ns ? first * step_ns : query.from_ns;
    query.to_ns = end * step_ns < query.to_ns ? end * step_ns : query.to_ns;

    int error = source_lost(page->source, &query, &lost);
    if (error || !lost)
        return error;
    if (end - first > 1 && page->source->recording) {
        int64_t middle = first + (end - first) / 2;

        error = write_losses(json, page, first, middle);
        return error ? error : write_losses(json, page, middle, end);
    }
    json_open_array(json, NULL);
    json_i64(json, NULL, first * page->step_ms);
    json_u64(json, NULL, lost);
    json_close_array(json);
    return 0;
}

static int write_samples(struct json *json, const struct page *page, const struct calltree *tree)
{
    json_i64(json, "from", page->first_slice * page->step_ms);
    json_open_array(json, "losses");

    int error = write_losses(json, page, page->first_slice, page->first_slice + page->slice_count);
    json_close_array(json);
    page_write_tree(json, "tree", tree);
    json_open_array(json, "processes");
    for (size_t i = 0; i < table_count(page->kept_processes.numbers); i++) {
        json_open(json, NULL);
        page_write_process(json, &page->processes[page->kept_processes.keys[i]]);
        json_close(json);
    }
    json_close_array(json);
    json_open(json, "layers");
    for (unsigned mode = 0; !error && mode < MODE_COUNT; mode++)
        if (page->modes & 1U << mode)
            error = write_layer(json, page, tree, mode);
    json_close(json);
    return error;
}

static int write_page(struct out *out, const struct page *page, const struct calltree *tree,
                      const char *title)
{
    const struct recording_query *query = &page->query;
    struct json json = {.out = out, .is_in_html = true};

    out_str(out, viewer_page);
    out_str(out, "<script type=\"application/json\" id=\"data\">");
    json_open(&json, NULL);

    int error = page_write_info(&json, "info", page->source, query, title, page->step_ms);
    if (!error)
        error = write_samples(&json, page, tree);
    if (!error)
        error = page_write_usage_slices(&json, "usage", page->source, query);
    if (!error)
        error = page_write_dots(&json, "requests", page->source, query, true);
    /* The sums are of all processes, and a page has only those that were asked for. */
    if (!error && !query->pid_count && !query->comm && !query->cgroup)
        error = page_write_labels(&json, "labels", page->source, query);
    json_close(&json);
    out_str(out, "</script>\n");
    return error;
}

static void page_free(struct page *page)
{
    for (size_t mode = 0; mode < MODE_COUNT; mode++)
        slices_free(&page->layers[mode]);
    table_free(page->process_index);
    free(page->processes);
    table_free(page->kept_processes.numbers);
    free(page->kept_processes.keys);
    table_free(page->kept_paths.numbers);
    free(page->kept_paths.keys);
}

int viewer_write_html(struct out *out, struct profile_source *source,
                      const struct recording_query *query, const char *title)
{
    struct page page = {
        .source = source,
        .query = *query,
        .process_index = table_new(sizeof(uint64_t), sizeof(uint32_t)),
        .kept_processes.numbers = table_new(sizeof(uint64_t), sizeof(uint32_t)),
        .kept_paths.numbers = table_new(sizeof(uint64_t), sizeof(uint32_t)),
    };
    struct calltree *tree = NULL;
    int error = 0;

    if (!page.process_index || !page.kept_processes.numbers || !page.kept_paths.numbers) {
        page_free(&page);
        return log_no_memory();
    }
    plan(&page);
    for (unsigned mode = 0; !error && mode < MODE_COUNT; mode++)
        if (page.modes & 1U << mode)
            error = read_mode(&page, mode);
    page.query.mode = query->mode;
    if (!error) {
        tree = make_tree(&page);
        error = tree ? write_page(out, &page, tree, title) : log_no_memory();
    }
    calltree_free(tree);
    page_free(&page);
    return error;
}

#include "iotop/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

const char *const view_names[VIEW_KIND_COUNT + 1] = {
    "process", "thread", "command", "user", "cgroup", "file", "device", NULL,
};

struct view *view_new(enum view_kind kind, const struct view_limits *limits, uint64_t tick)
{
    struct view *view = calloc(1, sizeof(*view));

    if (!view)
        return NULL;
    *view = (struct view){.kind = kind, .limits = *limits, .tick = tick, .other.is_other = true};
    view->rows = table_new(sizeof(union io_row_key), sizeof(struct io_row *));
    if (!view->rows) {
        free(view);
        return NULL;
    }
    return view;
}

static void free_tally(struct tally *tally)
{
    if (tally)
        tally_reset(tally);
    free(tally);
}

static void release_row(struct io_row *row)
{
    tally_reset(&row->total);
    free_tally(row->interval);
    free_tally(row->pending);
    free(row->before);
    free(row->name);
    process_release(row->process);
}

static void free_row(struct io_row *row)
{
    release_row(row);
    free(row);
}

void view_free(struct view *view)
{
    if (!view)
        return;
    for (struct table_cursor at = {0}; table_next(view->rows, &at);)
        free_row(*(struct io_row **)at.value);
    release_row(&view->other);
    table_free(view->rows);
    free(view);
}

struct io_row *view_row(struct view *view, const union io_row_key *key)
{
    struct io_row **slot = table_insert(view->rows, key);

    if (slot && !*slot) {
        *slot = calloc(1, sizeof(**slot));
        if (*slot) {
            (*slot)->key = *key;
        } else {
            table_remove(view->rows, key);
            slot = NULL;
        }
    }
    if (!slot) {
        view->error = -ENOMEM;
        return &view->other;
    }
    (*slot)->touched_tick = view->tick;
    return *slot;
}

struct tally *view_pending(struct view *view, struct io_row *row)
{
    if (!row->pending)
        row->pending = calloc(1, sizeof(*row->pending));
    if (row->pending)
        return row->pending;
    view->error = -ENOMEM;
    return &row->total;
}

static void add(struct view *view, struct tally *into, const struct tally *from)
{
    if (tally_add(into, from))
        view->error = -ENOMEM;
}

static void fold(struct view *view, struct io_row *row)
{
    add(view, &view->other.total, &row->total);
    if (row->pending)
        add(view, view_pending(view, &view->other), row->pending);
    if (row->before && !view->other.before) {
        view->other.before = row->before;
        row->before = NULL;
    }
    for (int i = 0; row->before && i < PROC_IO_FIELD_COUNT; i++)
        view->other.before->of[i] += row->before->of[i];
    view->folded_rows += view_has_tasks(view->kind) || row->news_tick;
    table_remove(view->rows, &row->key);
    free_row(row);
}

struct fold_candidate {
    uint64_t weight;
    struct io_row *row;
};

static int compare_candidates(const void *a, const void *b)
{
    return compare_u64(((const struct fold_candidate *)a)->weight,
                       ((const struct fold_candidate *)b)->weight);
}

typedef bool row_test(const struct view *view, const struct io_row *row);

/* Of the rows that pass, keeps the `kept` largest, if there are more than `kept` + `slack`. */
static void fold_smallest(struct view *view, row_test *passes, size_t kept, size_t slack)
{
    size_t count = 0;

    if (table_count(view->rows) <= kept + slack)
        return;

    struct fold_candidate *candidates = calloc(table_count(view->rows), sizeof(*candidates));
    if (!candidates) {
        view->error = -ENOMEM;
        return;
    }
    for (struct table_cursor at = {0}; table_next(view->rows, &at);) {
        struct io_row *row = *(struct io_row **)at.value;

        if (passes(view, row))
            candidates[count++] = (struct fold_candidate){
                tally_weight(&row->total) + (row->pending ? tally_weight(row->pending) : 0), row};
    }
    if (count > kept + slack) {
        qsort(candidates, count, sizeof(*candidates), compare_candidates);
        for (size_t i = 0; i < count - kept; i++)
            fold(view, candidates[i].row);
    }
    free(candidates);
}

static bool ended_unlisted(const struct view *view, const struct io_row *row)
{
    (void)view;
    return row->has_ended && !row->news_tick;
}

static bool is_old_news(const struct view *view, const struct io_row *row)
{
    return row->is_gone && row->touched_tick < view->tick &&
           view->tick - row->news_tick > view->limits.linger_ticks;
}

static bool is_gone(const struct view *view, const struct io_row *row)
{
    (void)view;
    return row->is_gone;
}

void view_end_row(struct view *view, struct io_row *row)
{
    size_t kept = view->limits.linger_ticks ? view->limits.gone_rows : MAX_GONE_ROWS;

    view->newly_ended += !row->has_ended && !row->news_tick;
    row->has_ended = true;
    /* The last interval has been shown by now, so its rows can make room for this one's. */
    if (!view->has_made_room) {
        view->has_made_room = true;
        fold_smallest(view, is_old_news, view->limits.gone_rows, 0);
    }
    /* However long the interval, a fork storm takes bounded memory. */
    if (view->newly_ended > kept + kept / 8) {
        fold_smallest(view, ended_unlisted, kept, 0);
        view->newly_ended = kept;
    }
}

static bool has_gone(const struct view *view, const struct io_row *row, uint64_t snapshot_ns)
{
    if (!view_has_tasks(view->kind))
        return true;
    /* The exit of one member does not end a group. */
    if (row->alive_tick == view->tick)
        return row->has_ended && view_has_pids(view->kind);
    return row->has_ended || row->seen_ns < snapshot_ns;
}

static void close_row(struct view *view, struct io_row *row, bool is_now_gone, uint64_t duration_ns)
{
    free_tally(row->interval);
    row->interval = row->pending;
    row->pending = NULL;
    if (row->interval)
        add(view, &row->total, row->interval);
    if (row->interval || (view_has_tasks(view->kind) && !row->is_other && !row->is_gone) ||
        !is_now_gone)
        row->news_tick = view->tick;
    row->is_gone = is_now_gone;
    if (row->alive_tick != view->tick)
        row->processes = 0;

    memmove(row->history + 1, row->history, sizeof(row->history) - sizeof(row->history[0]));
    row->history[0] = (float)tally_weight(row_tally(row, false)) * (float)NS_PER_SEC /
                      (float)max_u64(duration_ns, 1);
}

void view_close_interval(struct view *view, uint64_t snapshot_ns, uint64_t duration_ns)
{
    fold_smallest(view, is_old_news, view->limits.gone_rows, view->limits.gone_rows / 8);
    for (struct table_cursor at = {0}; table_next(view->rows, &at);) {
        struct io_row *row = *(struct io_row **)at.value;

        close_row(view, row, has_gone(view, row, snapshot_ns), duration_ns);
    }
    close_row(view, &view->other, true, duration_ns);
    view->duration_ns += duration_ns;
    view->newly_ended = 0;
    view->has_made_room = false;
    view->tick++;
}

void view_finish(struct view *view)
{
    fold_smallest(view, is_gone, view->limits.gone_rows, 0);
}

const struct tally *row_tally(const struct io_row *row, bool is_total)
{
    static const struct tally nothing;

    return is_total ? &row->total : row->interval ? row->interval : &nothing;
}

bool view_lists(const struct view *view, const struct io_row *row, bool is_total)
{
    if (row->is_other && is_total)
        return view->folded_rows || row->news_tick;
    return row->news_tick &&
           (is_total || view->tick - 1 - row->news_tick <= view->limits.linger_ticks);
}

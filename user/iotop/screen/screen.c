#include "iotop/screen/screen.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/stop.h"
#include "iotop/screen/draw.h"

#define NCURSES_NOMACROS 1
#include <curses.h>

#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define CONTROL(letter) ((letter)&0x1f)

/* Rows may have been folded since the last time, so everything that reads them starts here. */
static int refresh_report(struct screen *screen)
{
    struct place *place = &screen->place;
    struct io_report *report = &screen->report;

    place->selection.filter = place->filter;
    if (report_build(report,
                     screen->playback ? playback_accounts(screen->playback)
                                      : collector_accounts(screen->collector),
                     place->kind, &place->selection))
        return log_no_memory();
    for (size_t i = 0; place->follows_row && i < report->count; i++)
        if (!memcmp(report->entries[i].row->key.words, place->followed.words,
                    sizeof(place->followed)))
            place->cursor = i;
    place->cursor = min_u64(place->cursor, max_u64(report->count, 1) - 1);
    return 0;
}

int screen_draw(struct screen *screen)
{
    int error = refresh_report(screen);

    if (error)
        return error;
    erase();
    draw_screen(screen, LINES);
    /* CMD shares the terminal, and may have written anywhere. */
    if (screen->options->targets.command)
        clearok(curscr, true);
    refresh();
    return 0;
}

static void move_cursor(struct screen *screen, long steps)
{
    struct place *place = &screen->place;
    long last = (long)screen->report.count - 1, to = (long)place->cursor + steps;

    if (last < 0)
        return;
    place->cursor = (size_t)(to < 0 ? 0 : to > last ? last : to);
    /* Going up from the top lets go, so that the cursor shows whichever row is first. */
    place->follows_row = to >= 0;
    place->followed = screen_selected_row(screen)->key;
}

static void go_to_top(struct place *place)
{
    place->cursor = place->top = 0;
    place->follows_row = false;
}

static void move_sort(struct screen *screen, int step)
{
    struct row_selection *selection = &screen->place.selection;

    do
        selection->sort = (selection->sort + COLUMN_COUNT + step) % COLUMN_COUNT;
    while (!report_has_column(&screen->report, selection->sort) ||
           !report_knows(&screen->report, selection->sort, screen->place.kind));
    go_to_top(&screen->place);
}

static int show_view(struct screen *screen, enum view_kind kind, pid_t focus_pid)
{
    struct place *place = &screen->place;

    if (screen->playback && !view_is_recorded(kind)) {
        screen->hint = "Threads and files are not recorded.";
        return 0;
    }
    place->kind = kind;
    screen->focus_pid = focus_pid;
    if (!column_applies(place->selection.sort, kind, place->selection.has_lifetime) ||
        !report_knows(&screen->report, place->selection.sort, kind))
        place->selection.sort = COLUMN_IO;
    go_to_top(place);
    screen->is_paused &= view_has_tasks(kind);
    return screen->playback ? 0 : collector_follow_files(screen->collector, kind, focus_pid);
}

static int show_next_view(struct screen *screen, int step)
{
    enum view_kind kind = screen->place.kind;

    do
        kind = (kind + VIEW_KIND_COUNT + step) % VIEW_KIND_COUNT;
    while (screen->playback && !view_is_recorded(kind));
    return show_view(screen, kind, 0);
}

static const struct time_key {
    const char *keys;
    enum playback_move move;
    const char *refusal;
} time_keys[] = {
    {"t.", PLAYBACK_LATER, "Nothing later was recorded."},
    {"T,", PLAYBACK_EARLIER, "Nothing earlier was recorded."},
    {"+=", PLAYBACK_LONGER, "The interval cannot be longer."},
    {"-", PLAYBACK_SHORTER, "A second is the shortest interval."},
    {"w", PLAYBACK_WHOLE, NULL},
};

static const struct time_key *find_time_key(const struct screen *screen, int key)
{
    for (size_t i = 0;
         screen->playback && key > ' ' && key < KEY_DELETE && i < ARRAY_LEN(time_keys); i++)
        if (strchr(time_keys[i].keys, key))
            return &time_keys[i];
    return NULL;
}

static int move_in_time(struct screen *screen, const struct time_key *key)
{
    int outcome = playback_move(screen->playback, key->move);

    if (!outcome)
        screen->hint = key->refusal;
    return outcome < 0 ? outcome : 0;
}

static int open_files(struct screen *screen)
{
    const struct io_row *row = screen_selected_row(screen);

    if (screen->playback)
        return show_view(screen, BY_FILE, 0);
    if (!row || !row->process) {
        screen->hint = "Enter shows the files of a process or thread; press p to list those.";
        return 0;
    }
    if (row->is_gone) {
        screen->hint = "That one has exited. Press f to follow the files of every process.";
        return 0;
    }
    move_cursor(screen, 0);
    snprintf(screen->focus_name, sizeof(screen->focus_name), "%s",
             report_label(&screen->report, row));
    screen->outer = screen->place;
    screen->place.filter[0] = '\0';
    return show_view(screen, BY_FILE, (pid_t)row->pid);
}

static int go_back(struct screen *screen)
{
    if (!screen->focus_pid || screen->place.filter[0]) {
        screen->place.filter[0] = '\0';
        return 0;
    }
    screen->place = screen->outer;
    screen->focus_pid = 0;
    return collector_follow_files(screen->collector, screen->place.kind, 0);
}

static void edit_filter(struct screen *screen, int key)
{
    char *filter = screen->place.filter;
    size_t length = strlen(filter);

    if (key == KEY_ESCAPE || key == CONTROL('u')) {
        length = 0;
    } else if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
        while (length && (filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= 0xff && length < FILTER_BYTES - 1) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
    screen->edits_filter = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
    go_to_top(&screen->place);
}

static bool *switch_of(struct screen *screen, int key)
{
    switch (key) {
    case 'r':
        go_to_top(&screen->place);
        return &screen->place.selection.is_reversed;
    case 'o':
        return &screen->place.selection.only_active;
    case 'a':
        return &screen->place.selection.is_total;
    case 'c':
        return &screen->place.selection.has_full_titles;
    case ' ':
        return screen->playback ? NULL : &screen->is_paused;
    case '/':
        return &screen->edits_filter;
    case '?':
    case 'h':
    case KEY_F(1):
        return &screen->shows_help;
    default:
        return NULL;
    }
}

static long cursor_steps(const struct screen *screen, int key)
{
    switch (key) {
    case KEY_UP:
        return -1;
    case KEY_DOWN:
        return 1;
    case KEY_PPAGE:
        return -(long)screen->page_rows;
    case KEY_NPAGE:
        return (long)screen->page_rows;
    case KEY_HOME:
        return -(long)screen->report.count;
    case KEY_END:
        return (long)screen->report.count;
    default:
        return 0;
    }
}

static int take_command(struct screen *screen, int key)
{
    enum view_kind kind = screen->place.kind;
    bool *flag = switch_of(screen, key);

    if (flag)
        *flag = !*flag;
    else if (find_time_key(screen, key))
        return move_in_time(screen, find_time_key(screen, key));
    else if (cursor_steps(screen, key))
        move_cursor(screen, cursor_steps(screen, key));
    else if (key == KEY_LEFT || key == KEY_RIGHT)
        move_sort(screen, key == KEY_LEFT ? -1 : 1);
    else if (key == 'p')
        return show_view(screen, kind == BY_PROCESS ? BY_THREAD : BY_PROCESS, 0);
    else if (key == 'f')
        return show_view(screen, kind == BY_FILE && !screen->focus_pid ? BY_PROCESS : BY_FILE, 0);
    else if (key == 'v' || key == '\t')
        return show_next_view(screen, 1);
    else if (key == 'V' || key == KEY_BTAB)
        return show_next_view(screen, -1);
    else if (key == '\n' || key == KEY_ENTER)
        return screen->focus_pid ? go_back(screen) : open_files(screen);
    else if (key == KEY_ESCAPE || key == KEY_BACKSPACE || key == KEY_DELETE)
        return go_back(screen);
    else if (key == CONTROL('l'))
        clearok(curscr, true);
    return 0;
}

static int take_key(struct screen *screen, int key)
{
    if (key == KEY_RESIZE)
        return 0;
    screen->hint = NULL;
    if (screen->edits_filter)
        edit_filter(screen, key);
    else if (key == 'q' || key == 'Q')
        stop_request();
    else if (screen->shows_help)
        screen->shows_help = false;
    else
        return refresh_report(screen) ? -ENOMEM : take_command(screen, key);
    return 0;
}

int screen_read_keys(struct screen *screen)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    bool has_changed = false;
    int key, error = 0;

    /* A terminal that hung up polls readable for ever, and SIGHUP may be ignored. */
    if (poll(&input, 1, 0) > 0)
        stop_request();
    while (!error && (key = getch()) != ERR) {
        error = take_key(screen, key);
        has_changed = true;
    }
    return error || !has_changed ? error : screen_draw(screen);
}

bool screen_is_paused(const struct screen *screen)
{
    return screen->is_paused;
}

struct screen *screen_new(struct collector *collector, struct playback *playback,
                          const struct options *options)
{
    struct screen *screen = calloc(1, sizeof(*screen));

    if (!screen) {
        log_no_memory();
        return NULL;
    }
    if ((collector && tracer_watch(collector_tracer(collector), STDIN_FILENO)) ||
        !terminal_open()) {
        free(screen);
        return NULL;
    }
    screen->collector = collector;
    screen->playback = playback;
    screen->cgroup_fault = playback ? NULL : names_cgroup_fault();
    screen->options = options;
    screen->place = (struct place){.kind = options->view, .selection = options->selection};
    if (screen_draw(screen)) {
        screen_free(screen);
        return NULL;
    }
    return screen;
}

void screen_free(struct screen *screen)
{
    if (!screen)
        return;
    terminal_close();
    report_release(&screen->report);
    free(screen);
}

#include "iotop/screen/terminal.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "core/escape.h"
#include "core/log.h"
#include "core/stop.h"

/* Last, since it defines macros with names such as `lines`. */
#include <term.h>

/* A path of 4,096 bytes, each spelt as \xNN, with room to spare. */
#define MOST_CHARACTERS 20000
#define SIGNALS_TO_FORCE 3
#define ESCAPE_DELAY_MS 50

static const int ending_signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

/* There is one terminal, and a signal handler must reach it. */
static struct {
    SCREEN *screen;
    bool is_unicode;
    attr_t styles[STYLE_COUNT];
    struct termios first_mode;
    char farewell[256];
    struct sigaction old_actions[ARRAY_LEN(ending_signals)];
    volatile sig_atomic_t signal_count;
    struct out escaped;
    wchar_t wide[MOST_CHARACTERS];
} terminal;

static const char *capability(const char *name)
{
    const char *text = tigetstr(name);

    return text && (intptr_t)text != -1 ? text : "";
}

bool terminal_is_usable(void)
{
    int error;

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        setupterm(NULL, STDOUT_FILENO, &error) != OK)
        return false;

    bool places_cursor = *capability("cup");
    del_curterm(cur_term);
    return places_cursor;
}

/* As in core/stop.c, the third signal ends us at once, in case we are stuck. */
static void on_signal(int number)
{
    stop_request();
    if (++terminal.signal_count < SIGNALS_TO_FORCE)
        return;
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.first_mode);
    (void)!write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    snprintf(terminal.farewell, sizeof(terminal.farewell), "%s%s%s%s", capability("sgr0"),
             capability("cnorm"), capability("rmkx"), capability("rmcup"));
    for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++)
        if (!sigaction(ending_signals[i], NULL, &terminal.old_actions[i]) &&
            terminal.old_actions[i].sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
}

static void choose_styles(void)
{
    static const struct {
        attr_t plain, coloured;
        short ink, paper;
    } looks[STYLE_COUNT] = {
        [STYLE_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
        [STYLE_FAINT] = {A_DIM, A_DIM, -1, -1},
        [STYLE_STRONG] = {A_BOLD, A_BOLD, -1, -1},
        [STYLE_BAR] = {A_REVERSE, A_REVERSE, -1, -1},
        [STYLE_SORTED] = {A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
        [STYLE_SELECTED] = {A_REVERSE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
        [STYLE_LOGICAL] = {A_NORMAL, A_NORMAL, COLOR_CYAN, -1},
        [STYLE_DISK] = {A_BOLD, A_BOLD, COLOR_YELLOW, -1},
        [STYLE_GRAPH] = {A_NORMAL, A_NORMAL, COLOR_GREEN, -1},
        [STYLE_ALARM] = {A_BOLD, A_BOLD, COLOR_RED, -1},
    };
    bool has_colour = wants_colour(STDOUT_FILENO) && has_colors() && start_color() == OK &&
                      use_default_colors() == OK;

    for (int style = 0; style < STYLE_COUNT; style++) {
        terminal.styles[style] = looks[style].plain;
        if (has_colour && looks[style].ink >= 0 &&
            init_pair((short)style, looks[style].ink, looks[style].paper) == OK)
            terminal.styles[style] = looks[style].coloured | (attr_t)COLOR_PAIR(style);
    }
}

bool terminal_open(void)
{
    setlocale(LC_CTYPE, "");
    terminal.is_unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
    terminal.escaped = OUT_MEMORY;
    tcgetattr(STDIN_FILENO, &terminal.first_mode);
    terminal.screen = newterm(NULL, stdout, stdin);
    if (!terminal.screen) {
        log_error("cannot use this terminal; set TERM, or give -b for plain text");
        return false;
    }
    catch_signals();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    choose_styles();
    return true;
}

void terminal_close(void)
{
    endwin();
    delscreen(terminal.screen);
    out_free(&terminal.escaped);
    for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++)
        sigaction(ending_signals[i], &terminal.old_actions[i], NULL);
}

const char *glyph(const char *unicode, const char *ascii)
{
    return terminal.is_unicode ? unicode : ascii;
}

/* Fills `terminal.wide` with characters that can be printed, and returns how many. */
static int widen(const char *text, int *width)
{
    struct out *escaped = &terminal.escaped;
    int count = 0;

    escaped->size_bytes = 0;
    escape_text(escaped, text, strlen(text));
    *width = 0;
    for (size_t at = 0; at < escaped->size_bytes && count < MOST_CHARACTERS;) {
        uint32_t code = '?';

        at += max_u64(utf8_decode(escaped->data + at, escaped->size_bytes - at, &code), 1);
        /* A combining mark at the start would join whatever lies to its left. */
        if ((code > 0x7f && !terminal.is_unicode) || wcwidth((wchar_t)code) < !count)
            code = '?';
        terminal.wide[count++] = (wchar_t)code;
        *width += wcwidth((wchar_t)code);
    }
    return count;
}

int text_width(const char *text)
{
    int width;

    widen(text, &width);
    return width;
}

static void put_wide(struct pen *pen, enum style style, const wchar_t *text, int count, int width)
{
    attrset((int)terminal.styles[style]);
    if (count)
        mvaddnwstr(pen->y, pen->x, text, count);
    pen->x += width;
}

static void mark_cut(struct pen *pen, enum style style)
{
    put_wide(pen, style, terminal.is_unicode ? L"\u2026" : L"~", 1, 1);
}

static void put_blanks(struct pen *pen, enum style style, int count)
{
    for (; count > 0 && pen->x < pen->end; count--)
        put_wide(pen, style, L" ", 1, 1);
}

struct pen pen_on_line(int y, enum style style)
{
    struct pen pen = {y, 0, y >= 0 && y < LINES ? COLS : 0};

    if (style != STYLE_PLAIN)
        put_blanks(&pen, style, pen.end);
    pen.x = 0;
    return pen;
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
    int room = pen->end - pen->x, width, count = widen(text, &width);
    bool is_cut = width > room;

    if (room <= 0)
        return;
    while (width > room - is_cut)
        width -= wcwidth(terminal.wide[--count]);
    put_wide(pen, style, terminal.wide, count, width);
    if (is_cut) {
        mark_cut(pen, style);
        pen->x = pen->end;
    }
}

void pen_tail(struct pen *pen, enum style style, const char *text)
{
    int room = pen->end - pen->x, width, count = widen(text, &width), first = 0;

    if (room <= 0)
        return;
    if (width > room) {
        while (width > room - 1)
            width -= wcwidth(terminal.wide[first++]);
        mark_cut(pen, style);
    }
    put_wide(pen, style, terminal.wide + first, count - first, width);
}

void pen_field(struct pen *pen, enum style style, const char *text, int width)
{
    struct pen field = *pen;

    if (pen->x + abs(width) < pen->end)
        field.end = pen->x + abs(width);
    put_blanks(&field, style, width - text_width(text));
    pen_text(&field, style, text);
    put_blanks(&field, style, field.end - field.x);
    pen->x = field.end;
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
    struct pen right = {pen->y, pen->end - text_width(text), pen->end};

    if (right.x < pen->x)
        return;
    pen->end = right.x;
    pen_text(&right, style, text);
}

/* The terminal, through ncurses: taking it, giving it back, and putting untrusted text on it. */
#pragma once

#include <stdbool.h>

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_BAR,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_LOGICAL,
    STYLE_DISK,
    STYLE_GRAPH,
    STYLE_ALARM,
    STYLE_COUNT,
};

/* Whether stdin and stdout are a terminal that can place its cursor. */
bool terminal_is_usable(void);
/* Says why on stderr if it fails. From now on, any signal that would end us restores it first. */
bool terminal_open(void);
void terminal_close(void);

/* The first if the locale is UTF-8, else the second. */
const char *glyph(const char *unicode, const char *ascii);

/* Writes along one line, and never past `end`. */
struct pen {
    int y, x, end;
};

/* At the start of a whole line, which is filled with the style. */
struct pen pen_on_line(int y, enum style style);
/* Any bytes. What does not fit is cut, and the cut is marked. */
void pen_text(struct pen *pen, enum style style, const char *text);
/* Takes `width` columns, aligned as by printf: to the left if it is negative. */
void pen_field(struct pen *pen, enum style style, const char *text, int width);
/* Keeps the end of a text that does not fit, as suits a path. */
void pen_tail(struct pen *pen, enum style style, const char *text);
/* At the right edge, which then moves left of it. */
void pen_right(struct pen *pen, enum style style, const char *text);
int text_width(const char *text);

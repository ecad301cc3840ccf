/* Steps through text that need not end in a NUL. A function that fails leaves the cursor alone. */
#pragma once

#include <stdbool.h>
#include <string.h>

struct cursor {
    const char *at, *end;
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* The next byte, or NUL at the end. */
static inline char cursor_peek(const struct cursor *cursor)
{
    return *(cursor->at < cursor->end ? cursor->at : "");
}

static inline bool cursor_take(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);

    if (cursor_left(cursor) < length || memcmp(cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static inline bool cursor_take_any(struct cursor *cursor, const char *choices)
{
    if (!cursor_peek(cursor) || !strchr(choices, *cursor->at))
        return false;
    cursor->at++;
    return true;
}

/* Moves to just after the next `word`. */
static inline bool cursor_find(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);

    /* On a line's length, memmem() spends longer preparing than searching. */
    for (const char *at = cursor->at; (at = memchr(at, *word, (size_t)(cursor->end - at))); at++) {
        if ((size_t)(cursor->end - at) >= length && !memcmp(at, word, length)) {
            cursor->at = at + length;
            return true;
        }
    }
    return false;
}

/* No-break spaces too: a web page or a mail turns a run of spaces into those. */
static inline void cursor_skip_blanks(struct cursor *cursor)
{
    do {
        while (is_blank(cursor_peek(cursor)))
            cursor->at++;
    } while (cursor_take(cursor, "\xc2\xa0") || cursor_take(cursor, "\xa0"));
}

/* Returns how many there were. */
static inline size_t cursor_skip_digits(struct cursor *cursor)
{
    const char *start = cursor->at;

    while (is_digit(cursor_peek(cursor)))
        cursor->at++;
    return (size_t)(cursor->at - start);
}

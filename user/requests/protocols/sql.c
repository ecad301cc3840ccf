#include "requests/protocols/sql.h"

#include <ctype.h>
#include <strings.h>

#define ELLIPSIS "..."
#define ROOM_BYTES (REQUEST_LABEL_BYTES - sizeof(ELLIPSIS))

struct sql_scan {
    const char *at, *end;
    bool is_mysql, is_cut, owes_space;
    char *label;
    size_t length;
};

static bool is_word(char c)
{
    return (c & 0x80) || isalnum((unsigned char)c) || c == '_' || c == '$';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char peek(const struct sql_scan *scan, size_t ahead)
{
    return (size_t)(scan->end - scan->at) > ahead ? scan->at[ahead] : '\0';
}

static void give_up(struct sql_scan *scan)
{
    scan->at = scan->end;
    scan->is_cut = true;
}

static void put(struct sql_scan *scan, const char *text, size_t size_bytes)
{
    if (scan->owes_space && scan->length && scan->length < ROOM_BYTES)
        scan->label[scan->length++] = ' ';
    scan->owes_space = false;
    if (size_bytes > ROOM_BYTES - scan->length) {
        size_bytes = ROOM_BYTES - scan->length;
        give_up(scan);
    }
    memcpy(scan->label + scan->length, text, size_bytes);
    scan->length += size_bytes;
}

/*
 * Whether a backslash escapes a quote depends on a setting that we cannot see, except after E. A
 * wrong guess would turn the next literal inside out, so nothing after one is shown.
 */
static void skip_string(struct sql_scan *scan, bool surely_escapes)
{
    char quote = *scan->at++;
    bool follows_backslash = false;

    for (; scan->at < scan->end; scan->at++) {
        char c = *scan->at;

        if (c == quote && follows_backslash)
            break;
        if ((c == '\\' && surely_escapes && peek(scan, 1)) ||
            (c == quote && peek(scan, 1) == quote)) {
            scan->at++;
        } else if (c == quote) {
            scan->at++;
            return;
        }
        follows_backslash = c == '\\' && !surely_escapes;
    }
    give_up(scan);
}

/* $tag$...$tag$. False if the dollar starts something else. */
static bool skip_dollar_string(struct sql_scan *scan)
{
    size_t tag_bytes = 1;

    if (is_digit(peek(scan, 1)))
        return false;
    while (is_word(peek(scan, tag_bytes)) && peek(scan, tag_bytes) != '$')
        tag_bytes++;
    if (peek(scan, tag_bytes++) != '$')
        return false;

    const char *body = scan->at + tag_bytes;
    const char *close = memmem(body, (size_t)(scan->end - body), scan->at, tag_bytes);
    if (close)
        scan->at = close + tag_bytes;
    else
        give_up(scan);
    return true;
}

static void skip_number(struct sql_scan *scan)
{
    char last = *scan->at++;

    for (char c; (c = peek(scan, 0)); last = c, scan->at++)
        if (!is_word(c) && c != '.' && !((c == '-' || c == '+') && (last == 'e' || last == 'E')))
            break;
}

static bool skip_comment(struct sql_scan *scan)
{
    char c = *scan->at, next = peek(scan, 1);

    if ((c == '-' && next == '-' && (!scan->is_mysql || (unsigned char)peek(scan, 2) <= ' ')) ||
        (c == '#' && scan->is_mysql)) {
        while (scan->at < scan->end && *scan->at != '\n' && (scan->is_mysql || *scan->at != '\r'))
            scan->at++;
        return true;
    }
    if (c != '/' || next != '*')
        return false;

    /* MySQL runs what is in some comments, so a string there may hide the end. */
    bool is_code = scan->is_mysql && peek(scan, 2 + (peek(scan, 2) == 'M')) == '!';
    scan->at += 2;
    for (size_t depth = 1; depth && scan->at < scan->end;) {
        if (*scan->at == '*' && peek(scan, 1) == '/') {
            depth--;
            scan->at += 2;
        } else if (!scan->is_mysql && *scan->at == '/' && peek(scan, 1) == '*') {
            depth++;
            scan->at += 2;
        } else if (is_code && (*scan->at == '\'' || *scan->at == '"')) {
            skip_string(scan, false);
        } else {
            scan->at++;
        }
    }
    return true;
}

/* So that -5 and 5 give one label. */
static bool is_sign(const struct sql_scan *scan)
{
    return *scan->at == '-' && is_digit(peek(scan, 1)) && scan->length &&
           strchr("(,=<>+-*/", scan->label[scan->length - 1]);
}

static bool skip_literal(struct sql_scan *scan)
{
    char c = *scan->at, next = peek(scan, 1);

    if (next == '\'' && strchr("EeXxBbNn", c)) {
        scan->at++;
        skip_string(scan, !scan->is_mysql && (c == 'E' || c == 'e'));
    } else if (c == '\'' || (c == '"' && scan->is_mysql)) {
        skip_string(scan, false);
    } else if (is_digit(c) || (c == '.' && is_digit(next)) || is_sign(scan)) {
        skip_number(scan);
    } else {
        return c == '$' && skip_dollar_string(scan);
    }
    return true;
}

/* So that lists of any length give one label: IN (1, 2, 3) becomes IN (?). */
static void put_literal(struct sql_scan *scan)
{
    size_t length = scan->length;

    if (length < strlen("IN(?,") || memcmp(scan->label + length - 3, "(?,", 3) != 0) {
        put(scan, "?", 1);
        return;
    }
    length -= strlen("(?,") + (scan->label[length - 4] == ' ');
    if (length > 2 && !strncasecmp(scan->label + length - 3, " IN", 3)) {
        scan->length--;
        scan->owes_space = false;
    } else {
        put(scan, "?", 1);
    }
}

static void copy_token(struct sql_scan *scan)
{
    const char *start = scan->at++;

    if (*start == (scan->is_mysql ? '`' : '"')) {
        while (peek(scan, 0) && *scan->at++ != *start)
            ;
    } else if (is_word(*start)) {
        while (is_word(peek(scan, 0)))
            scan->at++;
    }
    put(scan, start, (size_t)(scan->at - start));
}

size_t sql_make_label(char label[REQUEST_LABEL_BYTES], enum request_protocol dialect,
                      const char *sql, size_t size_bytes, bool is_cut)
{
    struct sql_scan scan = {sql, sql + size_bytes, dialect == REQUEST_MYSQL, is_cut, false, label,
                            0};

    while (scan.at < scan.end) {
        /* No SQL has one here, so what follows is something else. */
        if (!*scan.at) {
            give_up(&scan);
        } else if ((unsigned char)*scan.at <= ' ') {
            scan.at++;
            scan.owes_space = true;
        } else if (skip_comment(&scan)) {
            scan.owes_space = true;
        } else if (skip_literal(&scan)) {
            put_literal(&scan);
        } else {
            copy_token(&scan);
        }
    }
    while (scan.length && (label[scan.length - 1] == ';' || label[scan.length - 1] == ' '))
        scan.length--;
    strcpy(label + scan.length, scan.is_cut ? ELLIPSIS : "");
    return strlen(label);
}

void sql_describe(const struct dialogue *dialogue, struct open_request *request, const char *sql,
                  size_t size_bytes, bool is_cut)
{
    char label[REQUEST_LABEL_BYTES];
    size_t length = sql_make_label(label, dialogue->protocol, sql, size_bytes, is_cut);

    open_request_label(request, length ? "" : "(empty)", label, length);
    open_request_text(dialogue, request, sql, size_bytes);
}

void sql_mark_prepare(struct open_request *request)
{
    if (request->label)
        open_request_label(request, "PREPARE ", request->label, strlen(request->label));
}

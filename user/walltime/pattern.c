#include "walltime/pattern.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/out.h"

#define MAX_GROUPS 10
/* regexec() tries each start in turn, so it is let loose only this near to a match. */
#define NEAR_BYTES 256

struct stamp_pattern {
    regex_t regex;
    regex_t anywhere; /* whether there is a match at all, in one pass */
    bool has_anywhere;
    /* Most patterns are a word and then a number, and regexec() is slow at finding those. */
    char *word;
    bool allows_points;
};

static void translate(struct out *out, const char *at)
{
    for (bool is_in_brackets = false; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            out_str(out, is_in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (at[0] == '\\' && at[1] && !is_in_brackets) {
            out_bytes(out, at++, 2);
        } else {
            is_in_brackets = *at == '[' || (is_in_brackets && *at != ']');
            out_char(out, *at);
        }
    }
}

static void find_shortcut(struct stamp_pattern *pattern, const char *source)
{
    size_t length = strcspn(source, "\\^$.[]|()*+?{}");

    pattern->allows_points = !strcmp(source + length, "([0-9.]+)");
    if (length && (pattern->allows_points || !strcmp(source + length, "([0-9]+)")))
        pattern->word = strndup(source, length);
}

/* The added groups would change what a back reference means. */
static void compile_anywhere(struct stamp_pattern *pattern, const char *source)
{
    struct out text = OUT_MEMORY;

    for (const char *at = source; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (is_digit(at[1]))
            return;
    out_printf(&text, "\\`(a|[^a])*(%s)", source);
    pattern->has_anywhere =
        !text.error && !regcomp(&pattern->anywhere, out_string(&text), REG_EXTENDED | REG_NOSUB);
    out_free(&text);
}

struct stamp_pattern *pattern_new(const char *source, char *problem, size_t problem_bytes)
{
    struct stamp_pattern *pattern = calloc(1, sizeof(*pattern));
    struct out posix = OUT_MEMORY;
    int error = REG_ESPACE;

    translate(&posix, source);
    snprintf(problem, problem_bytes, "out of memory");
    if (pattern && !posix.error) {
        error = regcomp(&pattern->regex, out_string(&posix), REG_EXTENDED);
        if (error) {
            regerror(error, &pattern->regex, problem, problem_bytes);
        } else {
            find_shortcut(pattern, out_string(&posix));
            compile_anywhere(pattern, out_string(&posix));
        }
    }
    out_free(&posix);
    if (!error)
        return pattern;
    free(pattern);
    return NULL;
}

void pattern_free(struct stamp_pattern *pattern)
{
    if (!pattern)
        return;
    regfree(&pattern->regex);
    if (pattern->has_anywhere)
        regfree(&pattern->anywhere);
    free(pattern->word);
    free(pattern);
}

static bool find_word(const struct stamp_pattern *pattern, struct cursor *rest,
                      struct cursor *value)
{
    while (cursor_find(rest, pattern->word)) {
        value->at = rest->at;
        while (cursor_skip_digits(rest) || (pattern->allows_points && cursor_take(rest, ".")))
            continue;
        value->end = rest->at;
        if (cursor_left(value))
            return true;
        rest->at -= strlen(pattern->word) - 1;
    }
    return false;
}

static struct cursor value_of(const struct stamp_pattern *pattern, const char *text,
                              const regmatch_t *groups, size_t count)
{
    struct cursor value = {text + groups[0].rm_so, text + groups[0].rm_eo};

    for (size_t i = 1; i < count; i++)
        if (groups[i].rm_so >= 0)
            return (struct cursor){text + groups[i].rm_so, text + groups[i].rm_eo};
    while (!pattern->regex.re_nsub && cursor_left(&value) && !is_digit(*value.at))
        value.at++;
    return value;
}

static bool holds_match(const struct stamp_pattern *pattern, struct cursor line, const char *from,
                        const char *to)
{
    regmatch_t range = {0, (regoff_t)(to - from)};

    return !regexec(&pattern->anywhere, from, 1, &range,
                    REG_STARTEND | (from > line.at ? REG_NOTBOL : 0) |
                        (to < line.end ? REG_NOTEOL : 0));
}

/* Moves to shortly before the shortest of the matches that end first. False if there is none. */
static bool approach(const struct stamp_pattern *pattern, struct cursor line, struct cursor *rest)
{
    size_t low = 0, high = NEAR_BYTES, left = cursor_left(rest);

    if (!pattern->has_anywhere || left <= NEAR_BYTES)
        return true;
    for (; !holds_match(pattern, line, rest->at, rest->at + high); high = min_u64(2 * high, left))
        if ((low = high) == left)
            return false;
    if (!low)
        return true;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(holds_match(pattern, line, rest->at, rest->at + middle) ? &high : &low) = middle;
    }

    const char *end = rest->at + high;
    for (low = 0; high - low > NEAR_BYTES;) {
        size_t middle = (low + high) / 2;

        *(holds_match(pattern, line, rest->at + middle, end) ? &low : &high) = middle;
    }
    rest->at += low - min_u64(low, NEAR_BYTES);
    return true;
}

bool pattern_search(const struct stamp_pattern *pattern, const char *line, struct cursor *rest,
                    struct cursor *value)
{
    size_t count = min_u64(pattern->regex.re_nsub + 1, MAX_GROUPS);

    if (pattern->word)
        return find_word(pattern, rest, value);
    while (cursor_left(rest) && approach(pattern, (struct cursor){line, rest->end}, rest)) {
        regmatch_t groups[MAX_GROUPS] = {
            {(regoff_t)(rest->at - line), (regoff_t)(rest->end - line)}};

        if (regexec(&pattern->regex, line, count, groups, REG_STARTEND))
            return false;
        rest->at = line + groups[0].rm_eo;
        *value = value_of(pattern, line, groups, count);
        if (groups[0].rm_eo > groups[0].rm_so)
            return true;
        rest->at += cursor_left(rest) > 0;
    }
    return false;
}

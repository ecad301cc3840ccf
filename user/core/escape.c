#include "core/escape.h"

#include <stdbool.h>

#define SHORT_TEXT_BYTES 64

enum language {
    TEXT = 1 << 0,
    QUOTED = 1 << 1,
    JSON = 1 << 2,
    JSON_IN_HTML = 1 << 3,
    CSV = 1 << 4,
    XML = 1 << 5,
    EVERY = 0xff,
};

/* The languages in which each byte needs a closer look. */
static const unsigned char special[256] = {
    [0 ... 0x1f] = EVERY,
    ['"'] = QUOTED | JSON | JSON_IN_HTML | CSV | XML,
    ['&'] = XML,
    ['\''] = XML,
    ['<'] = JSON_IN_HTML | XML,
    ['>'] = XML,
    ['\\'] = QUOTED | JSON | JSON_IN_HTML,
    [0x7f ... 0xff] = EVERY,
};

size_t utf8_decode(const char *text, size_t size_bytes, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (!size_bytes)
        return 0;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size_bytes)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
        return 0;
    return length;
}

/* Characters that move the cursor or break or reorder a line, that readers strip, or XML forbids.
 */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfeff || code == 0xfffe || code == 0xffff;
}

static void write_hex(struct out *out, const char *prefix, uint32_t value, int digits)
{
    out_str(out, prefix);
    while (digits--)
        out_char(out, "0123456789abcdef"[value >> digits * 4 & 15]);
}

/* The short spelling of an ASCII character that is special in the language, or NULL. */
static const char *short_escape(uint32_t code, enum language language)
{
    switch (code) {
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    case '\\':
        return "\\\\";
    case '"':
        return language == XML ? "&quot;" : language == CSV ? "\"\"" : "\\\"";
    case '&':
        return "&amp;";
    case '\'':
        return "&#39;";
    case '<':
        return language == XML ? "&lt;" : "\\u003c";
    case '>':
        return "&gt;";
    default:
        return NULL;
    }
}

/* Writes the character at `text` and returns how many bytes that used. */
static size_t escape_one(struct out *out, const char *text, size_t size_bytes,
                         enum language language)
{
    bool is_json = language & (JSON | JSON_IN_HTML);
    uint32_t code;
    size_t length = utf8_decode(text, size_bytes, &code);

    if (!length) {
        write_hex(out, is_json ? "\\\\x" : "\\x", (unsigned char)*text, 2);
        return 1;
    }

    const char *spelling = short_escape(code, language);
    if (spelling)
        out_str(out, spelling);
    else if (!is_control(code))
        out_bytes(out, text, length);
    else if (is_json)
        write_hex(out, "\\u", code, 4);
    else
        for (size_t i = 0; i < length; i++)
            write_hex(out, "\\x", (unsigned char)text[i], 2);
    return length;
}

static void escape(struct out *out, const char *text, size_t size_bytes, enum language language)
{
    for (size_t at = 0; at < size_bytes;) {
        size_t start = at;

        while (at < size_bytes && !(special[(unsigned char)text[at]] & language))
            at++;
        out_bytes(out, text + start, at - start);
        if (at < size_bytes)
            at += escape_one(out, text + at, size_bytes - at, language);
    }
}

static void escape_in_quotes(struct out *out, const char *text, size_t size_bytes,
                             enum language language)
{
    /* Most strings are short and have nothing to escape, so one pass copies them. */
    if (size_bytes <= SHORT_TEXT_BYTES) {
        char *at = out_reserve(out, size_bytes + 2);
        unsigned found = 0;

        if (!at)
            return;
        *at++ = '"';
        for (size_t i = 0; i < size_bytes; i++)
            found |= special[(unsigned char)(*at++ = text[i])];
        *at++ = '"';
        if (!(found & language)) {
            out_commit(out, at);
            return;
        }
    }
    out_char(out, '"');
    escape(out, text, size_bytes, language);
    out_char(out, '"');
}

void escape_text(struct out *out, const char *text, size_t size_bytes)
{
    escape(out, text, size_bytes, TEXT);
}

void escape_quoted(struct out *out, const char *text, size_t size_bytes)
{
    escape_in_quotes(out, text, size_bytes, QUOTED);
}

void escape_json(struct out *out, const char *text, size_t size_bytes)
{
    escape_in_quotes(out, text, size_bytes, JSON);
}

void escape_json_in_html(struct out *out, const char *text, size_t size_bytes)
{
    escape_in_quotes(out, text, size_bytes, JSON_IN_HTML);
}

void escape_xml(struct out *out, const char *text, size_t size_bytes)
{
    escape(out, text, size_bytes, XML);
}

static bool looks_like_formula(const char *text, size_t size_bytes)
{
    size_t at = 0;

    while (at < size_bytes && text[at] == ' ')
        at++;
    return at < size_bytes && text[at] && strchr("=+-@", text[at]);
}

void escape_csv(struct out *out, const char *text, size_t size_bytes)
{
    bool needs_quotes = false;

    /* Some locales split on semicolons. */
    for (size_t at = 0; at < size_bytes; at++)
        needs_quotes |= text[at] == ',' || text[at] == '"' || text[at] == ';';
    if (needs_quotes)
        out_char(out, '"');
    if (looks_like_formula(text, size_bytes))
        out_char(out, '\'');
    escape(out, text, size_bytes, CSV);
    if (needs_quotes)
        out_char(out, '"');
}

#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <inttypes.h>
#include <lzma.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/out.h"
#include "core/utf8.h"

/* The demangler takes up to a few hundred bytes of stack for each. */
#define MANGLED_MAX_BYTES 8192
#define EXPANDED_MAX_BYTES (256 * KIB)
#define SHORTENED_BYTES 400
#define MAX_KEPT_DEPTH 8
#define MARK_BYTES sizeof("...#0123456789ab")

struct expansion {
    struct out text;
    jmp_buf when_full;
};

typedef int demangler(const char *name, int options, demangle_callbackref write, void *context);

/* Back-references let a short name expand for hours, and the demanglers have no way to stop. */
static void write_piece(const char *piece, size_t size_bytes, void *context)
{
    struct expansion *expansion = context;

    out_bytes(&expansion->text, piece, size_bytes);
    if (expansion->text.size_bytes > EXPANDED_MAX_BYTES)
        longjmp(expansion->when_full, 1);
}

static bool expand(demangler *run, int options, const char *name, struct expansion *expansion)
{
    expansion->text.size_bytes = 0;
    if (setjmp(expansion->when_full))
        return true;
    return run(name, options, write_piece, expansion) && expansion->text.size_bytes;
}

/* The character that a Rust escape such as $LT$ or $uf6$ stands for, or 0. */
static uint32_t read_rust_escape(const char *text, const char **end)
{
    static const char *const named[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                        ">$GT$", "($LP$", ")$RP$", ",$C$"};

    for (size_t i = 0; i < ARRAY_LEN(named); i++) {
        const char *escape = &named[i][1];

        if (!strncmp(text, escape, strlen(escape))) {
            *end = text + strlen(escape);
            return (uint32_t)named[i][0];
        }
    }

    size_t digits = text[1] == 'u' ? strspn(text + 2, "0123456789abcdef") : 0;
    if (digits < 2 || digits > 6 || text[2 + digits] != '$')
        return 0;

    uint32_t code = (uint32_t)strtoul(text + 2, NULL, 16);
    *end = text + digits + 3;
    return code >= ' ' && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? code : 0;
}

/* At an escape beyond ASCII libiberty gives up, and copies the rest of the identifier. */
static void finish_rust_escapes(struct out *name)
{
    const char *from = strstr(out_string(name), "$u");

    if (!from)
        return;

    char *to = name->data + (from - name->data);
    while (*from) {
        const char *end = from;
        uint32_t code = *from == '$' ? read_rust_escape(from, &end) : 0;

        if (code) {
            to += utf8_encode(to, code);
            from = end;
        } else if (from[0] == '.' && from[1] == '.') {
            *to++ = ':';
            *to++ = ':';
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    name->size_bytes = (size_t)(to - name->data);
}

/* How much of the text at `at` is one token, if that holds an angle bracket that is none. */
static size_t operator_length(const char *name, const char *at)
{
    if (at[0] == '-' && at[1] == '>')
        return 2;
    if (at - name < 8 || memcmp(at - 8, "operator", 8) != 0 || (*at != '<' && *at != '>'))
        return 0;
    return at[1] == at[0] ? 2 : !strncmp(at, "<=>", 3) ? 3 : 1;
}

/* Leaves out what is within more than `most_depth` angle brackets. False if it is still too long.
 */
static bool elide(const char *name, unsigned most_depth, const char *mark, size_t most_bytes,
                  char *text)
{
    size_t length = 0;
    unsigned depth = 0;

    for (const char *at = name; *at;) {
        size_t step = operator_length(name, at);
        bool opens = !step && *at == '<', closes = !step && *at == '>' && depth;

        step = max_u64(step, 1);
        depth -= closes;
        if (length + step + MARK_BYTES > most_bytes)
            return false;
        if (depth <= most_depth) {
            memcpy(text + length, at, step);
            length += step;
        }
        if (opens && depth++ == most_depth) {
            length = (size_t)(stpcpy(text + length, mark) - text);
            mark = "...";
        }
        at += step;
    }
    text[length] = '\0';
    return !depth;
}

/* The same in every run, so that profiles can be compared. */
static void make_mark(char mark[MARK_BYTES], const char *name, size_t length)
{
    snprintf(mark, MARK_BYTES, "...#%012" PRIx64,
             lzma_crc64((const uint8_t *)name, length, 0) >> 16);
}

static void keep_ends(const char *name, size_t length, const char *mark, char *text)
{
    size_t head = SHORTENED_BYTES / 2, tail = length - SHORTENED_BYTES / 2;

    while (head && (name[head] & 0xc0) == 0x80)
        head--;
    while (tail < length && (name[tail] & 0xc0) == 0x80)
        tail++;
    snprintf(text, NAME_MAX_BYTES, "%.*s%s...%.*s", (int)head, name, mark, (int)(length - tail),
             name + tail);
}

/* `name` ends in a NUL if it `is_demangled`. */
static void fit(const char *name, size_t length, bool is_demangled, char *text)
{
    char mark[MARK_BYTES];

    if (length < NAME_MAX_BYTES) {
        memcpy(text, name, length);
        text[length] = '\0';
        return;
    }
    make_mark(mark, name, length);
    for (unsigned depth = MAX_KEPT_DEPTH + 1; is_demangled && depth--;)
        if (elide(name, depth, mark, depth ? SHORTENED_BYTES : NAME_MAX_BYTES, text))
            return;
    keep_ends(name, length, mark, text);
}

/* Its end is not known, but the end of the mangled name usually holds the method. */
static void fit_unfinished(const char *start, const char *mangled, size_t length, char *text)
{
    char mark[MARK_BYTES];
    int tail = (int)min_u64(length, SHORTENED_BYTES / 2);
    int head = NAME_MAX_BYTES - (int)MARK_BYTES - tail - (int)strlen(" ...");

    make_mark(mark, mangled, length);
    snprintf(text, NAME_MAX_BYTES, "%.*s%s %s...", head, start, mark, mangled + length - tail);
}

static bool try_demangling(const char *name, size_t length, char *text)
{
    struct expansion expansion = {.text = OUT_MEMORY};
    char mangled[MANGLED_MAX_BYTES];

    memcpy(mangled, name, length);
    mangled[length] = '\0';

    /* Rust's older names are valid C++ names too. The limit would refuse C++ names over 1 KiB. */
    bool is_rust = expand(rust_demangle_callback, DMGL_NO_OPTS, mangled, &expansion);
    bool is_done =
        is_rust || expand(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, mangled, &expansion);
    if (is_done && expansion.text.size_bytes > EXPANDED_MAX_BYTES) {
        fit_unfinished(out_string(&expansion.text), mangled, length, text);
    } else if (is_done) {
        if (is_rust)
            finish_rust_escapes(&expansion.text);
        fit(out_string(&expansion.text), expansion.text.size_bytes, true, text);
    }
    is_done &= !expansion.text.error;
    out_free(&expansion.text);
    return is_done;
}

const char *demangle(const char *name, char text[NAME_MAX_BYTES])
{
    const char *version = strchr(name, '@');
    bool has_version = version && version > name &&
                       (version[1] == '@' || (version[1] >= 'A' && version[1] <= 'Z'));
    size_t length = has_version ? (size_t)(version - name) : strlen(name);
    bool is_mangled = name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');

    if (!is_mangled || length >= MANGLED_MAX_BYTES || !try_demangling(name, length, text))
        fit(name, length, false, text);
    return text;
}

#include "tests/unit/support/seeded.h"

#include <locale.h>
#include <wchar.h>

#include "core/escape.h"

typedef void escaper(struct out *, const char *, size_t);

static void known_spellings(void **state)
{
    (void)state;
    static const struct {
        escaper *escape;
        const char *text, *expected;
    } cases[] = {
        {escape_text, "é \"\\\t\n\033[2J\x7f", "é \"\\\\t\\n\\x1b[2J\\x7f"},
        {escape_text, "\xc2\x9b\xe2\x80\xa8\xff\xc3", "\\xc2\\x9b\\xe2\\x80\\xa8\\xff\\xc3"},
        {escape_quoted, "a\"\\", "\"a\\\"\\\\\""},
        {escape_json, "<\"\\\n\x01\xff😀", "\"<\\\"\\\\\\n\\u0001\\\\xff😀\""},
        {escape_json_in_html, "</script>", "\"\\u003c/script>\""},
        {escape_csv, "plain", "plain"},
        {escape_csv, "a,\"b\"\n", "\"a,\"\"b\"\"\\n\""},
        {escape_csv, " =1+1", "' =1+1"},
        {escape_csv, "@a;b", "\"'@a;b\""},
        {escape_xml, "<a b='&\"'>\x01", "&lt;a b=&#39;&amp;&quot;&#39;&gt;\\x01"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct out out = OUT_MEMORY;

        cases[i].escape(&out, cases[i].text, strlen(cases[i].text));
        assert_string_equal(out_string(&out), cases[i].expected);
        out_free(&out);
    }
}

/* Mostly the bytes at which UTF-8 and the languages have their edges. */
static void make_text(uint64_t *seed, unsigned char *text, size_t size_bytes)
{
    static const char edges[] = "\"\\<>',\n\033\x7f\x80\x8f\x90\x9f\xa0\xae\xbf\xc0\xc2\xe0\xe2\xed"
                                "\xef\xf0\xf4\xf5";

    for (size_t i = 0; i < size_bytes; i++)
        text[i] = seeded_below(seed, 4) ? (unsigned char)edges[seeded_below(seed, sizeof(edges))]
                                        : (unsigned char)seeded_next(seed);
}

static void decoding_agrees_with_libc(void **state)
{
    (void)state;
    uint64_t seed = 1;

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int i = 0; i < 300000; i++) {
        unsigned char text[4];
        size_t size_bytes = 1 + seeded_below(&seed, 4);
        wchar_t wide = 0;
        uint32_t code;

        make_text(&seed, text, size_bytes);

        size_t length = mbrtowc(&wide, (char *)text, size_bytes, &(mbstate_t){0});
        /* glibc accepts more than Unicode has, and gives a NUL no length. */
        length = length > 4 || wide > 0x10ffff ? 0 : max_u64(length, 1);
        assert_int_equal(utf8_decode((char *)text, size_bytes, &code), length);
        if (length)
            assert_int_equal(code, wide);
    }
}

static void check_is_text(const struct out *out, const char *forbidden)
{
    for (size_t at = 0, length; at < out->size_bytes; at += length) {
        uint32_t code;

        length = utf8_decode(out->data + at, out->size_bytes - at, &code);
        assert_true(length > 0 && code >= ' ' && (code < 0x7f || code > 0x9f) && code != 0x202e);
        assert_null(strchr(forbidden, out->data[at]));
    }
}

static void check_is_one_string(const struct out *out)
{
    size_t at = 1;

    while (at < out->size_bytes && out->data[at] != '"')
        at += out->data[at] == '\\' ? 2 : 1;
    assert_int_equal(at, out->size_bytes - 1);
}

static void any_bytes_stay_text(void **state)
{
    (void)state;
    static const struct {
        escaper *escape;
        const char *forbidden;
        bool is_string;
    } languages[] = {
        {escape_text, "", false},         {escape_quoted, "", true}, {escape_json, "", true},
        {escape_json_in_html, "<", true}, {escape_csv, "", false},   {escape_xml, "<>\"'", false},
    };
    struct out out = OUT_MEMORY;
    uint64_t seed = 1;

    for (size_t i = 0; i < 60000; i++) {
        unsigned char text[16];
        size_t which = i % ARRAY_LEN(languages);

        make_text(&seed, text, sizeof(text));
        out.size_bytes = 0;
        languages[which].escape(&out, (char *)text, sizeof(text));
        check_is_text(&out, languages[which].forbidden);
        if (languages[which].is_string)
            check_is_one_string(&out);
    }
    out_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_spellings),
        cmocka_unit_test(decoding_agrees_with_libc),
        cmocka_unit_test(any_bytes_stay_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

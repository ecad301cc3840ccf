/*
 * The project's JSON writer. It places the commas and escapes the text.
 *
 *     struct json json = {.out = out};
 *     json_open(&json, NULL);
 *     json_string(&json, "type", "exit");
 *     json_open_array(&json, "argv");
 *     json_string(&json, NULL, "ls");
 *     json_close_array(&json);
 *     json_close_line(&json);
 *
 * `key` is NULL at the top and in an array. It is written as it is, so it is never untrusted.
 */
#pragma once

#include "core/datetime.h"
#include "core/digits.h"
#include "core/escape.h"
#include "core/out.h"

/* So that a literal key costs a store or two, and no strlen(). */
#define JSON_INLINE static inline __attribute__((always_inline))

struct json {
    struct out *out;
    bool is_in_html; /* escapes '<' too, so that no string can end a <script> */
    bool needs_comma;
};

/*
 * Begins a value of at most `value_bytes`, and returns where it goes: pass its end to out_commit().
 * NULL after a failure.
 */
JSON_INLINE char *json_reserve(struct json *json, const char *key, size_t value_bytes)
{
    char *at = out_reserve(json->out, sizeof(",\"\":") + (key ? strlen(key) : 0) + value_bytes);

    if (!at)
        return NULL;
    if (json->needs_comma)
        *at++ = ',';
    json->needs_comma = true;
    return key ? put_str(put_str(put_str(at, "\""), key), "\":") : at;
}

/* Begins a value that the caller then writes to `json->out`. */
JSON_INLINE void json_key(struct json *json, const char *key)
{
    char *at = json_reserve(json, key, 0);

    if (at)
        out_commit(json->out, at);
}

/* A value that is JSON already; or, with no key, whole members. */
JSON_INLINE void json_raw(struct json *json, const char *key, const char *text, size_t size_bytes)
{
    json_key(json, key);
    out_bytes(json->out, text, size_bytes);
}

JSON_INLINE void json_open(struct json *json, const char *key)
{
    json_raw(json, key, "{", 1);
    json->needs_comma = false;
}

JSON_INLINE void json_close(struct json *json)
{
    out_char(json->out, '}');
    json->needs_comma = true;
}

/* Ends an object of JSON Lines. */
JSON_INLINE void json_close_line(struct json *json)
{
    out_bytes(json->out, "}\n", 2);
    json->needs_comma = false;
}

JSON_INLINE void json_open_array(struct json *json, const char *key)
{
    json_raw(json, key, "[", 1);
    json->needs_comma = false;
}

JSON_INLINE void json_close_array(struct json *json)
{
    out_char(json->out, ']');
    json->needs_comma = true;
}

JSON_INLINE void json_u64(struct json *json, const char *key, uint64_t value)
{
    char *at = json_reserve(json, key, DIGITS_MAX);

    if (at)
        out_commit(json->out, put_u64(at, value));
}

JSON_INLINE void json_i64(struct json *json, const char *key, int64_t value)
{
    char *at = json_reserve(json, key, DIGITS_MAX);

    if (at)
        out_commit(json->out, put_i64(at, value));
}

/* In RFC 3339. */
JSON_INLINE void json_time(struct json *json, const char *key, struct datetime *cache,
                           int64_t unix_ns)
{
    char *at = json_reserve(json, key, DATETIME_TEXT_BYTES + 2);

    if (at)
        out_commit(json->out, put_str(put_rfc3339(put_str(at, "\""), cache, unix_ns), "\""));
}

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
/* With at most `decimals` of them, up to 9, and no trailing zeroes. null if it is not finite. */
void json_double(struct json *json, const char *key, double value, unsigned decimals);
/* An untrusted key, for the value that follows with a `key` of NULL. */
void json_escaped_key(struct json *json, const char *key);

/* Any bytes. */
JSON_INLINE void json_text(struct json *json, const char *key, const char *text, size_t size_bytes)
{
    json_key(json, key);
    (json->is_in_html ? escape_json_in_html : escape_json)(json->out, text, size_bytes);
}

/* NULL gives null. */
JSON_INLINE void json_string(struct json *json, const char *key, const char *text)
{
    if (text)
        json_text(json, key, text, strlen(text));
    else
        json_null(json, key);
}

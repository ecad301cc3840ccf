/*
 * The fields of a saved line. The file is untrusted: one that is absent, of another type or out of
 * range reads as 0, false or NULL. Texts last as long as their object.
 */
#pragma once

#include "flow/explanation.h"

/* json-c's. Its header and core/json.h cannot meet, since each has a json_bool. */
struct json_object;
struct json_tokener;

struct json_tokener *fields_new_parser(void);
void fields_free_parser(struct json_tokener *parser);
/* NULL unless the text, which has a NUL after it, is one value. */
struct json_object *fields_parse(struct json_tokener *parser, const char *text, size_t length);
void fields_free(struct json_object *line);

const struct json_object *field_object(const struct json_object *object, const char *key);
/* An array's length, and its elements. */
size_t field_count(const struct json_object *object, const char *key);
const struct json_object *field_element(const struct json_object *object, const char *key,
                                        size_t index);
bool field_has_number(const struct json_object *object, const char *key);
int64_t field_i64(const struct json_object *object, const char *key);
uint64_t field_u64(const struct json_object *object, const char *key);
uint32_t field_u32(const struct json_object *object, const char *key);
bool field_bool(const struct json_object *object, const char *key);
const char *field_string(const struct json_object *object, const char *key);
/* Cut to fit, and padded with NULs. */
void field_copy(const struct json_object *object, const char *key, char *to, size_t size_bytes);

/* These replace the contents of `out`. The second makes a text safe for a terminal. */
void field_text(const struct json_object *object, const char *key, struct out *out);
void field_escaped(const struct json_object *object, const char *key, struct out *out);
/* An array of strings, each with a NUL after it. */
void field_words(const struct json_object *object, const char *key, struct out *out);

bool fields_have_explanation(const struct json_object *line);
void fields_read_explanation(const struct json_object *line, struct explanation *explanation);

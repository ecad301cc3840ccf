#include "flow/read/fields.h"

#include <json-c/json.h>

#include "core/escape.h"
#include "waits/names.h"

struct json_tokener *fields_new_parser(void)
{
    struct json_tokener *parser = json_tokener_new();

    if (parser)
        json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    return parser;
}

void fields_free_parser(struct json_tokener *parser)
{
    json_tokener_free(parser);
}

struct json_object *fields_parse(struct json_tokener *parser, const char *text, size_t length)
{
    json_tokener_reset(parser);
    /* The NUL tells the parser that no more will come. */
    return json_tokener_parse_ex(parser, text, (int)length + 1);
}

void fields_free(struct json_object *line)
{
    json_object_put(line);
}

static struct json_object *field_of(const struct json_object *object, const char *key,
                                    json_type type)
{
    struct json_object *value;

    return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type)
               ? value
               : NULL;
}

const struct json_object *field_object(const struct json_object *object, const char *key)
{
    return field_of(object, key, json_type_object);
}

size_t field_count(const struct json_object *object, const char *key)
{
    const struct json_object *array = field_of(object, key, json_type_array);

    return array ? json_object_array_length(array) : 0;
}

const struct json_object *field_element(const struct json_object *object, const char *key,
                                        size_t index)
{
    const struct json_object *array = field_of(object, key, json_type_array);

    return array ? json_object_array_get_idx(array, index) : NULL;
}

bool field_has_number(const struct json_object *object, const char *key)
{
    return field_of(object, key, json_type_int);
}

int64_t field_i64(const struct json_object *object, const char *key)
{
    return json_object_get_int64(field_of(object, key, json_type_int));
}

uint64_t field_u64(const struct json_object *object, const char *key)
{
    int64_t value = field_i64(object, key);

    return value < 0 ? 0 : (uint64_t)value;
}

uint32_t field_u32(const struct json_object *object, const char *key)
{
    uint64_t value = field_u64(object, key);

    return value > UINT32_MAX ? 0 : (uint32_t)value;
}

bool field_bool(const struct json_object *object, const char *key)
{
    return json_object_get_boolean(field_of(object, key, json_type_boolean));
}

const char *field_string(const struct json_object *object, const char *key)
{
    return json_object_get_string(field_of(object, key, json_type_string));
}

void field_copy(const struct json_object *object, const char *key, char *to, size_t size_bytes)
{
    const char *text = field_string(object, key);

    memset(to, 0, size_bytes);
    if (text)
        memcpy(to, text, strnlen(text, size_bytes - 1));
}

void field_text(const struct json_object *object, const char *key, struct out *out)
{
    struct json_object *text = field_of(object, key, json_type_string);

    out->size_bytes = 0;
    if (text)
        out_bytes(out, json_object_get_string(text), (size_t)json_object_get_string_len(text));
}

void field_escaped(const struct json_object *object, const char *key, struct out *out)
{
    struct json_object *text = field_of(object, key, json_type_string);

    out->size_bytes = 0;
    if (text)
        escape_text(out, json_object_get_string(text), (size_t)json_object_get_string_len(text));
}

void field_words(const struct json_object *object, const char *key, struct out *out)
{
    const struct json_object *words = field_of(object, key, json_type_array);

    out->size_bytes = 0;
    for (size_t i = 0; words && i < json_object_array_length(words); i++) {
        struct json_object *word = json_object_array_get_idx(words, i);

        if (json_object_is_type(word, json_type_string)) {
            out_str(out, json_object_get_string(word));
            out_char(out, '\0');
        }
    }
}

bool fields_have_explanation(const struct json_object *line)
{
    return field_of(line, "stack", json_type_array) || field_of(line, "why", json_type_object);
}

static void read_waker(const struct json_object *object, struct waker *waker)
{
    const char *kind = field_string(object, "kind");

    waker->kind = WAKER_INTERRUPT;
    for (size_t i = 0; kind && i < WAKER_KIND_COUNT; i++)
        if (!strcmp(kind, waker_kind_names[i]))
            waker->kind = (enum waker_kind)i;
    waker->pid = field_u32(object, "pid");
    waker->tid = field_u32(object, "tid");
    waker->slept_ns = field_u64(object, "after_ns");
    waker->is_lower_bound = field_bool(object, "lower_bound");
    field_copy(object, waker->kind == WAKER_THREAD ? "comm" : "device", waker->name,
               sizeof(waker->name));
    field_words(object, "stack", &waker->stack);
    field_escaped(object, "in", &waker->slept_in);
}

void fields_read_explanation(const struct json_object *line, struct explanation *explanation)
{
    const struct json_object *why = field_of(line, "why", json_type_object), *sleeper = line;

    field_words(line, "stack", &explanation->stack);
    explanation->has_times = why;
    explanation->times = (struct wait_sums){.runqueue_ns = field_u64(why, "runqueue_ns"),
                                            .disk_ns = field_u64(why, "disk_ns"),
                                            .asleep_ns = field_u64(why, "asleep_ns"),
                                            .throttled_ns = field_u64(line, "throttled_ns")};
    explanation->waker_count = 0;
    while (explanation->waker_count < WAIT_HOPS &&
           (sleeper = field_of(sleeper, "woken_by", json_type_object)))
        read_waker(sleeper, &explanation->wakers[explanation->waker_count++]);
}

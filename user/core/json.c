#include "core/json.h"

#include <math.h>

/* Up to here a double holds every whole number. */
#define EXACT_LIMIT 9e15

void json_null(struct json *json, const char *key)
{
    json_raw(json, key, "null", strlen("null"));
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_key(json, key);
    out_str(json->out, value ? "true" : "false");
}

void json_double(struct json *json, const char *key, double value, unsigned decimals)
{
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    json_key(json, key);

    double size = value < 0 ? -value : value;
    if (size >= EXACT_LIMIT) {
        out_printf(json->out, "%.0f", value);
        return;
    }

    uint64_t scale = powers_of_ten[decimals], whole = (uint64_t)size;
    uint64_t fraction = (uint64_t)((size - (double)whole) * (double)scale * 2 + 1) / 2;
    whole += fraction / scale;
    fraction %= scale;
    if (value < 0 && (whole || fraction))
        out_char(json->out, '-');
    out_u64(json->out, whole);
    if (!fraction)
        return;
    for (; fraction % 10 == 0; fraction /= 10)
        decimals--;
    out_char(json->out, '.');
    out_u64_padded(json->out, fraction, decimals, '0');
}

void json_escaped_key(struct json *json, const char *key)
{
    json_string(json, NULL, key);
    out_char(json->out, ':');
    json->needs_comma = false;
}

#include "core/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <strings.h>

#include "core/digits.h"
#include "core/util.h"

struct unit_suffix {
    const char *name;
    uint64_t scale;
};

#define MINUTE (60 * NS_PER_SEC)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define TIB (1024 * GIB)

static const struct unit_suffix time_units[] = {
    {"", NS_PER_SEC},  {"ns", 1},         {"us", NS_PER_US}, {"µs", NS_PER_US},
    {"ms", NS_PER_MS}, {"s", NS_PER_SEC}, {"m", MINUTE},     {"min", MINUTE},
    {"h", HOUR},       {"d", DAY},        {"w", 7 * DAY},    {NULL, 0},
};

static const struct unit_suffix size_units[] = {
    {"", 1},      {"b", 1},    {"k", KIB},   {"kb", KIB},  {"kib", KIB},
    {"m", MIB},   {"mb", MIB}, {"mib", MIB}, {"g", GIB},   {"gb", GIB},
    {"gib", GIB}, {"t", TIB},  {"tb", TIB},  {"tib", TIB}, {NULL, 0},
};

static int read_digits(const char **text, uint64_t *value)
{
    for (*value = 0; isdigit((unsigned char)**text); ++*text)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return -ERANGE;
    return 0;
}

int parse_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return -EINVAL;

    int error = read_digits(&text, value);
    return error ? error : *text ? -EINVAL : 0;
}

static int parse_scaled(const char *text, const struct unit_suffix *unit, uint64_t *value)
{
    bool has_digits = isdigit((unsigned char)*text);
    uint64_t whole, numerator = 0, denominator = 1;

    if (read_digits(&text, &whole))
        return -ERANGE;
    if (*text == '.') {
        for (text++; isdigit((unsigned char)*text); text++) {
            has_digits = true;
            if (denominator < powers_of_ten[18]) {
                numerator = numerator * 10 + (uint64_t)(*text - '0');
                denominator *= 10;
            }
        }
    }
    text += *text == ' ';
    while (unit->name && strcasecmp(unit->name, text) != 0)
        unit++;
    if (!has_digits || !unit->name)
        return -EINVAL;

    __uint128_t total =
        (__uint128_t)whole * unit->scale + (__uint128_t)numerator * unit->scale / denominator;
    /* Half the range, so that callers can add it to a clock reading. */
    if (total > INT64_MAX)
        return -ERANGE;
    *value = (uint64_t)total;
    return 0;
}

int parse_duration(const char *text, uint64_t *duration_ns)
{
    return parse_scaled(text, time_units, duration_ns);
}

int parse_size(const char *text, uint64_t *size_bytes)
{
    return parse_scaled(text, size_units, size_bytes);
}

static char *put_tenths(char *at, uint64_t tenths)
{
    at = put_u64(at, tenths / 10);
    *at++ = '.';
    *at++ = (char)('0' + tenths % 10);
    return at;
}

size_t format_duration(char *text, uint64_t duration_ns)
{
    char *at;

    /* The bounds are where rounding would give 1000.0. */
    if (duration_ns < 1000)
        at = put_str(put_u64(text, duration_ns), " ns");
    else if (duration_ns < 999950)
        at = put_str(put_tenths(text, (duration_ns + 50) / 100), " us");
    else if (duration_ns < 999950000)
        at = put_str(put_tenths(text, (duration_ns + 50000) / 100000), " ms");
    else
        at = put_str(put_tenths(text, (duration_ns / 50000000 + 1) / 2), " s");
    *at = '\0';
    return (size_t)(at - text);
}

size_t format_size(char *text, uint64_t size_bytes)
{
    static const char *const names[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    unsigned shift = 0;
    uint64_t tenths;

    for (;; shift += 10) {
        __uint128_t rounded = ((__uint128_t)size_bytes * 20 >> shift) + 1;

        tenths = (uint64_t)(rounded / 2);
        if (rounded / 2 < 10240)
            break;
    }

    bool is_whole = !(size_bytes & ((UINT64_C(1) << shift) - 1));
    char *at = is_whole ? put_u64(text, size_bytes >> shift) : put_tenths(text, tenths);
    at = put_str(at, names[shift / 10]);
    *at = '\0';
    return (size_t)(at - text);
}

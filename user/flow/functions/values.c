#include "flow/functions/values.h"

#include <errno.h>
#include <stdlib.h>

#include "core/escape.h"
#include "core/log.h"
#include "probes/instruction.h"
#include "symbols/usdt.h"

#define TYPE_NAMES "int, uint, long, ulong, bool, char, ptr, str, float and double"
#define LEAST_GUESSED_ADDRESS (UINT64_C(1) << 32)

static bool parse_type(const char *text, size_t length, struct parameter *parameter)
{
    static const struct {
        const char *name;
        enum type_kind kind;
        uint32_t size_bytes;
    } types[] = {
        {"int", TYPE_SIGNED, 4},     {"uint", TYPE_UNSIGNED, 4},    {"long", TYPE_SIGNED, 8},
        {"ulong", TYPE_UNSIGNED, 8}, {"bool", TYPE_BOOL, 1},        {"char", TYPE_CHAR, 1},
        {"ptr", TYPE_POINTER, 8},    {"str", TYPE_CHAR_POINTER, 8}, {"float", TYPE_FLOAT, 4},
        {"double", TYPE_FLOAT, 8},
    };

    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (strlen(types[i].name) == length && !memcmp(types[i].name, text, length)) {
            *parameter =
                (struct parameter){.kind = types[i].kind, .size_bytes = types[i].size_bytes};
            return true;
        }
    }
    return false;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " ");
}

/* Returns what follows the parameter, or NULL. */
static const char *parse_parameter(const char *text, struct intern *strings,
                                   struct parameter *parameter)
{
    size_t length = strcspn(text, " ,)");

    if (!parse_type(text, length, parameter))
        return NULL;
    text = skip_blanks(text + length);
    length = strcspn(text, " ,)");
    if (length)
        parameter->name = intern_get(strings, intern_bytes(strings, text, length), NULL);
    return skip_blanks(text + length);
}

int values_parse_types(const char *text, size_t *length, struct intern *strings,
                       struct signature *signature)
{
    const char *open = strrchr(text, '('), *close = open ? strchr(open, ')') : NULL;
    const char *rest = close ? skip_blanks(close + 1) : NULL;

    *length = strlen(text);
    /* These are names: main.(*T).Run, operator(). */
    if (!close || (*rest != '=' && (*rest || close == open + 1)))
        return 0;
    *length = (size_t)(open - text);
    *signature = (struct signature){0};

    const char *at = skip_blanks(open + 1);
    while (at && at != close && signature->count < SIGNATURE_MAX_PARAMETERS) {
        at = parse_parameter(at, strings, &signature->parameters[signature->count++]);
        if (at && at != close)
            at = *at == ',' ? skip_blanks(at + 1) : NULL;
    }

    const char *result = *rest ? skip_blanks(rest + 1) : NULL;
    if (at == close && (!result || parse_type(result, strlen(result), &signature->result))) {
        signature_place_as_c(signature);
        return 1;
    }
    log_error("'%s': expected NAME(TYPE [NAME], ...)[=TYPE] with at most %d of " TYPE_NAMES, text,
              SIGNATURE_MAX_PARAMETERS);
    return -EINVAL;
}

void values_of_usdt(const char *arguments, struct signature *signature)
{
    struct usdt_argument argument;

    *signature = (struct signature){0};
    while (signature->count < SIGNATURE_MAX_PARAMETERS && usdt_next_argument(&arguments, &argument))
        signature->parameters[signature->count++] =
            (struct parameter){.kind = argument.is_float          ? TYPE_FLOAT
                                       : argument.is_signed       ? TYPE_SIGNED
                                       : argument.size_bytes == 8 ? TYPE_CHAR_POINTER
                                                                  : TYPE_UNSIGNED,
                               .size_bytes = argument.size_bytes};
}

void values_plan(struct value_format *format, bool wants_texts, struct value_capture *capture)
{
    static const uint8_t places[] = {[PARAMETER_UNKNOWN] = VALUE_NOWHERE,
                                     [PARAMETER_IN_REGISTER] = VALUE_IN_REGISTER,
                                     [PARAMETER_ON_STACK] = VALUE_ON_STACK,
                                     [PARAMETER_IS_RESULT] = VALUE_IS_RESULT,
                                     [PARAMETER_CONSTANT] = VALUE_CONSTANT};

    *capture = (struct value_capture){.count = format->count};
    for (uint8_t i = 0; i < format->count; i++) {
        const struct parameter *parameter = &format->parameters[i];

        capture->places[i] = places[parameter->place];
        capture->at[i] = parameter->place == PARAMETER_IN_REGISTER
                             ? instruction_register_word((unsigned)parameter->at)
                             : parameter->at;
        if (wants_texts && parameter->kind == TYPE_CHAR_POINTER &&
            capture->text_count < CAPTURE_MAX_TEXTS)
            capture->texts[capture->text_count++] = i;
    }
    format->text_count = capture->text_count;
    memcpy(format->texts, capture->texts, sizeof(format->texts));
}

static bool looks_like_text(const char *text, size_t length)
{
    uint32_t code = 0;

    /* The last character may be cut. */
    for (size_t at = 0, step; at < length; at += step) {
        step = utf8_decode(text + at, length - at, &code);
        if (!step)
            return at > 3 && length - at < 4;
        if (code < ' ' && code != '\n' && code != '\t' && code != '\r')
            return false;
    }
    return length;
}

/* One byte more than is shown was read, and then a NUL, so that a cut can be told. */
static bool write_text(struct out *out, const struct value_format *format, size_t index,
                       const struct captured_values *values, size_t size_bytes)
{
    const uint8_t *slot = memchr(format->texts, (int)index, format->text_count);
    size_t number = slot ? (size_t)(slot - format->texts) : 0;
    size_t start = sizeof(*values) + number * values->text_bytes;
    int stored = values->text_lengths[number];

    if (!slot || stored <= 0 || start + (size_t)stored > size_bytes)
        return false;

    const char *text = (const char *)values + start;
    bool is_cut = stored == values->text_bytes && stored > 1;
    size_t length = (size_t)stored - 1 - is_cut;
    if (format->guesses && !looks_like_text(text, length))
        return false;
    escape_quoted(out, text, length);
    out_str(out, is_cut ? "..." : "");
    return true;
}

static void write_float(struct out *out, uint64_t bits, uint32_t size_bytes)
{
    double wide;
    float narrow;

    memcpy(&wide, &bits, sizeof(wide));
    memcpy(&narrow, &bits, sizeof(narrow));
    if (size_bytes == sizeof(narrow))
        out_printf(out, "%.7g", narrow);
    else if (size_bytes == sizeof(wide))
        out_printf(out, "%.15g", wide);
    else
        out_char(out, '?');
}

int64_t values_number(const struct parameter *parameter, uint64_t bits)
{
    unsigned spare = parameter->size_bytes && parameter->size_bytes < sizeof(bits)
                         ? 8 * ((unsigned)sizeof(bits) - parameter->size_bytes)
                         : 0;

    return parameter->kind == TYPE_SIGNED ? (int64_t)(bits << spare) >> spare
                                          : (int64_t)(bits << spare >> spare);
}

static void write_number(struct out *out, const struct parameter *parameter, uint64_t bits)
{
    int64_t value = values_number(parameter, bits);

    for (uint32_t i = 0; i < parameter->enumerator_count; i++) {
        const struct enumerator *named = &parameter->enumerators[i];

        if (values_number(parameter, named->value) == value) {
            escape_text(out, named->name, strlen(named->name));
            return;
        }
    }
    if (parameter->kind == TYPE_BOOL)
        out_str(out, value ? "true" : "false");
    else if (parameter->kind == TYPE_CHAR && value >= ' ' && value <= '~')
        out_printf(out, "'%c'", (int)value);
    else if (parameter->kind == TYPE_SIGNED)
        out_i64(out, value);
    else
        out_u64(out, (uint64_t)value);
}

static void write_pointer(struct out *out, uint64_t address, bool is_guess)
{
    if (is_guess && address < LEAST_GUESSED_ADDRESS) {
        out_u64(out, address);
    } else if (address) {
        out_str(out, "0x");
        out_hex(out, address);
    } else {
        out_str(out, "NULL");
    }
}

void values_write(struct out *out, const struct value_format *format,
                  const struct captured_values *values, size_t size_bytes)
{
    for (size_t i = 0; i < format->count; i++) {
        const struct parameter *parameter = &format->parameters[i];

        out_str(out, i ? ", " : "");
        if (parameter->name) {
            escape_text(out, parameter->name, strlen(parameter->name));
            out_char(out, '=');
        }
        if (parameter->kind == TYPE_OTHER)
            out_str(out, "{...}");
        else if (values->unread >> i & 1)
            out_char(out, '?');
        else if (parameter->kind == TYPE_FLOAT)
            write_float(out, values->values[i], parameter->size_bytes);
        else if (parameter->kind != TYPE_POINTER && parameter->kind != TYPE_CHAR_POINTER)
            write_number(out, parameter, values->values[i]);
        else if (!write_text(out, format, i, values, size_bytes))
            write_pointer(out, values->values[i], format->guesses);
    }
    if (format->has_more)
        out_str(out, format->count ? ", ..." : "...");
}

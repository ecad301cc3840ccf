/* Redis: RESP2, RESP3 and inline commands. */
#include "requests/protocols/protocol.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define UNKNOWN_LABEL "(unknown command)"
#define UNKNOWN_REPLY "ERR unknown command"
#define MAX_NAME_BYTES 32
/* Enough for a command's name and its first argument, or for the start of an error. */
#define LEAST_KEPT_BYTES 48
#define MAX_NUMBER (UINT64_C(1) << 40)
#define TYPE_INLINE 1

enum command_kind {
    COMMAND_PLAIN,
    COMMAND_STARTS_STREAM,
};

static bool is_among(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (**names == *name && !strcmp(name, *names))
            return true;
    return false;
}

static bool starts_with(const struct kept_bytes *kept, const char *start)
{
    return kept->size_bytes >= strlen(start) && !strncasecmp(kept->data, start, strlen(start));
}

/* In capitals. Empty unless it could be a command's name. */
static size_t read_name(const struct kept_bytes *kept, char name[MAX_NAME_BYTES + 1])
{
    size_t length = 0;

    for (; length < kept->size_bytes && kept->data[length] != ' '; length++) {
        char letter = kept->data[length];

        if (letter >= 'a' && letter <= 'z')
            letter -= 'a' - 'A';
        if (length == MAX_NAME_BYTES ||
            ((letter < 'A' || letter > 'Z') && letter != '.' && letter != '_' && letter != '-')) {
            length = 0;
            break;
        }
        name[length] = letter;
    }
    name[length] = '\0';
    return length;
}

static int end_command(struct dialogue *dialogue)
{
    static const char *const streaming[] = {"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "MONITOR",
                                            "SYNC",      "PSYNC",      NULL};
    /* These get no reply, or several. We may have missed the command that began the stream. */
    static const char *const within_streams[] = {"UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE",
                                                 NULL};
    static const char *const with_passwords[] = {"AUTH",   "HELLO",    "MIGRATE", "ACL",
                                                 "CONFIG", "SENTINEL", NULL};
    const struct kept_bytes *kept = &dialogue->requests.kept;
    char name[MAX_NAME_BYTES + 1];

    /* The server ignores an empty command. */
    if (!dialogue->requests.resp.string_count)
        return 0;

    size_t length = read_name(kept, name);
    if (is_among(name, within_streams) || (name[0] == 'C' && starts_with(kept, "CLIENT REPLY ")) ||
        (name[0] == 'R' &&
         (starts_with(kept, "REPLCONF ACK ") || starts_with(kept, "REPLCONF GETACK "))))
        return -ENOTSUP;

    struct open_request *request = dialogue_open(dialogue);
    if (!request)
        return -ENOMEM;
    request->kind = is_among(name, streaming) ? COMMAND_STARTS_STREAM : COMMAND_PLAIN;
    open_request_label(request, length ? "" : UNKNOWN_LABEL, name, length);
    if (dialogue->commons->text_bytes && length && !is_among(name, with_passwords))
        open_request_text(dialogue, request, kept->data, kept->size_bytes);
    return 0;
}

/* A script's error is any text, so only a first word that is all capitals is taken for a code. */
static size_t error_code_bytes(const struct kept_bytes *kept)
{
    size_t length = 0;

    while (length < kept->size_bytes && kept->data[length] >= 'A' && kept->data[length] <= 'Z')
        length++;
    return length == kept->size_bytes || kept->data[length] == ' ' ? length : 0;
}

static int end_reply(struct dialogue *dialogue)
{
    const struct kept_bytes *kept = &dialogue->responses.kept;
    struct open_request *request = dialogue->first;
    uint8_t type = dialogue->responses.resp.first_type;
    bool starts_stream = request && request->kind == COMMAND_STARTS_STREAM;

    if (type == '>' && !starts_stream)
        return 0;
    if (!request)
        return -EPROTO;
    if (type == '-' || type == '!') {
        open_request_fail(request, kept->data, error_code_bytes(kept));
        starts_stream = false;
        /* What was taken for a command may be a password, typed in the wrong place. */
        if (starts_with(kept, UNKNOWN_REPLY)) {
            open_request_label(request, UNKNOWN_LABEL, "", 0);
            free(request->text);
            request->text = NULL;
            request->text_bytes = 0;
        }
    }
    dialogue_answer(dialogue);
    return starts_stream ? -ENOTSUP : 0;
}

static int end_value(struct dialogue *dialogue, struct dialogue_side *side)
{
    if (--side->resp.values_left)
        return 0;
    side->is_inside = false;
    return side == &dialogue->requests ? end_command(dialogue) : end_reply(dialogue);
}

static size_t most_kept_bytes(const struct dialogue *dialogue)
{
    return max_u64(LEAST_KEPT_BYTES, min_u64(dialogue->commons->text_bytes, DIALOGUE_KEPT_BYTES));
}

static bool has_number(uint8_t type)
{
    return type == '$' || type == '*' || type == '!' || type == '=' || type == '%' || type == '~' ||
           type == '>' || type == '|';
}

static int begin_line(struct dialogue *dialogue, struct dialogue_side *side, uint8_t type)
{
    struct resp_reader *reader = &side->resp;
    bool is_request = side == &dialogue->requests;

    if (!side->is_inside) {
        side->is_inside = true;
        side->kept.size_bytes = 0;
        *reader = (struct resp_reader){.values_left = 1};
        if (is_request)
            dialogue->message_start = dialogue->now;
        if (is_request && type != '*')
            type = TYPE_INLINE;
    } else if (is_request && type != '$') {
        return -EPROTO;
    }
    if (!is_request && !has_number(type) && (!type || !strchr("+-:_#,(", type)))
        return -EPROTO;
    /* Attributes come before the value that they describe. */
    if (!reader->first_type || (reader->first_type == '|' && reader->values_left == 1))
        reader->first_type = type;
    reader->type = type;
    reader->number = 0;
    reader->is_negative = false;
    return 0;
}

static int end_line(struct dialogue *dialogue, struct dialogue_side *side)
{
    struct resp_reader *reader = &side->resp;
    uint8_t type = reader->type;

    reader->type = 0;
    if (!has_number(type) || reader->is_negative)
        return end_value(dialogue, side);
    if (type == '$' || type == '!' || type == '=') {
        reader->skip_bytes = reader->number + strlen("\r\n");
        reader->keeps_string = type == '!' || side == &dialogue->requests;
        if (reader->keeps_string && reader->string_count)
            dialogue_keep(side, " ", 1, most_kept_bytes(dialogue));
        reader->string_count += reader->keeps_string;
        return 0;
    }
    reader->values_left += type == '%' || type == '|' ? 2 * reader->number : reader->number;
    if (reader->values_left > MAX_NUMBER)
        return -EPROTO;
    return type == '|' ? 0 : end_value(dialogue, side);
}

/* Returns how many bytes it used, or a negative errno. */
static long take_line(struct dialogue *dialogue, struct dialogue_side *side, const uint8_t *data,
                      size_t size_bytes)
{
    struct resp_reader *reader = &side->resp;
    size_t at = 0;

    for (bool is_number = has_number(reader->type); at < size_bytes && data[at] != '\n'; at++) {
        uint8_t byte = data[at];

        if (byte == '\r')
            continue;
        if (!is_number) {
            bool is_command = reader->type == TYPE_INLINE && (byte != ' ' || reader->string_count);

            reader->string_count |= is_command;
            if (is_command || reader->type == '-')
                dialogue_keep(side, &byte, 1, most_kept_bytes(dialogue));
        } else if (byte == '-') {
            reader->is_negative = true;
        } else if (isdigit(byte) && reader->number < MAX_NUMBER) {
            reader->number = reader->number * 10 + byte - '0';
        } else {
            return -EPROTO;
        }
    }
    if (at == size_bytes)
        return (long)at;

    int error = end_line(dialogue, side);
    return error ? error : (long)at + 1;
}

static long take_string(struct dialogue *dialogue, struct dialogue_side *side, const uint8_t *data,
                        size_t size_bytes)
{
    struct resp_reader *reader = &side->resp;
    size_t used_bytes = min_u64(size_bytes, reader->skip_bytes);

    reader->keeps_string &= data != NULL;
    if (reader->keeps_string && reader->skip_bytes > 2)
        dialogue_keep(side, data, min_u64(used_bytes, reader->skip_bytes - 2),
                      most_kept_bytes(dialogue));
    reader->skip_bytes -= used_bytes;
    if (reader->skip_bytes)
        return (long)used_bytes;

    int error = data && data[used_bytes - 1] != '\n' ? -EPROTO : end_value(dialogue, side);
    return error ? error : (long)used_bytes;
}

static int take(struct dialogue *dialogue, struct dialogue_side *side, const uint8_t *data,
                size_t size_bytes)
{
    struct resp_reader *reader = &side->resp;

    while (size_bytes) {
        long used_bytes;

        if (reader->skip_bytes)
            used_bytes = take_string(dialogue, side, data, size_bytes);
        else if (!data)
            return -EMSGSIZE;
        else if (reader->type)
            used_bytes = take_line(dialogue, side, data, size_bytes);
        else if (!(used_bytes = begin_line(dialogue, side, *data)))
            used_bytes = reader->type != TYPE_INLINE;
        if (used_bytes < 0)
            return (int)used_bytes;
        if (data)
            data += used_bytes;
        size_bytes -= (size_t)used_bytes;
    }
    return 0;
}

int redis_take_request(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    return take(dialogue, &dialogue->requests, data, size_bytes);
}

int redis_take_response(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    return take(dialogue, &dialogue->responses, data, size_bytes);
}

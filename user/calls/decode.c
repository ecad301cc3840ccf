#include "calls/decode.h"

#include <fcntl.h>
#include <netinet/in.h>

#include "calls/constants.h"
#include "calls/structs.h"
#include "core/escape.h"

struct decoder {
    struct call_text *text;
    struct descriptors *descriptors;
    struct items items;
    const __u64 *values;
    bool is_compat;
    struct out *directory; /* the subject that a relative path may follow, or NULL */
    unsigned subject_count;
};

void call_text_clear(struct call_text *text)
{
    text->args.size_bytes = text->path.size_bytes = text->address.size_bytes = 0;
    text->other_path.size_bytes = 0;
    text->fd = -1;
    text->disk = 0;
    text->is_incomplete = false;
}

void call_text_free(struct call_text *text)
{
    out_free(&text->args);
    out_free(&text->path);
    out_free(&text->other_path);
    out_free(&text->address);
}

static void write_hex_number(struct out *out, uint64_t value)
{
    if (value > 9)
        out_str(out, "0x");
    out_hex(out, value);
}

static void write_pointer(struct out *out, uint64_t value)
{
    if (value)
        write_hex_number(out, value);
    else
        out_str(out, "NULL");
}

static size_t string_bytes(const struct item *item)
{
    return strnlen(item_data(item), item->size_bytes);
}

static void write_quoted(struct out *out, const struct item *item, size_t size_bytes)
{
    escape_quoted(out, item_data(item), size_bytes);
    if (item->flags & ITEM_CUT)
        out_str(out, "...");
}

/* The argument's next item, or NULL if there is none or its memory was absent. */
static const struct item *take(struct decoder *decoder, unsigned arg)
{
    const struct item *item = items_take(&decoder->items, arg);

    if (item && (item->flags & ITEM_FAULTED)) {
        decoder->text->is_incomplete = true;
        return NULL;
    }
    return item;
}

static const struct descriptor *write_descriptor(struct out *out, struct descriptors *descriptors,
                                                 struct items *items, unsigned arg, int fd)
{
    const struct item *item = items_peek(items);

    if (item && item->arg == arg && item->op == CAPTURE_FILE)
        descriptors_learn(descriptors, items_next(items));

    const struct descriptor *descriptor = descriptors_find(descriptors, fd);
    if (descriptor)
        out_bytes(out, descriptor->label.data, descriptor->label.size_bytes);
    else
        out_i64(out, fd);
    return descriptor;
}

/* Where the name of the next thing that the call acts on goes. NULL after the second. */
static struct out *next_subject(struct decoder *decoder)
{
    struct out *subjects[] = {&decoder->text->path, &decoder->text->other_path};

    if (decoder->subject_count == ARRAY_LEN(subjects))
        return NULL;
    subjects[decoder->subject_count]->size_bytes = 0;
    return subjects[decoder->subject_count++];
}

static void decode_descriptor(struct decoder *decoder, enum arg_type type, unsigned arg)
{
    struct call_text *text = decoder->text;
    int fd = (int)decoder->values[arg];

    if (type == A_DIRFD && fd == AT_FDCWD) {
        out_str(&text->args, "AT_FDCWD");
        return;
    }

    const struct descriptor *descriptor =
        write_descriptor(&text->args, decoder->descriptors, &decoder->items, arg, fd);
    struct out *subject = fd < 0 ? NULL : next_subject(decoder);
    decoder->directory = type == A_DIRFD ? subject : NULL;
    if (subject == &text->path)
        text->fd = fd;
    if (subject && descriptor)
        out_bytes(subject, descriptor->path.data, descriptor->path.size_bytes);
    if (subject == &text->path && descriptor)
        out_bytes(&text->other_path, descriptor->socket_path.data,
                  descriptor->socket_path.size_bytes);
}

static void note_path(struct decoder *decoder, const char *name, size_t size_bytes)
{
    struct out *path = decoder->directory ? decoder->directory : next_subject(decoder);

    decoder->directory = NULL;
    if (!path)
        return;
    if (size_bytes && name[0] == '/')
        path->size_bytes = 0;
    if (size_bytes && path->size_bytes && path->data[path->size_bytes - 1] != '/')
        out_char(path, '/');
    out_bytes(path, name, size_bytes);
}

static void decode_string(struct decoder *decoder, enum arg_type type, unsigned arg)
{
    const struct item *item = take(decoder, arg);

    if (item)
        write_quoted(&decoder->text->args, item, string_bytes(item));
    else
        write_pointer(&decoder->text->args, decoder->values[arg]);
    if (type != A_PATH)
        return;
    /* Without the name, the directory alone would pass for the file. */
    if (!item && decoder->values[arg] && decoder->directory)
        decoder->directory->size_bytes = 0;
    note_path(decoder, item ? item_data(item) : "", item ? string_bytes(item) : 0);
}

static void decode_argv(struct decoder *decoder, unsigned arg)
{
    struct out *out = &decoder->text->args;
    const struct item *item;

    out_char(out, '[');
    for (unsigned count = 0; (item = items_take(&decoder->items, arg)); count++) {
        out_str(out, count ? ", " : "");
        decoder->text->is_incomplete |= item->flags & ITEM_FAULTED;
        if (count == CAPTURE_MAX_STRINGS || (item->flags & ITEM_FAULTED))
            out_str(out, "...");
        else
            write_quoted(out, item, string_bytes(item));
    }
    out_char(out, ']');
}

static void decode_struct(struct decoder *decoder, enum arg_type type, unsigned arg)
{
    struct out *out = &decoder->text->args;
    const struct item *item = take(decoder, arg);
    uint32_t count = arg + 1 < CALL_ARGS ? (uint32_t)decoder->values[arg + 1] : 0;

    if (item && type == A_POLLFDS) {
        out_char(out, '[');
        if (count)
            write_struct(out, type, item);
        out_str(out, count > 1 ? ", ...]" : "]");
    } else if (!item || !write_struct(out, type, item)) {
        write_pointer(out, decoder->values[arg]);
    } else if (type == A_ADDRESS) {
        write_struct(&decoder->text->address, type, item);
        if (!decoder->text->other_path.size_bytes)
            write_socket_path(&decoder->text->other_path, item_data(item), item->size_bytes);
    }
}

/* Buffers appear only with -s. A message may have an address as well. */
static bool decode_buffer(struct decoder *decoder, unsigned arg)
{
    struct out *out = &decoder->text->args;
    size_t start = out->size_bytes;

    for (const struct item *item; (item = items_peek(&decoder->items)) && item->arg == arg;) {
        if (!take(decoder, arg))
            continue;
        out_str(out, out->size_bytes > start ? ", " : "");
        if (item->op != CAPTURE_MESSAGE_NAME)
            write_quoted(out, item, item->size_bytes);
        else if (write_struct(out, A_ADDRESS, item))
            write_struct(&decoder->text->address, A_ADDRESS, item);
    }
    return out->size_bytes > start;
}

static void decode_number(const struct decoder *decoder, enum arg_type type, unsigned arg)
{
    struct out *out = &decoder->text->args;
    uint64_t value = decoder->values[arg];

    switch (type) {
    case A_INT:
        out_i64(out, (int)value);
        break;
    case A_UINT:
        out_u64(out, (unsigned)value);
        break;
    case A_LONG:
        out_i64(out, decoder->is_compat ? (int)value : (int64_t)value);
        break;
    case A_OFFSET:
        if (decoder->is_compat && arg + 1 < CALL_ARGS)
            value |= decoder->values[arg + 1] << 32;
        out_i64(out, (int64_t)value);
        break;
    case A_SIZE:
        out_u64(out, value);
        break;
    case A_POINTER:
        write_pointer(out, value);
        break;
    case A_MODE:
    case A_CREATE_MODE:
        out_printf(out, "%#03o", (unsigned)value & 0177777);
        break;
    case A_SIGNAL:
        write_signal(out, (unsigned)value);
        break;
    default:
        write_hex_number(out, value);
    }
}

static bool creates_file(uint64_t flags)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/* Returns false for an argument that is not shown. */
static bool decode_argument(struct decoder *decoder, enum arg_type type, unsigned arg)
{
    uint64_t previous = arg ? decoder->values[arg - 1] : 0;

    if (type == A_SOCKET_OPTION && (int)previous != SOL_SOCKET)
        type = (int)previous == IPPROTO_TCP ? A_TCP_OPTION : A_INT;
    if (type >= A_FIRST_CONSTANT)
        write_constant(&decoder->text->args, type, decoder->values[arg]);
    else if (type >= A_FIRST_OUTPUT || (type == A_CREATE_MODE && !creates_file(previous)))
        return false;
    else if (type < A_FD)
        decode_number(decoder, type, arg);
    else if (type <= A_SOCKET)
        decode_descriptor(decoder, type, arg);
    else if (type <= A_STRING)
        decode_string(decoder, type, arg);
    else if (type == A_ARGV)
        decode_argv(decoder, arg);
    else if (type < A_DATA)
        decode_struct(decoder, type, arg);
    else
        return decode_buffer(decoder, arg);
    return true;
}

void decode_entry(struct call_text *text, struct descriptors *descriptors,
                  const struct call_entry *entry, size_t size_bytes)
{
    const struct syscall *call = syscall_at(entry->header.detail);
    struct decoder decoder = {
        .text = text,
        .descriptors = descriptors,
        .items = items_of(entry, size_bytes, sizeof(*entry), entry->item_bytes),
        .values = entry->args,
        .is_compat = call->is_compat,
    };

    call_text_clear(text);
    if (entry->header.detail % CALL_NUMBERS == CALL_UNKNOWN)
        out_printf(&text->args, "number=%#x", entry->number);
    for (unsigned i = 0, arg = 0; i < CALL_ARGS && arg < CALL_ARGS && call->args[i]; i++) {
        size_t before = text->args.size_bytes;

        if (before)
            out_bytes(&text->args, ", ", 2);
        if (!decode_argument(&decoder, call->args[i], arg))
            text->args.size_bytes = before;
        arg += call->args[i] == A_OFFSET && call->is_compat ? 2 : 1;
    }

    const struct item *disk = items_next(&decoder.items);
    if (disk && disk->op == CAPTURE_DISK && disk->size_bytes == sizeof(text->disk))
        memcpy(&text->disk, item_data(disk), sizeof(text->disk));
}

/* Without printf, since half of a non-blocking server's reads may fail. */
static void write_named_error(struct out *out, int error)
{
    out_str(out, "-1 ");
    out_str(out, errno_name(error));
    out_str(out, " (");
    out_str(out, errno_description(error));
    out_char(out, ')');
}

static void write_error(struct out *out, int error)
{
    if (errno_name(error))
        write_named_error(out, error);
    else
        out_printf(out, "-1 (error %d)", error);
}

static void write_output(struct out *out, enum arg_type type, const struct item *item)
{
    size_t before = out->size_bytes;

    out_char(out, ' ');
    if (item->op == CAPTURE_TEXT)
        write_quoted(out, item, string_bytes(item));
    else if (item->op >= CAPTURE_DATA && item->op <= CAPTURE_MESSAGE)
        write_quoted(out, item, item->size_bytes);
    else if (!write_struct(out, type == A_OUT_MESSAGE ? A_ADDRESS : type, item))
        out->size_bytes = before;
}

bool decode_exit(struct out *result, struct descriptors *descriptors, const struct call_exit *exit,
                 size_t size_bytes)
{
    const struct syscall *call = syscall_at(exit->header.detail);
    struct items items = items_of(exit, size_bytes, sizeof(*exit), exit->item_bytes);

    if (is_error_result(exit->result)) {
        write_error(result, (int)-exit->result);
        return true;
    }
    if (call->traits & CALL_RETURNS_FD)
        write_descriptor(result, descriptors, &items, CALL_RESULT, (int)exit->result);
    else if (call->traits & CALL_RETURNS_ADDRESS)
        write_hex_number(result, (uint64_t)exit->result);
    else if (items_peek(&items))
        out_i64(result, exit->result);
    else
        return false;
    for (const struct item *item; (item = items_next(&items));) {
        enum arg_type type = item->arg < CALL_ARGS ? call->args[item->arg] : A_END;

        /* A wait that found no child leaves the status unset. */
        if (!(item->flags & ITEM_FAULTED) && (type != A_OUT_STATUS || exit->result))
            write_output(result, type, item);
    }
    return true;
}

struct exec_text decode_exec(const struct exec_record *exec, size_t size_bytes)
{
    struct items items = items_of(exec, size_bytes, sizeof(*exec), exec->item_bytes);
    const struct item *path = items_next(&items), *words = items_next(&items);

    if (!path || !words)
        return (struct exec_text){.path = "", .words = ""};
    return (struct exec_text){item_data(path), item_data(words), string_bytes(path),
                              words->size_bytes, words->flags != 0};
}

void write_words(struct out *out, const char *words, size_t size_bytes, const char *separator,
                 void (*escape)(struct out *, const char *, size_t))
{
    for (size_t at = 0; at < size_bytes;) {
        size_t length = strnlen(words + at, size_bytes - at);

        out_str(out, at ? separator : "");
        escape(out, words + at, length);
        at += length + 1;
    }
}

void complete_exec(struct call_text *text, const struct exec_text *exec)
{
    call_text_clear(text);
    out_bytes(&text->path, exec->path, exec->path_bytes);
    escape_quoted(&text->args, exec->path, exec->path_bytes);
    out_str(&text->args, ", [");
    write_words(&text->args, exec->words, exec->words_bytes, ", ", escape_quoted);
    out_str(&text->args, exec->is_cut ? "...]" : "]");
}

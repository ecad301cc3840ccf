#include "symbols/usdt.h"

#include <stdlib.h>

#include "symbols/image.h"
#include "symbols/object.h"

#define NOTE_USDT 3

static uint64_t padded(uint64_t size_bytes)
{
    return (size_bytes + 3) & ~UINT64_C(3);
}

/* The address, the base and the semaphore come first, and then three strings. */
static bool read_note(struct bytes data, struct usdt_note *note)
{
    const char **strings[] = {&note->provider, &note->name, &note->arguments};
    uint64_t addresses[3], at = sizeof(addresses);

    for (size_t i = 0; i < 3; i++) {
        *strings[i] = bytes_string(data, at);
        if (!*strings[i])
            return false;
        at += strlen(*strings[i]) + 1;
    }
    memcpy(addresses, data.data, sizeof(addresses));
    note->address = addresses[0];
    note->semaphore = addresses[2];
    return true;
}

int object_each_usdt(const struct object *object, usdt_visitor *visit, void *context)
{
    const struct image *image = object_image(object);
    struct bytes notes = image_section(image, ".note.stapsdt", NULL);
    struct usdt_note note;
    Elf64_Nhdr header;
    int result = 0;

    if (image->header.e_ident[EI_CLASS] != ELFCLASS64)
        return 0;
    for (uint64_t at = 0; !result && at + sizeof(header) <= notes.size_bytes;
         at += padded(header.n_descsz)) {
        memcpy(&header, notes.data + at, sizeof(header));
        at += sizeof(header) + padded(header.n_namesz);
        if (at + header.n_descsz <= notes.size_bytes && header.n_type == NOTE_USDT &&
            read_note((struct bytes){notes.data + at, header.n_descsz}, &note))
            result = visit(context, &note);
    }
    return result;
}

bool usdt_next_argument(const char **text, struct usdt_argument *argument)
{
    const char *start = *text + strspn(*text, " "), *end = start;
    char *mark;
    long size = strtol(start, &mark, 10);

    /* On arm64 an operand has spaces within its brackets. */
    for (bool is_inside = false; *end && (is_inside || *end != ' '); end++)
        is_inside = *end == '[' || (is_inside && *end != ']');

    bool is_float = *mark == 'f';
    mark += is_float;

    /* Notes of the oldest kind have no sizes. */
    const char *operand = mark < end && *mark == '@' ? mark + 1 : start;
    bool has_size = operand != start && size && size >= -8 && size <= 8;
    *argument = (struct usdt_argument){operand, (size_t)(end - operand),
                                       has_size ? (unsigned)labs(size) : sizeof(uint64_t),
                                       has_size && size < 0, has_size && is_float};
    *text = end;
    return end != start;
}

#include "symbols/usdt.h"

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

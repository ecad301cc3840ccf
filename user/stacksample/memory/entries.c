#include "stacksample/memory/entries.h"

#include <stdlib.h>

#include "core/util.h"
#include "probes/sites.h"
#include "symbols/arch.h"

uint8_t argument_word(unsigned argument)
{
#ifdef __x86_64__
    static const uint8_t registers[] = {5, 4, 1, 2};
#else
    static const uint8_t registers[] = {0, 1, 2, 3};
#endif

    return argument ? instruction_register_word(registers[argument - 1]) : NO_REGISTER;
}

/* Whether the straight code from the function's start to the site leaves the arguments alone. */
static bool keeps_arguments(const struct placed_site *entry, struct instruction_decoder *decoder,
                            const struct object *object, uint64_t address)
{
    const struct memory_site *site = &entry->site;
    struct instruction at;

    for (; address < entry->address; address += at.size_bytes) {
        size_t size_bytes = entry->address - address;
        const uint8_t *bytes = object_code(object, address, size_bytes);

        if (!bytes || !instruction_decode(decoder, bytes, size_bytes, address, &at) || !at.is_plain)
            return false;
        if (at.written_word != NO_REGISTER &&
            (at.written_word == site->address || at.written_word == site->size ||
             at.written_word == site->count))
            return false;
    }
    return true;
}

const char *entry_site_find(struct placed_site *entry, struct instruction_decoder *decoder,
                            struct object *object, const struct symbol *symbol)
{
    static const unsigned freedoms[] = {SITES_MOVE_ENTRY, SITES_MOVE_ENTRY | SITES_KEEP_ARGUMENTS};
    struct site_list list = {0};
    const char *problem = NULL;

    for (size_t i = 0; i < ARRAY_LEN(freedoms); i++) {
        /* The entry comes first, and a problem with an exit is none of ours. */
        problem = sites_find(decoder, object, symbol, NULL, freedoms[i], &list);
        if (!list.count)
            continue;
        problem = NULL;
        entry->address = list.sites[0].address;
        entry->site.taken_when = SITE_ALWAYS;
        entry->site.sp_offset = list.sites[0].probe.sp_offset;
        entry->site.base = instruction_register_word(ARCH_NATIVE->sp);
        entry->site.is_stepped = list.sites[0].trap != TRAP_EMULATED;
        if (keeps_arguments(entry, decoder, object, symbol->address))
            break;
    }
    free(list.sites);
    return problem;
}

/* Stubs have no symbols. Each jumps through a GOT slot, and the slot's relocation has the name. */
#include "symbols/plt.h"

#include "core/util.h"
#include "symbols/arch.h"

#define STUB_BYTES 16

static uint64_t slot_of(const struct image *image, const char *section, uint64_t address)
{
    GElf_Shdr header = {0};
    struct bytes stubs = image_section(image, section, &header);
    uint64_t stub_bytes = header.sh_entsize == STUB_BYTES / 2 ? STUB_BYTES / 2 : STUB_BYTES;
    uint64_t offset = (address - header.sh_addr) / stub_bytes * stub_bytes;

    if (offset >= stubs.size_bytes)
        return 0;
    return ARCH_NATIVE->plt_slot(stubs.data + offset,
                                 min_u64(stub_bytes, stubs.size_bytes - offset),
                                 header.sh_addr + offset);
}

static const char *name_of(const struct image *image, const char *section, uint64_t slot)
{
    struct bytes relocations = image_section(image, section, NULL);
    struct bytes symbols = image_section(image, ".dynsym", NULL);
    Elf64_Rela relocation;
    Elf64_Sym symbol;

    for (size_t i = 0; i < relocations.size_bytes / sizeof(relocation); i++) {
        memcpy(&relocation, relocations.data + i * sizeof(relocation), sizeof(relocation));

        size_t index = ELF64_R_SYM(relocation.r_info);
        if (relocation.r_offset != slot || !index || index >= symbols.size_bytes / sizeof(symbol))
            continue;
        memcpy(&symbol, symbols.data + index * sizeof(symbol), sizeof(symbol));
        return bytes_string(image_section(image, ".dynstr", NULL), symbol.st_name);
    }
    return NULL;
}

const char *plt_target(const struct image *image, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    uint64_t slot = 0;

    if (image->header.e_machine != ARCH_NATIVE->machine)
        return NULL;
    for (size_t i = 0; !slot && i < ARRAY_LEN(sections); i++)
        slot = slot_of(image, sections[i], address);

    const char *name = slot ? name_of(image, ".rela.plt", slot) : NULL;
    return name || !slot ? name : name_of(image, ".rela.dyn", slot);
}

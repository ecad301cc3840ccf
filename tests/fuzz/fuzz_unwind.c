/* The input is an ELF file. Its rules are run over a made-up stack, and its addresses are named. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/demangle.h"
#include "symbols/unwind.h"

#define STACK_ADDRESS 0x7000
#define CODE_BYTES 1536

static bool locate(void *object, uint64_t pc, struct code *code)
{
    *code = (struct code){.object = object, .address = pc};
    return true;
}

static void name(struct object *object, uint64_t address)
{
    const char *names[8], *target = object_plt_target(object, address);
    size_t count = object_inlined(object, address, names, ARRAY_LEN(names));
    char text[NAME_MAX_BYTES];
    struct symbol symbol;

    while (count)
        demangle(names[--count], text);
    if (target)
        demangle(target, text);
    if (!object_find_function(object, address, &symbol))
        return;
    demangle(symbol.name, text);
    if (address - symbol.address >= max_u64(symbol.size_bytes, 1))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    static struct stack_page page = {.address = STACK_ADDRESS};
    int fd = memfd_create("input", 0);

    if (write(fd, data, size_bytes) != (ssize_t)size_bytes)
        abort();
    for (uint64_t at = 0; at < STACK_PAGE_BYTES; at += sizeof(at))
        memcpy(page.bytes + at, &(uint64_t){at % 16 ? at % CODE_BYTES : STACK_ADDRESS + at + 32},
               8);

    struct object *object = object_open(fd, "/no/such/folder/input", -1);
    for (uint64_t address = 512; object && address < CODE_BYTES; address += 13) {
        struct unwind_input input = {
            .stack = {.pages = &page, .page_count = 1}, .locate = locate, .context = object};
        enum unwind_end end;
        uint64_t pcs[8];

        for (size_t i = 0; i < REGISTER_COUNT; i++)
            input.registers.values[i] = i == REGISTER_PC ? address : STACK_ADDRESS + 128;
        if (unwind(&input, pcs, ARRAY_LEN(pcs), &end) > ARRAY_LEN(pcs))
            abort();
        name(object, address);
    }
    object_free(object);
    close(fd);
    return 0;
}

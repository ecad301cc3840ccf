#include "symbols/hotspot.h"

#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbols/maps.h"
#include "symbols/object.h"

#define MAX_ROWS 8192
#define TEXT_BYTES 32

struct vm {
    pid_t pid;
    struct object *library;
    uint64_t bias;
};

/* One of the exported arrays, each of whose rows starts its description with a type's name. */
struct rows {
    uint64_t first, stride_bytes, type_name_offset;
};

static void read_memory(const struct vm *vm, uint64_t address, void *data, size_t size_bytes)
{
    struct iovec ours = {data, size_bytes}, theirs = {(void *)address, size_bytes};

    memset(data, 0, size_bytes);
    process_vm_readv(vm->pid, &ours, 1, &theirs, 1, 0);
}

static uint64_t word_at(const struct vm *vm, uint64_t address)
{
    uint64_t word;

    read_memory(vm, address, &word, sizeof(word));
    return word;
}

static const char *text_at(const struct vm *vm, uint64_t pointer_address, char text[TEXT_BYTES])
{
    read_memory(vm, word_at(vm, pointer_address), text, TEXT_BYTES);
    text[TEXT_BYTES - 1] = '\0';
    return text;
}

static uint64_t exported(const struct vm *vm, const char *table, const char *suffix)
{
    char name[64];

    snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, suffix);

    uint64_t address = object_find_export(vm->library, name);
    return address ? word_at(vm, address + vm->bias) : 0;
}

static struct rows rows_of(const struct vm *vm, const char *table)
{
    return (struct rows){exported(vm, table, "s"), exported(vm, table, "EntryArrayStride"),
                         exported(vm, table, "EntryTypeNameOffset")};
}

/* Advances to the next row about JVMFlag, and returns its address; 0 at the end. */
static uint64_t next_flag_row(const struct vm *vm, const struct rows *rows, unsigned *index)
{
    char type[TEXT_BYTES];

    while (*index < MAX_ROWS) {
        uint64_t row = rows->first + (*index)++ * rows->stride_bytes;

        if (!text_at(vm, row + rows->type_name_offset, type)[0])
            break;
        if (!strcmp(type, "JVMFlag"))
            return row;
    }
    return 0;
}

struct flag_layout {
    uint64_t first, count, stride_bytes, name_offset, value_offset;
};

static struct flag_layout read_layout(const struct vm *vm)
{
    struct rows fields = rows_of(vm, "Struct"), types = rows_of(vm, "Type");
    uint64_t name_at = exported(vm, "Struct", "EntryFieldNameOffset");
    uint64_t offset_at = exported(vm, "Struct", "EntryOffsetOffset");
    uint64_t address_at = exported(vm, "Struct", "EntryAddressOffset");
    struct flag_layout layout = {0};
    char name[TEXT_BYTES];
    unsigned index = 0;

    for (uint64_t row; (row = next_flag_row(vm, &fields, &index));) {
        text_at(vm, row + name_at, name);
        if (!strcmp(name, "_name"))
            layout.name_offset = word_at(vm, row + offset_at);
        else if (!strcmp(name, "_addr"))
            layout.value_offset = word_at(vm, row + offset_at);
        else if (!strcmp(name, "flags"))
            layout.first = word_at(vm, word_at(vm, row + address_at));
        else if (!strcmp(name, "numFlags"))
            layout.count = word_at(vm, word_at(vm, row + address_at));
    }
    index = 0;

    uint64_t type = next_flag_row(vm, &types, &index);
    layout.stride_bytes = type ? word_at(vm, type + exported(vm, "Type", "EntrySizeOffset")) : 0;
    return layout;
}

static bool read_flags(const struct vm *vm, struct hotspot_flags *flags)
{
    struct flag_layout layout = read_layout(vm);
    char name[TEXT_BYTES];
    bool is_found = false;

    *flags = (struct hotspot_flags){0};
    for (uint64_t i = 0; i < layout.count && i < MAX_ROWS; i++) {
        uint64_t flag = layout.first + i * layout.stride_bytes;
        bool *setting = NULL, is_negated = true;
        uint8_t value;

        text_at(vm, flag + layout.name_offset, name);
        if (!strcmp(name, "DumpPerfMapAtExit")) {
            flags->has_perfmap = true;
        } else if (!strcmp(name, "DisableAttachMechanism")) {
            setting = &flags->allows_attach;
        } else if (!strcmp(name, "ReduceSignalUsage")) {
            setting = &flags->handles_quit;
        } else if (!strcmp(name, "PreserveFramePointer")) {
            setting = &flags->preserves_frame_pointer;
            is_negated = false;
        }

        uint64_t address = setting ? word_at(vm, flag + layout.value_offset) : 0;
        struct iovec ours = {&value, 1}, theirs = {(void *)address, 1};
        if (address && process_vm_readv(vm->pid, &ours, 1, &theirs, 1, 0) == 1) {
            *setting = (value != 0) != is_negated;
            is_found = true;
        }
    }
    return is_found;
}

static int open_if_libjvm(void *context, const struct mapping *mapping)
{
    const char *slash = strrchr(mapping->path, '/');
    struct vm *vm = context;
    int fd = slash && !strcmp(slash, "/libjvm.so") ? mapping_open(mapping, vm->pid) : -1;
    uint64_t address;

    if (fd < 0)
        return 0;
    vm->library = object_open(fd, mapping->path, -1);
    close(fd);
    /* The mapping starts at a page, and its segment may start later. */
    if (vm->library) {
        uint64_t middle = (mapping->end - mapping->start) / 2;

        if (object_offset_to_address(vm->library, mapping->offset + middle, &address))
            vm->bias = mapping->start + middle - address;
    }
    return 1;
}

bool hotspot_read_flags(pid_t pid, struct hotspot_flags *flags)
{
    struct vm vm = {.pid = pid};

    maps_read(pid, open_if_libjvm, &vm);

    bool is_hotspot = vm.bias && read_flags(&vm, flags);
    object_free(vm.library);
    return is_hotspot;
}

/* All that iotop-bpf parses: diskstats, mountinfo, ADDR:PORT, command lines and path records. */
#include <assert.h>
#include <stdlib.h>

#include "net/listen.h"
#include "io/devices.h"
#include "iotop/names.h"

static void as_path(const uint8_t *data, size_t size_bytes)
{
    static struct names *names;
    struct path_record *record = calloc(1, sizeof(*record) + size_bytes - 1);
    struct out path = OUT_MEMORY;

    if (!names)
        names = names_new();
    assert(names && record);
    record->kind = data[0] & 3;
    record->is_cut = data[0] & 4;
    record->is_detached = data[0] & 8;
    record->header.detail = (__u32)size_bytes - 1 + (data[0] >> 7);
    memcpy(record->names, data + 1, size_bytes - 1);
    if (names_path(names, record, sizeof(*record) + size_bytes - 1, &path))
        assert(strlen(out_string(&path)) == path.size_bytes);
    out_free(&path);
    free(record);
}

static void as_title(const uint8_t *data, size_t size_bytes)
{
    struct process process = {0};

    process_set_cmdline(&process, (const char *)data, size_bytes);
    if (process.cmdline)
        assert(*process_short_title(&process) && strlen(process.cmdline) <= size_bytes);
    free(process.cmdline);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    char *text = strndup((const char *)data, size_bytes);
    struct listen_address address;
    struct mount_line mount;
    struct device device;

    assert(text);
    if (device_parse(text, &device))
        assert(strlen(device.name) < sizeof(device.name));
    if (!listen_parse(text, &address))
        assert(strstr(text, address.host));
    if (mount_line_parse(text, &mount))
        assert(strlen(mount.root) + strlen(mount.place) + strlen(mount.type) < size_bytes);
    free(text);
    as_title(data, size_bytes);
    if (size_bytes)
        as_path(data, size_bytes);
    return 0;
}

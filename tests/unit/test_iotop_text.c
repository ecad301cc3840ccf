/* What iotop-bpf parses, and how it spells its figures. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "iotop/cells.h"

static void figures_fit_their_columns(void **state)
{
    struct period period = {.duration_ns = 2 * NS_PER_SEC};
    struct io_report report = {.period = &period};
    const struct {
        enum unit unit;
        uint64_t value;
        const char *rate, *total;
    } cases[] = {
        {UNIT_BYTES, 0, "0B/s", "0B"},
        {UNIT_BYTES, 1, "0.5B/s", "1B"},
        {UNIT_BYTES, 1999, "1.0K/s", "2.0K"},
        {UNIT_BYTES, 200 * MIB - 1, "100M/s", "200M"},
        {UNIT_BYTES, UINT64_MAX, "8.0E/s", "16.0E"},
        {UNIT_SIZE, 3 * GIB, "3.0G", "3.0G"},
        {UNIT_COUNT, 25000, "12.5k/s", "25.0k"},
        {UNIT_SHARE, NS_PER_SEC, "50%", "1.0s"},
        {UNIT_SHARE, 10 * NS_PER_MS, "0.5%", "10.0ms"},
        {UNIT_DURATION, 0, "-", "-"},
    };

    (void)state;
    for (size_t i = 0; i < 2 * ARRAY_LEN(cases); i++) {
        report.selection.is_total = i % 2;

        struct cell cell = cell_of_value(&report, cases[i / 2].unit, cases[i / 2].value, "/s");
        assert_string_equal(cell.text, i % 2 ? cases[i / 2].total : cases[i / 2].rate);
    }
    for (uint64_t value = 1; value < UINT64_MAX / 2; value += value / 97 + 1)
        assert_in_range(strlen(cell_of_value(&report, UNIT_COUNT, value, "").text), 1,
                        cell_width(&report, COLUMN_READS));
}

static void every_column_is_found_by_both_names(void **state)
{
    (void)state;
    for (int id = 0; id < COLUMN_COUNT; id++) {
        assert_int_equal(column_find(columns[id].name), id);
        assert_int_equal(column_find(columns[id].title), id);
    }
    assert_int_equal(column_find("Disk-Write-Bytes"), COLUMN_DISK_WRITE_BYTES);
    assert_int_equal(column_find("rea"), COLUMN_COUNT);
    assert_int_equal(column_find(""), COLUMN_COUNT);
}

static void diskstats_lines(void **state)
{
    struct device device;

    (void)state;
    assert_true(device_parse(" 259  1 nvme0n1p1 10 1 8589934592 30 40 2 16 60 0 70 80\n", &device));
    assert_string_equal(device.name, "nvme0n1p1");
    assert_int_equal(device.number, 259 << 20 | 1);
    assert_memory_equal(device.last.of,
                        ((uint64_t[]){4096 * GIB, 8192, 10, 40, 70 * NS_PER_MS, 90 * NS_PER_MS}),
                        sizeof(device.last.of));
    assert_false(device_parse("8 0 sda 1 2 3\n", &device));
}

static void only_real_whole_disks_are_summed(void **state)
{
    struct device list[] = {
        {.interval.of[DEVICE_READ_BYTES] = 1},
        {.interval.of[DEVICE_READ_BYTES] = 20, .is_partition = true},
        {.interval.of[DEVICE_READ_BYTES] = 300, .is_virtual = true},
        {.interval.of[DEVICE_READ_BYTES] = 4000},
    };

    (void)state;
    assert_int_equal(
        devices_sum(&(struct devices){.list = list, .count = 4}, false).of[DEVICE_READ_BYTES],
        4001);
}

static void mountinfo_lines(void **state)
{
    char line[] = "36 35 8:3 /sub\\134 /mnt/my\\040disk rw shared:1 master:2 - ext4 /dev/sda3 rw\n";
    char cut[] = "36 35 8:3 / /mnt rw shared:1";
    struct mount_line mount;

    (void)state;
    assert_true(mount_line_parse(line, &mount));
    assert_int_equal(mount.device, 8 << 20 | 3);
    assert_string_equal(mount.root, "/sub\\");
    assert_string_equal(mount.place, "/mnt/my disk");
    assert_string_equal(mount.type, "ext4");
    assert_false(mount_line_parse(cut, &mount));
}

static void assert_path(struct path_record head, const char *text, size_t size_bytes,
                        const char *expected)
{
    struct path_record *record = calloc(1, sizeof(*record) + size_bytes);
    struct names *names = names_new();
    struct out path = OUT_MEMORY;

    *record = head;
    record->header.detail = (__u32)size_bytes;
    memcpy(record->names, text, size_bytes);
    assert_int_equal(names_path(names, record, sizeof(*record) + size_bytes, &path), !!*expected);
    assert_string_equal(out_string(&path), expected);
    out_free(&path);
    names_free(names);
    free(record);
}

static void paths_are_put_in_order(void **state)
{
    struct path_record full = {.kind = PATH_FULL};

    (void)state;
    assert_path(full, "log\0a\0var", 10, "/var/a/log");
    assert_path(full, "", 0, "/");
    assert_path(full, "no end", 6, "");
    assert_path((struct path_record){.is_cut = true}, "log\0a", 6, ".../a/log");
    assert_path((struct path_record){.is_detached = true}, "[eventfd]", 10, "[eventfd]");
    assert_path((struct path_record){.kind = PATH_IN_FILESYSTEM, .id.device = 4095U << 20 | 9},
                "log\0a", 6, "4095:9:/a/log");
}

static void addresses(void **state)
{
    const char *const bad[] = {"",       "80",    "a:",    "a:65536",     "a:-1",
                               "::1:80", "[::1]", "[]:80", "http://a:80", "a :80"};
    struct listen_address address;

    (void)state;
    assert_int_equal(listen_parse("[::1]:65535", &address), 0);
    assert_string_equal(address.host, "::1");
    assert_int_equal(address.port, 65535);
    assert_int_equal(listen_parse(":0", &address), 0);
    assert_string_equal(address.host, "");
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(listen_parse(bad[i], &address), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_fit_their_columns),
        cmocka_unit_test(every_column_is_found_by_both_names),
        cmocka_unit_test(diskstats_lines),
        cmocka_unit_test(only_real_whole_disks_are_summed),
        cmocka_unit_test(mountinfo_lines),
        cmocka_unit_test(paths_are_put_in_order),
        cmocka_unit_test(addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

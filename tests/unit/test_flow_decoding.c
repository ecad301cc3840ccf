/* Syscall arguments and results, from made-up records to the text that strace would print. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cmocka.h>

#include "calls/decode.h"
#include "calls/relatives.h"
#include "flow/path_filter.h"

#define ADDRESS 0x7000

static struct out items, result;
static struct call_text text;
static struct descriptors descriptors;

static int begin(void **state)
{
    (void)state;
    items = result = OUT_MEMORY;
    text = CALL_TEXT_EMPTY;
    return 0;
}

static int end(void **state)
{
    (void)state;
    out_free(&items);
    out_free(&result);
    call_text_free(&text);
    descriptors_clear(&descriptors);
    return 0;
}

static void add(struct item item, const void *data, size_t size_bytes)
{
    item.size_bytes = (uint16_t)size_bytes;
    out_bytes(&items, &item, sizeof(item));
    out_bytes(&items, data, size_bytes);
    out_repeat(&items, '\0', -size_bytes % 8);
}

static void add_string(uint8_t arg, const char *string, uint8_t flags)
{
    add((struct item){.op = CAPTURE_STRING, .arg = arg, .flags = flags}, string,
        flags & ITEM_FAULTED ? 0 : strlen(string) + 1);
}

static void add_file(uint8_t arg, struct file_item file, const void *name, size_t size_bytes)
{
    char data[sizeof(file) + 128];

    memcpy(data, &file, sizeof(file));
    memcpy(data + sizeof(file), name, size_bytes);
    add((struct item){.op = CAPTURE_FILE, .arg = arg}, data, sizeof(file) + size_bytes);
}

static struct out with_items(const void *fixed, size_t size_bytes)
{
    struct out record = OUT_MEMORY;

    out_bytes(&record, fixed, size_bytes);
    out_bytes(&record, out_string(&items), items.size_bytes);
    items.size_bytes = 0;
    return record;
}

static const char *decode(uint32_t index, struct call_entry entry)
{
    entry.header.detail = index;
    entry.item_bytes = (uint16_t)items.size_bytes;

    struct out record = with_items(&entry, sizeof(entry));
    decode_entry(&text, &descriptors, (const void *)record.data, record.size_bytes);
    out_free(&record);
    return out_string(&text.args);
}

#define ARGUMENTS(call, ...) decode(SYS_##call, (struct call_entry){.args = {__VA_ARGS__}})

static const char *result_of(uint32_t index, int64_t value)
{
    struct call_exit exit = {{.detail = index}, value, .item_bytes = (uint32_t)items.size_bytes};
    struct out record = with_items(&exit, sizeof(exit));

    result.size_bytes = 0;
    decode_exit(&result, &descriptors, (const void *)record.data, record.size_bytes);
    out_free(&record);
    return out_string(&result);
}

static void flags_and_modes(void **state)
{
    (void)state;
    add_string(1, "/a", 0);
    assert_string_equal(ARGUMENTS(openat, (uint32_t)AT_FDCWD, ADDRESS, O_WRONLY | O_CREAT, 0644),
                        "AT_FDCWD, \"/a\", O_WRONLY|O_CREAT, 0644");
    add_string(1, "/a", 0);
    assert_string_equal(ARGUMENTS(openat, (uint32_t)AT_FDCWD, ADDRESS, O_CLOEXEC, 0644),
                        "AT_FDCWD, \"/a\", O_RDONLY|O_CLOEXEC");
    assert_string_equal(
        ARGUMENTS(mmap, 0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0ULL, 0),
        "NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0");
    assert_string_equal(ARGUMENTS(kill, (uint32_t)-12, 15), "-12, SIGTERM");
}

static void a_descriptor_keeps_its_name(void **state)
{
    static const char components[] = "a.db\0data";

    (void)state;
    add_file(CALL_RESULT, (struct file_item){.fd = 3, .magic = EXT4_SUPER_MAGIC}, components,
             sizeof(components));
    assert_string_equal(result_of(SYS_openat, 3), "3</data/a.db>");
    assert_string_equal(ARGUMENTS(pread64, 3, ADDRESS, 4096, 8192), "3</data/a.db>, 4096, 8192");
    assert_string_equal(out_string(&text.path), "/data/a.db");
    assert_string_equal(ARGUMENTS(fsync, 3 + NAMED_FILES), "259");
}

static void a_relative_path_follows_its_directory(void **state)
{
    (void)state;
    add_file(0, (struct file_item){.fd = 4, .magic = EXT4_SUPER_MAGIC}, "srv", 4);
    add_string(1, "old", 0);
    add_string(3, "/tmp/new", 0);
    ARGUMENTS(renameat2, 4, ADDRESS, 4, ADDRESS, 0);
    assert_string_equal(out_string(&text.path), "/srv/old");
    assert_string_equal(out_string(&text.other_path), "/tmp/new");
}

static void strings_that_are_odd_cut_or_absent(void **state)
{
    (void)state;
    add_string(0, "a\"\033\xff\n", ITEM_CUT);
    assert_string_equal(ARGUMENTS(chdir, ADDRESS), "\"a\\\"\\x1b\\xff\\n\"...");
    add_string(0, "", ITEM_FAULTED);
    assert_string_equal(ARGUMENTS(chdir, ADDRESS), "0x7000");
    assert_true(text.is_incomplete);
}

static void sockets(void **state)
{
    struct sockaddr_un local = {AF_UNIX, "/run/db.sock"};
    struct file_item tcp = {.fd = 5,
                            .magic = SOCKFS_MAGIC,
                            .family = AF_INET,
                            .protocol = IPPROTO_TCP,
                            .local_port = 40,
                            .remote_port = 22,
                            .local_address = {10, 0, 0, 1},
                            .remote_address = {10, 0, 0, 5}};

    (void)state;
    add_file(0, tcp, "", 0);
    assert_string_equal(ARGUMENTS(close, 5), "5<TCP:[10.0.0.1:40->10.0.0.5:22]>");
    add_file(0, (struct file_item){77, SOCKFS_MAGIC, 6, .family = AF_UNIX}, &local, 15);
    assert_non_null(strstr(ARGUMENTS(close, 6), "/run/db.sock"));
    assert_string_equal(out_string(&text.other_path), "/run/db.sock");
}

static void results(void **state)
{
    (void)state;
    assert_string_equal(result_of(SYS_read, 7), "");
    assert_string_equal(result_of(SYS_openat, -ENOENT), "-1 ENOENT (No such file or directory)");
    assert_string_equal(result_of(SYS_mmap, ADDRESS), "0x7000");
    add((struct item){.op = CAPTURE_FIXED}, (int[]){3, 4}, 2 * sizeof(int));
    assert_string_equal(result_of(SYS_pipe2, 0), "0 [3, 4]");
}

static void near_relatives(void **state)
{
    static struct call_selection selection;

    (void)state;
    assert_null(call_selection_apply(&selection, "accept,io"));
    write_call_relatives(&result, &selection);
    assert_string_equal(out_string(&result), "accept4");
}

static bool kernel_passes(const char *glob, const char *path)
{
    struct path_filter filter = {0};
    uint64_t state = 0, found = 0;

    path_filter_compile(&filter, &glob, 1);
    for (; *path; found |= state)
        state = (state << 1 | filter.starts) & filter.advances[(unsigned char)*path++];
    return !(filter.needs[0] & ~found);
}

static void the_kernels_filter_passes_all_that_match(void **state)
{
    (void)state;
    assert_true(kernel_passes("/etc/*.conf", "/etc/a.conf"));
    assert_false(kernel_passes("/etc/*.conf", "/srv/a.conf"));
    assert_false(kernel_passes("/etc/*.conf", "/etc/a.con"));
    assert_true(kernel_passes("a?[0-9]\\*", "ab1*"));
    assert_true(kernel_passes("pipe*", ""));
    assert_true(kernel_passes("*", ""));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(flags_and_modes),
        TEST(a_descriptor_keeps_its_name),
        TEST(a_relative_path_follows_its_directory),
        TEST(strings_that_are_odd_cut_or_absent),
        TEST(sockets),
        TEST(results),
        TEST(near_relatives),
        TEST(the_kernels_filter_passes_all_that_match),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

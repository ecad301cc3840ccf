/* ELF objects and unwind rules, with this program as the object. */
#include "tests/unit/support/seeded.h"

#include <dwarf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/cfi.h"
#include "symbols/foreign.h"
#include "symbols/maps.h"
#include "symbols/object.h"

struct self {
    int fd;
    uint64_t offset; /* of subject() */
};

static __attribute__((noinline)) int subject(void *context, const struct mapping *mapping)
{
    struct self *self = context;
    uintptr_t pc = (uintptr_t)subject;

    if (pc < mapping->start || pc >= mapping->end)
        return 0;
    *self = (struct self){mapping_open(mapping, getpid()), pc - mapping->start + mapping->offset};
    return 1;
}

/* A copy that can be changed. */
static struct self copy_of_self(void)
{
    struct self self;
    int copy = memfd_create("copy", 0);

    assert_int_equal(maps_read(getpid(), subject, &self), 1);
    while (sendfile(copy, self.fd, NULL, MIB) > 0)
        continue;
    close(self.fd);
    return (struct self){copy, self.offset};
}

static int count_subjects(void *count, const struct symbol *symbol)
{
    *(int *)count += !strcmp(symbol->name, "subject");
    return 0;
}

static void a_function_is_found_with_its_code(void **state)
{
    struct self self = copy_of_self();
    struct object *object = object_open(self.fd, "/self", -1);
    struct symbol symbol, next;
    uint64_t address, offset;
    int count = 0;

    (void)state;
    close(self.fd);
    assert_true(object_offset_to_address(object, self.offset, &address));
    assert_true(object_address_to_offset(object, address, &offset) && offset == self.offset);
    assert_true(object_find_function(object, address + 1, &symbol));
    assert_string_equal(symbol.name, "subject");
    assert_true(!object_find_function(object, address + symbol.size_bytes, &next) ||
                next.address != address);
    assert_memory_equal(object_code(object, address, symbol.size_bytes), (const void *)subject,
                        symbol.size_bytes);
    assert_null(object_code(object, address, GIB));
    assert_int_equal(object_each_function(object, count_subjects, &count), 0);
    assert_int_equal(count, 1);
    assert_int_equal(cfi_rule(object_cfi(object), address)->kind, RULE_CALL);
    object_forget_names(object);
    assert_true(object_find_function(object, address, &symbol));
    object_free(object);
}

static void a_file_that_shrinks_under_us_only_loses_its_names(void **state)
{
    struct self self = copy_of_self();
    struct object *object = object_open(self.fd, "/self", -1);
    const char *inlined[4];
    struct symbol symbol;
    uint64_t address;

    (void)state;
    assert_true(object_offset_to_address(object, self.offset, &address));
    assert_false(object_has_changed(object));
    assert_int_equal(ftruncate(self.fd, 0), 0);
    assert_true(object_has_changed(object));
    assert_false(object_find_function(object, address, &symbol));
    assert_int_equal(object_inlined(object, address, inlined, ARRAY_LEN(inlined)), 0);
    assert_int_equal(cfi_rule(object_cfi(object), address)->kind, RULE_UNKNOWN);
    object_free(object);
    close(self.fd);
}

static void a_cut_file_gives_the_right_name_or_none(void **state)
{
    struct self self = copy_of_self();
    uint64_t seed = 1, address;
    struct symbol symbol;
    unsigned opened = 0;

    (void)state;
    for (off_t size = lseek(self.fd, 0, SEEK_END); size > 0;
         size -= (off_t)seeded_below(&seed, (uint64_t)size / 4 + 1) + 1) {
        assert_int_equal(ftruncate(self.fd, size), 0);

        struct object *object = object_open(self.fd, "/self", -1);
        if (object && object_offset_to_address(object, self.offset, &address)) {
            opened++;
            cfi_rule(object_cfi(object), address);
            if (object_find_function(object, address, &symbol))
                assert_string_equal(symbol.name, "subject");
        }
        object_free(object);
    }
    assert_true(opened > 10);
    close(self.fd);
}

static void foreign_paths_stay_in_their_root(void **state)
{
    char folder[] = "/tmp/tracekit-root-XXXXXX", outside[64];
    int root = foreign_root(0),
        inner = foreign_locate(root, mkdtemp(folder), FOREIGN_LINKS_IN_ROOT);

    (void)state;
    snprintf(outside, sizeof(outside), "%s/file", folder);
    assert_false(mknodat(inner, "file", S_IFREG | 0600, 0) || mkfifoat(inner, "fifo", 0600) ||
                 symlinkat("/file", inner, "in") || symlinkat(outside, inner, "out"));

    int fd = foreign_open(inner, "/../in", FOREIGN_LINKS_IN_ROOT);
    assert_true(fd >= 0);
    assert_int_equal(foreign_open(inner, "/in", FOREIGN_NO_LINKS), -ELOOP);
    assert_int_equal(foreign_open(inner, "/out", FOREIGN_LINKS_IN_ROOT), -ENOENT);
    assert_int_equal(foreign_open(inner, "/fifo", FOREIGN_NO_LINKS), -EINVAL);
    for (const char *const *name = (const char *[]){"file", "fifo", "in", "out", NULL}; *name;
         name++)
        unlinkat(inner, *name, 0);
    assert_false(close(fd) || close(inner) || close(root) || rmdir(folder));
}

/* The rule that linkers give a PLT: the stub has pushed a word once it is 11 bytes in. */
static void a_rule_with_an_expression(void **state)
{
    static const struct rule rule = {RULE_CALL,
                                     11,
                                     {{RULE_PUSH_REGISTER, 7, 8},
                                      {RULE_PUSH_REGISTER, REGISTER_PC, 0},
                                      {RULE_PUSH_CONSTANT, 0, 15},
                                      {DW_OP_and, 0, 0},
                                      {RULE_PUSH_CONSTANT, 0, 11},
                                      {DW_OP_ge, 0, 0},
                                      {RULE_PUSH_CONSTANT, 0, 3},
                                      {DW_OP_shl, 0, 0},
                                      {DW_OP_plus, 0, 0},
                                      {RULE_SET_CFA, 0, 0},
                                      {RULE_LOAD_SAVED, REGISTER_PC, -8}}};
    static const struct rule underflow = {RULE_CALL, 1, {{DW_OP_plus, 0, 0}}};
    static const struct stack_page page = {0x7000, {[0] = 0xaa, [8] = 0xbb}};
    struct stack_copy stack = {.pages = &page, .page_count = 1};
    struct registers callee = {{[7] = 0x7000, [REGISTER_PC] = 0x1010}}, caller;

    (void)state;
    assert_int_equal(rule_apply(&rule, &arch_x86_64, &stack, &callee, &caller), RULE_DONE);
    assert_true(caller.values[REGISTER_PC] == 0xaa && caller.values[7] == 0x7008);
    callee.values[REGISTER_PC] += 11;
    assert_int_equal(rule_apply(&rule, &arch_x86_64, &stack, &callee, &caller), RULE_DONE);
    assert_true(caller.values[REGISTER_PC] == 0xbb && caller.values[7] == 0x7010);
    callee.values[7] = 0x7ff8;
    assert_int_equal(rule_apply(&rule, &arch_x86_64, &stack, &callee, &caller), RULE_NEEDS_MEMORY);
    assert_int_equal(rule_apply(&underflow, &arch_x86_64, &stack, &callee, &caller), RULE_IS_BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_is_found_with_its_code),
        cmocka_unit_test(a_file_that_shrinks_under_us_only_loses_its_names),
        cmocka_unit_test(a_cut_file_gives_the_right_name_or_none),
        cmocka_unit_test(foreign_paths_stay_in_their_root),
        cmocka_unit_test(a_rule_with_an_expression),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

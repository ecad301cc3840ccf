/* What people call processes and cgroups. */
#include "tests/unit/support/seeded.h"

#include <fnmatch.h>
#include <string.h>

#include "core/cgroup.h"
#include "core/process_names.h"

#define ID "c0ffee01234567890123456789012345678901234567890123456789abcdef01"

static void a_glob_matches_as_fnmatch_does(void **state)
{
    static const char *const parts[] = {"a",    "b",    "*",   "?",          "[ab]",
                                        "[!a]", "[]a]", "\\*", "[[:digit:]]"};
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 300; round++) {
        char text[128] = "", *end = text;
        struct name_glob glob;

        for (uint64_t count = seeded_below(&seed, 5); count--;)
            end = stpcpy(end, parts[seeded_below(&seed, ARRAY_LEN(parts))]);
        name_glob_compile(&glob, text);
        for (int i = 0; i < 100; i++) {
            char name[PROCESS_NAME_BYTES] = "";

            for (uint64_t at = seeded_below(&seed, i % 4 ? 5 : PROCESS_NAME_BYTES); at--;)
                name[at] = "ab]*1"[seeded_below(&seed, 5)];
            assert_int_equal(name_glob_matches(&glob, name), !fnmatch(text, name, 0));
        }
    }
}

static void a_cgroup_goes_by_its_container_or_unit(void **state)
{
    static const char *const cases[][2] = {
        {"/system.slice/nginx.service", "nginx.service"},
        {"/system.slice/nginx.service/workers", "nginx.service"},
        {"/user.slice/user@1000.service/app.slice/editor.scope", "editor.scope"},
        {"/system.slice/docker-" ID ".scope/system.slice/cron.service", "c0ffee012345"},
        {"/kubepods/burstable/pod1/" ID, "c0ffee012345"},
        {"/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope"},
        {"/batch/a" ID, "/batch/a" ID},
        {"/", "/"},
    };
    char label[CGROUP_LABEL_BYTES];

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(cgroup_label(cases[i][0], label), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_glob_matches_as_fnmatch_does),
        cmocka_unit_test(a_cgroup_goes_by_its_container_or_unit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

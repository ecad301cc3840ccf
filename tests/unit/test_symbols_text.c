/* The text that the symbols module reads: names, maps and JIT map files. */
#include "tests/unit/support/seeded.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/thread.h"
#include "core/util.h"
#include "symbols/jitmap.h"
#include "symbols/jvm.h"
#include "symbols/maps.h"

static int file_with(const char *text)
{
    int fd = memfd_create("test", 0);

    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    return fd;
}

static void names_are_demangled(void **state)
{
    static const char *const pairs[][2] = {
        {"_ZN4shop4CartIlE4fillEl", "shop::Cart<long>::fill"},
        {"_ZN4shop4CartIlE4fillEl.cold", "shop::Cart<long>::fill"},
        {"_ZNSt6thread4joinEv@@GLIBCXX_3.4.11", "std::thread::join"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"},
        {"_RNvNtCs1234_4shop4cart8checkout", "shop::cart::checkout"},
        {"_ZN4shop15gr$uf6$$udf$e_x17h0123456789abcdefE", "shop::größe_x"},
        {"_ZN44_$LT$Gr$uf6$$udf$e$u20$as$u20$a..$u4e2d$$GT$1f17h0123456789abcdefE",
         "<Größe as a::中>::f"},
        {"memcpy@GLIBC_2.2.5", "memcpy"},
        {"example.com/a@v1.(*T).Run", "example.com/a@v1.(*T).Run"},
        {"_Zzz", "_Zzz"},
        {"", ""},
    };
    char text[NAME_MAX_BYTES];

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        assert_string_equal(demangle(pairs[i][0], text), pairs[i][1]);
}

/* Each template argument is twice the one before it, so the whole name has 2^33 parts. */
static void a_name_that_explodes_is_cut(void **state)
{
    char name[1024] = "_Z1fI1AIiiE", text[NAME_MAX_BYTES];

    (void)state;
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *digit; digit++)
        snprintf(name + strlen(name), 16, "S0_IS%c_S%c_E", *digit, *digit);
    snprintf(name + strlen(name), 16, "Evv");
    assert_int_equal(strlen(demangle(name, text)), NAME_MAX_BYTES - 1);
    assert_memory_equal(text, "f<A<int, int>", 13);
    assert_string_equal(text + NAME_MAX_BYTES - 4, "...");
}

/* Pipeline<Stage<Wide000>, ...>::METHOD, in which argument `odd` differs. */
static void make_long_name(char name[8192], int count, int odd, const char *method)
{
    char *at = stpcpy(name, "_ZN8PipelineI");

    for (int i = 0; i < count; i++)
        at += snprintf(at, 64, "5StageI30%c%029dE", i == odd ? 'X' : 'W', i);
    snprintf(at, 64, "E%sEv", method);
}

static void long_names_keep_their_method_and_stay_apart(void **state)
{
    static const char *const methods[][2] = {
        {"6encode", ">::encode"}, {"6decode", ">::decode"}, {"ls", ">::operator<<"}};
    char name[8192], text[NAME_MAX_BYTES], other[NAME_MAX_BYTES];

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
        make_long_name(name, 100, -1, methods[i][0]);
        demangle(name, text);
        assert_memory_equal(text, "Pipeline<...#", 13);
        assert_string_equal(text + 25, methods[i][1]);
        make_long_name(name, 100, 70, methods[i][0]);
        assert_string_not_equal(demangle(name, other), text);
    }
    make_long_name(name, 40, -1, "6encode");
    assert_null(strchr(demangle(name, text), '#'));
}

static void *demangle_deep_names(void *unused)
{
    static char name[20000], text[NAME_MAX_BYTES], other[NAME_MAX_BYTES];

    for (const char *letter = "PRFIZN"; *letter; letter++) {
        for (size_t length = 8180; length < sizeof(name); length *= 2) {
            memset(stpcpy(name, "_Z1fI"), *letter, length);
            stpcpy(name + 5 + length, "iEvv");
            demangle(name, text);
            name[4000] = 'K';
            if (!strstr(text, "iEvv") || !strcmp(text, demangle(name, other)))
                return name;
        }
    }
    return unused;
}

static void names_too_deep_to_demangle_keep_their_ends(void **state)
{
    pthread_t thread;
    void *failed;

    (void)state;
    assert_int_equal(thread_start_worker(&thread, demangle_deep_names, NULL), 0);
    pthread_join(thread, &failed);
    assert_null(failed);
}

static void java_names_are_shortened(void **state)
{
    char method[] = "java.lang.String[] a.B.run(int, long)", stub[] = "StubRoutines (1)";

    (void)state;
    jvm_shorten_name(method);
    jvm_shorten_name(stub);
    assert_string_equal(method, "a.B.run");
    assert_string_equal(stub, "StubRoutines (1)");
}

static void lines_of_maps(void **state)
{
    char file[] = "7f00-8f00 r-xp 00002000 fe:01 1234      /opt/my app (deleted)\n";
    char anonymous[] = "1000-2000 rwxp 00000000 00:00 0 \n", cut[] = "1000-2000 r-x";
    char data[] = "1000-2000 rw-p 00000000 fe:01 5 /a\n";
    struct mapping mapping;

    (void)state;
    assert_true(maps_parse_line(file, &mapping) && mapping_has_file(&mapping));
    assert_true(mapping.start == 0x7f00 && mapping.end == 0x8f00 && mapping.offset == 0x2000);
    assert_true(mapping.device == makedev(0xfe, 1) && mapping.inode == 1234);
    assert_string_equal(mapping.path, "/opt/my app");
    assert_true(maps_parse_line(anonymous, &mapping) && !mapping_has_file(&mapping));
    assert_false(maps_parse_line(data, &mapping));
    assert_false(maps_parse_line(cut, &mapping));
}

static const char *name_at(const struct jitmap *map, uint64_t address)
{
    static char name[NAME_MAX_BYTES];

    return jitmap_find(map, address, name) ? name : "none";
}

static void map_file_however_it_was_saved(void **state)
{
    struct jitmap *map = jitmap_new(file_with("\xef\xbb\xbf"
                                              "0x1000 0x10 with prefix\r\n\njunk\n5000 0 empty\n"
                                              "6000 10\n2000\t10\ttabs\n3000 10 no end"));

    (void)state;
    assert_true(jitmap_update(map));
    assert_string_equal(name_at(map, 0x100f), "with prefix");
    assert_string_equal(name_at(map, 0x1010), "none");
    assert_string_equal(name_at(map, 0x2000), "tabs");
    assert_string_equal(name_at(map, 0x3000), "no end");
    assert_string_equal(name_at(map, 0x5000), "none");
    assert_string_equal(name_at(map, 0x6000), "none");
    assert_false(jitmap_update(map));
    jitmap_free(map);
}

static void map_file_that_grows_and_is_rewritten(void **state)
{
    int fd = file_with("1000 100 old\n2000 1");
    struct jitmap *map = jitmap_new(fd);

    (void)state;
    jitmap_update(map);
    dprintf(fd, "0 finished\n1080 10 new\n");
    assert_true(jitmap_update(map));
    assert_string_equal(name_at(map, 0x200f), "finished");
    assert_string_equal(name_at(map, 0x1080), "new");
    assert_string_equal(name_at(map, 0x1000), "none");
    lseek(fd, 0, SEEK_SET);
    dprintf(fd, "7000 10 a rewritten file that is longer than the first\n");
    assert_string_equal(name_at(map, 0x1080), "none");
    assert_true(jitmap_update(map));
    assert_string_equal(name_at(map, 0x7000), "a rewritten file that is longer than the first");
    jitmap_free(map);
}

static void map_file_past_its_limit_keeps_the_newest(void **state)
{
    const unsigned count = JITMAP_MAX_ENTRIES + 1000;
    int fd = file_with("");
    FILE *file = fdopen(dup(fd), "w");
    struct jitmap *map = jitmap_new(fd);

    (void)state;
    for (unsigned i = 1; i <= count; i++)
        fprintf(file, "%x0 10 f\n", i);
    fclose(file);
    jitmap_update(map);
    assert_string_equal(name_at(map, 0x10), "none");
    for (uint64_t i = count / 2; i <= count; i += 997)
        assert_string_equal(name_at(map, i * 16), "f");
    jitmap_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(a_name_that_explodes_is_cut),
        cmocka_unit_test(long_names_keep_their_method_and_stay_apart),
        cmocka_unit_test(names_too_deep_to_demangle_keep_their_ends),
        cmocka_unit_test(java_names_are_shortened),
        cmocka_unit_test(lines_of_maps),
        cmocka_unit_test(map_file_however_it_was_saved),
        cmocka_unit_test(map_file_that_grows_and_is_rewritten),
        cmocka_unit_test(map_file_past_its_limit_keeps_the_newest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

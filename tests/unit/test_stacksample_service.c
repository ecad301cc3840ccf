#include "core/util.h"
#include "stacksample/push/service.h"
#include "support/seeded.h"

#define ID "4f1c9e0b7a234f1c9e0b7a234f1c9e0b7a234f1c9e0b7a234f1c9e0b7a23abcd"

static void a_service_is_a_container_a_unit_or_a_name(void **state)
{
    static const char *const cases[][3] = {
        {"/system.slice/nginx.service", "worker", "nginx"},
        {"/system.slice/system-postgresql.slice/postgresql@15-main.service", "x", "postgresql"},
        {"/system.slice/docker-" ID ".scope", "java", "container-4f1c9e0b7a23"},
        {"/system.slice/containerd.service/kubepods/" ID, "java", "container-4f1c9e0b7a23"},
        {"/user.slice/user@1000.service/app.slice/sync.service", "x", "sync"},
        {"/user.slice/user@1000.service/tmux.scope", "make", "make"},
        {"/", "kworker/3:1H", "kworker"},
        {"/", "a{b=c},d&e", "a_b_c__d_e"},
        {"", "", "unknown"},
    };
    char name[SERVICE_NAME_BYTES];

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        service_name(name, cases[i][0], cases[i][1]);
        assert_string_equal(name, cases[i][2]);
        assert_true(service_name_is_valid(name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_service_is_a_container_a_unit_or_a_name)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

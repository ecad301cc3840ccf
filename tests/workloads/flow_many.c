/* 2,000 functions, fn_1000 to fn_2999. Calls each once, says so, and waits for a byte. */
#include "flow_steps.h"

/* clang-format off */
#define TEN(do, n) do(n##0) do(n##1) do(n##2) do(n##3) do(n##4) do(n##5) do(n##6) do(n##7) do(n##8) do(n##9)
#define HUNDRED(do, n) TEN(do, n##0) TEN(do, n##1) TEN(do, n##2) TEN(do, n##3) TEN(do, n##4) \
    TEN(do, n##5) TEN(do, n##6) TEN(do, n##7) TEN(do, n##8) TEN(do, n##9)
#define THOUSAND(do, n) HUNDRED(do, n##0) HUNDRED(do, n##1) HUNDRED(do, n##2) HUNDRED(do, n##3) \
    HUNDRED(do, n##4) HUNDRED(do, n##5) HUNDRED(do, n##6) HUNDRED(do, n##7) HUNDRED(do, n##8) \
    HUNDRED(do, n##9)

#define DEFINE(n) int fn_##n(void) { return n; }
#define LIST(n) fn_##n,

THOUSAND(DEFINE, 1) THOUSAND(DEFINE, 2)

static int (*const functions[])(void) = {THOUSAND(LIST, 1) THOUSAND(LIST, 2)};
/* clang-format on */

int main(void)
{
    for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++)
        functions[i]();
    MUST(write(STDOUT_FILENO, "ready\n", 6));
    wait_for_a_byte();
    return 0;
}

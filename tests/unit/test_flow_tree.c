/* Pairing and the hold-back, from made-up records to a line of words such as "+read0 -read0". */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "flow/holdback.h"
#include "flow/tree.h"
#include "flow/tree_model.h"

#define STACK 0x7000000

enum {
    OUTER,
    INNER
};
static const struct function functions[] = {{"outer", "a.c"}, {"inner", "a.c"}};

static struct call_pool pool;
static struct tree *tree;
static struct holdback *holdback;
static struct out words;
static uint32_t sequences[2 + RECENT_THREADS];

static void note(void *context, const struct event *event)
{
    (void)context;
    if (event->type == EVENT_ENTER || event->type == EVENT_EXIT)
        out_printf(&words, "%s%c%s%u%s%s%s", words.size_bytes ? " " : "",
                   event->type == EVENT_ENTER ? '+' : '-', event->call->name, event->depth,
                   event->flags & WAS_UNWOUND ? "!" : "", event->flags & OUTLIVED_CALLER ? "&" : "",
                   event->flags & BEGAN_EARLIER ? "?" : "");
}

static void begin(uint64_t least_ns)
{
    words = OUT_MEMORY;
    memset(sequences, 0, sizeof(sequences));
    holdback = holdback_new(&pool, least_ns, (struct event_sink){NULL, note});
    tree = tree_new(&pool, functions, ARRAY_LEN(functions),
                    (struct event_sink){holdback, holdback_take});
}

static int end(void **state)
{
    (void)state;
    holdback_free(holdback);
    tree_free(tree);
    call_pool_clear(&pool);
    out_free(&words);
    return 0;
}

static struct record header(uint64_t mono_ns, uint32_t tid, uint8_t type, uint32_t detail)
{
    return (struct record){.mono_ns = mono_ns,
                           .pid = 1,
                           .tid = tid,
                           .sequence = ++sequences[tid],
                           .type = type,
                           .detail = detail};
}

static void function(uint64_t mono_ns, uint32_t kind, uint32_t which, uint64_t position)
{
    struct function_record record = {header(mono_ns, 1, RECORD_FUNCTION, which),
                                     .point.position = position, .kind = kind};

    tree_take(tree, &record.header, sizeof(record));
}

static void enter(uint64_t mono_ns, uint32_t tid, uint32_t number)
{
    struct call_entry record = {.header = header(mono_ns, tid, RECORD_CALL_ENTRY, number),
                                .point.position = STACK - 1000};

    tree_take(tree, &record.header, sizeof(record));
}

static void leave(uint64_t mono_ns, uint32_t tid, uint32_t number, uint64_t entered_ns)
{
    struct call_exit record = {.header = header(mono_ns, tid, RECORD_CALL_EXIT, number),
                               .entered_ns = entered_ns};

    tree_take(tree, &record.header, sizeof(record));
}

static void block(uint64_t mono_ns, uint8_t type, uint64_t made_ns, bool is_foreign)
{
    struct block_record record = {{.mono_ns = mono_ns, .type = type},
                                  {.id = made_ns,
                                   .made_ns = made_ns,
                                   .issued_ns = made_ns,
                                   .pid = 1,
                                   .tid = 1,
                                   .operation = 2,
                                   .is_kernels = is_foreign,
                                   .is_foreign = is_foreign}};

    tree_take(tree, &record.header, sizeof(record));
}

#define assert_words(text) assert_string_equal(out_string(&words), text)

static void an_exit_never_pairs_with_the_entry_before_a_gap(void **state)
{
    (void)state;
    begin(0);
    enter(10, 1, SYS_read);
    sequences[1] += 2;
    leave(40, 1, SYS_read, 30);
    enter(50, 1, SYS_write);
    assert_words("+read0 -read0? +write0");
}

static void threads_that_share_a_place_in_the_cache_stay_apart(void **state)
{
    (void)state;
    begin(0);
    enter(10, 1, SYS_read);
    enter(20, 1 + RECENT_THREADS, SYS_write);
    leave(30, 1, SYS_read, 10);
    leave(40, 1 + RECENT_THREADS, SYS_write, 20);
    assert_words("+read0 +write0 -read0 -write0");
}

static void a_lost_return_is_not_called_unwound(void **state)
{
    (void)state;
    begin(0);
    function(10, SITE_ENTRY, OUTER, STACK);
    function(20, SITE_ENTRY, INNER, STACK - 16);
    function(30, SITE_ENTRY, INNER, STACK - 16);
    sequences[1]++;
    function(50, SITE_RETURN, OUTER, STACK);
    assert_words("+outer0 +inner1 -inner1! +inner1 -outer0");
}

static void a_stack_at_a_higher_address_unwinds_nothing(void **state)
{
    (void)state;
    begin(0);
    function(10, SITE_ENTRY, OUTER, STACK);
    function(20, SITE_ENTRY, INNER, STACK + GIB);
    function(30, SITE_RETURN, INNER, STACK + GIB);
    function(40, SITE_RETURN, OUTER, STACK);
    assert_words("+outer0 +inner1 -inner1 -outer0");
}

static void a_jump_to_the_first_instruction_is_no_call(void **state)
{
    (void)state;
    begin(0);
    function(10, SITE_ENTRY, OUTER, STACK);
    function(20, SITE_REPEAT, OUTER, STACK);
    function(30, SITE_ENTRY, OUTER, STACK);
    function(40, SITE_RETURN, OUTER, STACK);
    assert_words("+outer0 -outer0");
}

static void a_request_stays_with_the_call_that_made_it(void **state)
{
    (void)state;
    begin(0);
    enter(10, 1, SYS_read);
    block(12, RECORD_BLOCK_ISSUE, 11, false);
    leave(20, 1, SYS_read, 10);
    enter(30, 1, SYS_write);
    block(31, RECORD_BLOCK_ISSUE, 15, false);
    block(32, RECORD_BLOCK_DONE, 11, false);
    leave(40, 1, SYS_write, 30);
    assert_words("+read0 +flush1 -read0 +write0 +flush0 -flush1& -write0");
}

static void foreign_requests_show_only_under_a_sync(void **state)
{
    (void)state;
    begin(0);
    enter(10, 1, SYS_read);
    block(11, RECORD_BLOCK_ISSUE, 11, true);
    enter(20, 2, SYS_fsync);
    block(21, RECORD_BLOCK_DONE, 11, true);
    leave(30, 2, SYS_fsync, 20);
    block(31, RECORD_BLOCK_ISSUE, 31, true);
    assert_words("+read0 +fsync0 -flush1? -fsync0");
}

static void min_keeps_the_order_of_threads(void **state)
{
    (void)state;
    begin(100);
    enter(10, 1, SYS_read);
    enter(20, 2, SYS_write);
    enter(30, 3, SYS_close);
    leave(40, 3, SYS_close, 30);
    holdback_advance(holdback, 109);
    assert_words("");
    holdback_advance(holdback, 110);
    assert_words("+read0");
    leave(120, 2, SYS_write, 20);
    leave(130, 1, SYS_read, 10);
    assert_words("+read0 +write0 -write0 -read0");
    assert_int_equal(holdback_hidden_count(holdback), 2);
}

static void fast_calls_do_not_pile_up_behind_an_open_one(void **state)
{
    size_t pooled = 0;

    (void)state;
    begin(NS_PER_SEC);
    enter(1, 1, SYS_read);
    for (uint64_t at = 2; at < 4 * (uint64_t)HOLDBACK_MAX_EVENTS; at += 2) {
        enter(at, 2, SYS_write);
        leave(at + 1, 2, SYS_write, at);
    }
    assert_words("");
    for (const struct call *call = pool.unused; call; call = call->caller)
        pooled++;
    assert_int_equal(pooled, 1);
}

static void a_full_hold_back_prints_the_oldest(void **state)
{
    (void)state;
    begin(NS_PER_SEC);
    enter(1, 1, SYS_read);
    for (uint64_t at = 2; at <= HOLDBACK_MAX_EVENTS; at++)
        tree_take_gap(tree, 0, 1, at);
    assert_words("");
    tree_take_gap(tree, 0, 1, HOLDBACK_MAX_EVENTS + 1);
    leave(HOLDBACK_MAX_EVENTS + 2, 1, SYS_read, 1);
    assert_words("+read0 -read0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_exit_never_pairs_with_the_entry_before_a_gap, end),
        cmocka_unit_test_teardown(threads_that_share_a_place_in_the_cache_stay_apart, end),
        cmocka_unit_test_teardown(a_lost_return_is_not_called_unwound, end),
        cmocka_unit_test_teardown(a_stack_at_a_higher_address_unwinds_nothing, end),
        cmocka_unit_test_teardown(a_jump_to_the_first_instruction_is_no_call, end),
        cmocka_unit_test_teardown(a_request_stays_with_the_call_that_made_it, end),
        cmocka_unit_test_teardown(foreign_requests_show_only_under_a_sync, end),
        cmocka_unit_test_teardown(min_keeps_the_order_of_threads, end),
        cmocka_unit_test_teardown(fast_calls_do_not_pile_up_behind_an_open_one, end),
        cmocka_unit_test_teardown(a_full_hold_back_prints_the_oldest, end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

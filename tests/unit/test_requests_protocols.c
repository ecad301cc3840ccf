#include "tests/unit/support/seeded.h"

#include <errno.h>

#include "bpf/requests/judge.h"
#include "core/out.h"
#include "requests/protocols/protocol.h"
#include "requests/protocols/sql.h"
#include "requests/protocols/statements.h"

/* One read or write. Bytes that were not captured have no data. */
struct turn {
    const char *data;
    size_t size_bytes;
    bool is_request;
};

#define ASK(text)                                                                                  \
    {                                                                                              \
        text, sizeof(text) - 1, true                                                               \
    }
#define REPLY(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1, false                                                              \
    }
#define UNSEEN_REPLY(size_bytes)                                                                   \
    {                                                                                              \
        NULL, size_bytes, false                                                                    \
    }
#define TURNS(...) ((const struct turn[]){__VA_ARGS__, {0}})

static struct out answers;

static void note_answer(struct dialogue *dialogue, struct open_request *request)
{
    (void)dialogue;
    out_printf(&answers, "%s -> %s%s", request->label, request->status,
               request->is_error ? "!" : "");
    if (request->text)
        out_printf(&answers, " [%.*s]", (int)request->text_bytes, request->text);
    out_char(&answers, '\n');
}

static int talk(enum request_protocol protocol, const struct turn *turns, size_t piece_bytes,
                size_t text_bytes)
{
    struct dialogue_commons commons = {note_answer, .text_bytes = text_bytes};
    struct dialogue dialogue = {0};
    int error = 0;

    out_free(&answers);
    answers = OUT_MEMORY;
    dialogue_init(&dialogue, protocol, &commons, NULL);
    for (const struct turn *turn = turns; turn->size_bytes && !error; turn++) {
        for (size_t at = 0; at < turn->size_bytes && !error; at += piece_bytes)
            error = dialogue_take(&dialogue, turn->is_request,
                                  turn->data ? (const uint8_t *)turn->data + at : NULL,
                                  min_u64(piece_bytes, turn->size_bytes - at));
        if (!error && turn->data)
            error = dialogue_pause(&dialogue, turn->is_request);
    }
    if (!error)
        dialogue_end(&dialogue);
    dialogue_release(&dialogue);
    statements_free(dialogue.statements, &commons);
    dialogue_commons_release(&commons);
    assert_int_equal(commons.open_count + commons.statement_bytes, 0);
    return error;
}

/* However the bytes are cut. */
static void expect(enum request_protocol protocol, const struct turn *turns, int error,
                   const char *wanted)
{
    static const size_t pieces_bytes[] = {1, 2, 3, 7, 64, MIB};

    for (size_t i = 0; i < ARRAY_LEN(pieces_bytes); i++) {
        assert_int_equal(talk(protocol, turns, pieces_bytes[i], 0), error);
        assert_string_equal(out_string(&answers), wanted);
    }
}

#define GET(url) "GET " url " HTTP/1.1\r\nHost: a\r\n\r\n"
#define EMPTY(status) "HTTP/1.1 " status " X\r\nContent-Length: 0\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static void http_pairs_in_order(void **state)
{
    (void)state;
    expect(REQUEST_HTTP,
           TURNS(ASK(GET("/a?token=1") "HEAD /b;id=2 HTTP/1.1\r\n\r\n" GET("http://u:p@h/c#d")),
                 REPLY(CHUNKED "11\r\nHTTP/1.1 500 X\r\n\n\r\n0\r\n\r\n"
                               "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n" EMPTY("503")),
                 ASK("POST /d HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 16\r\n\r\n"),
                 REPLY("HTTP/1.1 100 Continue\r\n\r\n"), ASK("GET /no HTTP/1.1"),
                 REPLY(EMPTY("404")), ASK(GET("/e")), REPLY("HTTP/1.0 200 OK\r\n\r\nto the end")),
           0, "GET /a -> 200\nHEAD /b -> 200\nGET h/c -> 503!\nPOST /d -> 404\nGET /e -> 200\n");
}

static void http_hides_what_may_be_a_password_or_a_query(void **state)
{
    (void)state;
    expect(
        REQUEST_HTTP,
        TURNS(ASK(GET("http://h?to=a@secret") GET("http://u:se?cret@h/") GET("http://u:se/cret@h/")
                      GET("http://u:secret@[::1]:80/a") "OPTIONS * HTTP/1.1\r\n\r\nCONNECT h:443 "
                                                        "HTTP/1.1\r\n\r\n"),
              REPLY(EMPTY("200") EMPTY("400") EMPTY("400") EMPTY("200") EMPTY("200") EMPTY("403"))),
        0,
        "GET h -> 200\nGET (malformed URL) -> 400\nGET (malformed URL) -> 400\n"
        "GET [::1]:80/a -> 200\nOPTIONS * -> 200\nCONNECT h:443 -> 403\n");
}

static void http_skips_unseen_bodies(void **state)
{
    (void)state;
    expect(REQUEST_HTTP,
           TURNS(ASK(GET("/a")), REPLY("HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n"),
                 UNSEEN_REPLY(100000), ASK(GET("/b")), REPLY(CHUNKED "5\r\n"), UNSEEN_REPLY(9000),
                 REPLY("x\r\n0\r\n\r\n"), ASK(GET("/c")), REPLY(EMPTY("204"))),
           0, "GET /a -> 200\nGET /b -> 200\nGET /c -> 204\n");
    expect(REQUEST_HTTP,
           TURNS(ASK(GET("/a") GET("/b")), REPLY(CHUNKED), UNSEEN_REPLY(9000),
                 REPLY("x\r\n0\r\n\r\n")),
           -EMSGSIZE, "");
}

static void http_gives_up(void **state)
{
    (void)state;
    expect(REQUEST_HTTP, TURNS(REPLY(EMPTY("200"))), -EPROTO, "");
    expect(REQUEST_HTTP,
           TURNS(ASK("GET /ws HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"),
                 REPLY("HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")),
           -ENOTSUP, "GET /ws -> 101\n");
}

static void redis_pairs_in_order(void **state)
{
    (void)state;
    expect(
        REQUEST_REDIS,
        TURNS(ASK("*2\r\n$4\r\nauth\r\n$6\r\nsecret\r\nPING\r\n*2\r\n$3\r\nGET\r\n$2\r\n\r\n\r\n"
                  "*1\r\n$4\r\nEXEC\r\n*1\r\n$6\r\nsecret\r\n"),
              REPLY("-WRONGPASS no\r\n+PONG\r\n>2\r\n+a\r\n+b\r\n$5\r\n+OK\r\n\r\n"
                    "*3\r\n$-1\r\n%1\r\n:1\r\n*0\r\n-ERR inner\r\n-ERR unknown command 'x'\r\n")),
        0, "AUTH -> WRONGPASS!\nPING -> OK\nGET -> OK\nEXEC -> OK\n(unknown command) -> ERR!\n");
    expect(REQUEST_REDIS,
           TURNS(ASK("*2\r\n$9\r\nSUBSCRIBE\r\n$1\r\na\r\n"), REPLY("*1\r\n+subscribe\r\n")),
           -ENOTSUP, "SUBSCRIBE -> OK\n");
    expect(REQUEST_REDIS, TURNS(ASK("EVAL\r\n"), REPLY("-TOKEN7 is bad\r\n")), 0,
           "EVAL -> ERROR!\n");
    /* The first is answered by a push, and the second not at all. */
    expect(REQUEST_REDIS, TURNS(ASK("UNSUBSCRIBE\r\nGET a\r\n"), REPLY(">1\r\n+a\r\n-ERR\r\n")),
           -ENOTSUP, "");
    expect(REQUEST_REDIS, TURNS(ASK("REPLCONF ACK 5\r\n"), REPLY("*1\r\n$4\r\nPING\r\n")), -ENOTSUP,
           "");
}

#define READY "Z\0\0\0\5I"
#define DONE "C\0\0\0\6S\0"
#define SYNC "S\0\0\0\4"
#define RUN(name) "B\0\0\0\15\0" name "\0\0\0\0\0\0\0E\0\0\0\11\0\0\0\0\0"
#define BOUND "2\0\0\0\4"

static void postgres_pairs_in_order(void **state)
{
    (void)state;
    expect(REQUEST_POSTGRES,
           TURNS(ASK("Q\0\0\0\15SELECT 1\0"), REPLY("D\0\0\0\12" READY DONE READY),
                 ASK("P\0\0\0\22a\0SELECT $1\0\0\0" SYNC), REPLY("1\0\0\0\4" READY),
                 ASK("B\0\0\0\15\0a\0\0\0\0\0\0\0E\0\0\0\11\0\0\0\0\0" RUN("b") RUN("a") SYNC),
                 REPLY(BOUND DONE "E\0\0\0\17SE\0C26000\0\0" READY)),
           0,
           "SELECT ? -> OK\nPREPARE SELECT $1 -> OK\nSELECT $1 -> OK\nEXECUTE b -> 26000!\n"
           "SELECT $1 -> SKIPPED!\n");
}

#define MYSQL_OK "\7\0\0\1\0\0\0\2\0\0\0"
#define OLD_EOF "\5\0\0\3\376\0\0\2\0"
#define COLUMN "\4\0\0\2\3def"

static void mysql_pairs_in_order(void **state)
{
    (void)state;
    expect(
        REQUEST_MYSQL,
        TURNS(ASK("\11\0\0\0\3SELECT 1"), REPLY("\1\0\0\1\1" COLUMN OLD_EOF "\2\0\0\4\1x" OLD_EOF),
              ASK("\13\0\0\0\3\0\1SELECT 2"),
              REPLY("\1\0\0\1\1" COLUMN "\1\0\0\3\0\7\0\0\4\376\0\0\2\0\0\0"),
              ASK("\5\0\0\0\26DO ?"), REPLY("\14\0\0\1\0\7\0\0\0\0\0\1\0\0\0\0" COLUMN OLD_EOF),
              ASK("\12\0\0\0\27\7\0\0\0\0\1\0\0\0"), REPLY(MYSQL_OK),
              ASK("\5\0\0\0\31\7\0\0\0\12\0\0\0\27\7\0\0\0\0\1\0\0\0"),
              REPLY("\4\0\0\1\377\333\4#")),
        0, "SELECT ? -> OK\nSELECT ? -> OK\nPREPARE DO ? -> OK\nDO ? -> OK\nEXECUTE 7 -> 1243!\n");
}

static void text_is_shown_but_for_passwords(void **state)
{
    (void)state;
    talk(REQUEST_REDIS, TURNS(ASK("AUTH secret\r\nGET key\r\n"), REPLY("+OK\r\n+OK\r\n")), 5, 64);
    assert_string_equal(out_string(&answers), "AUTH -> OK\nGET -> OK [GET key]\n");
    talk(REQUEST_REDIS, TURNS(ASK("secret\r\n"), REPLY("-ERR unknown command\r\n")), 5, 64);
    assert_string_equal(out_string(&answers), "(unknown command) -> ERR!\n");
    talk(REQUEST_HTTP, TURNS(ASK(GET("/a?Password=b")), REPLY(EMPTY("200"))), 5, 64);
    assert_string_equal(out_string(&answers), "GET /a -> 200\n");
    talk(REQUEST_HTTP, TURNS(ASK(GET("/a?b=cdefgh")), REPLY(EMPTY("200"))), 5, 6);
    assert_string_equal(out_string(&answers), "GET /a -> 200 [/a?b=c]\n");
}

static void sql_loses_its_literals(void **state)
{
    (void)state;
    static const struct {
        enum request_protocol dialect;
        const char *sql, *label;
    } cases[] = {
        {REQUEST_POSTGRES, "UPDATE t2  SET n = n - 1\n WHERE id = -7.5e+3;",
         "UPDATE t2 SET n = n - ? WHERE id = ?"},
        {REQUEST_POSTGRES, "SELECT 'it''s', E'a\\'b', \"c d\", $1", "SELECT ?, ?, \"c d\", $1"},
        {REQUEST_POSTGRES, "DO $x$ a $$ b $x$ /* c /* d */ e */ -- f\n;", "DO ?"},
        {REQUEST_POSTGRES, "SELECT 'a\\', 'secret'", "SELECT ?..."},
        {REQUEST_POSTGRES, "SELECT 'never closed", "SELECT ?..."},
        {REQUEST_MYSQL, "SELECT \"a\", `b`, 0xff, x'00' # c", "SELECT ?, `b`, ?, ?"},
        {REQUEST_MYSQL, "SELECT /*!50000 'a*/secret' */ 1", "SELECT ?"},
        {REQUEST_MYSQL, "/*Mary's*/ SELECT 'a*/secret', /*M! 'b*/secret' */ 1", "SELECT ?, ?"},
        {REQUEST_MYSQL, "CREATE FUNCTION f() AS $$ return `secret` $$", "CREATE FUNCTION f() AS ?"},
        {REQUEST_MYSQL, "SELECT * FROM t WHERE a IN (1, 2,3) AND b IN ('x')",
         "SELECT * FROM t WHERE a IN (?) AND b IN (?)"},
    };
    char label[REQUEST_LABEL_BYTES];

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        sql_make_label(label, cases[i].dialect, cases[i].sql, strlen(cases[i].sql), false);
        assert_string_equal(label, cases[i].label);
    }
    sql_make_label(label, REQUEST_MYSQL, "COPY\0secret", 11, false);
    assert_string_equal(label, "COPY...");
}

/* `start` is the 12 bytes after the first four. */
static unsigned judge(uint32_t first, const char *start, uint32_t size_bytes)
{
    struct judged judged = {{first >> 24, first >> 16, first >> 8, first}, size_bytes};

    memcpy(judged.head + 4, start, JUDGED_BYTES - 4);
    return judge_bytes(&judged);
}

static void databases_are_told_apart_at_every_length(void **state)
{
    (void)state;
    for (uint32_t length = 16; length < 256; length++) {
        char query[] = " copy t from", parse[] = " S_1\0SELECT ", bind[] = " \0\0\0\0\0\1\0\0\0\5s";
        uint32_t packet = length << 24;

        query[0] = parse[0] = bind[0] = (char)length;
        assert_int_equal(judge('Q' << 24, query, length + 1), VERDICT_POSTGRES);
        for (uint32_t size_bytes = length + 1; size_bytes < 300; size_bytes++) {
            assert_int_equal(judge('P' << 24, parse, size_bytes), VERDICT_POSTGRES);
            assert_int_equal(judge('B' << 24, bind, size_bytes), VERDICT_POSTGRES);
        }
        assert_int_equal(judge(packet, "\3SELECT a, b", length + 4), VERDICT_MYSQL);
        assert_int_equal(judge(packet, "\26SELECT a, b", length + 4), VERDICT_MYSQL);
        assert_int_equal(judge(packet, "\27A\0\0\0\0\1\0\0\0\0\1", length + 4), VERDICT_MYSQL);
        assert_int_equal(judge(packet, "\n8.0.36-some", length + 4), VERDICT_PREAMBLE);
        assert_int_equal(judge(packet | 3, "the password", length + 4), VERDICT_UNKNOWN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(http_pairs_in_order),
        cmocka_unit_test(http_hides_what_may_be_a_password_or_a_query),
        cmocka_unit_test(http_skips_unseen_bodies),
        cmocka_unit_test(http_gives_up),
        cmocka_unit_test(redis_pairs_in_order),
        cmocka_unit_test(postgres_pairs_in_order),
        cmocka_unit_test(mysql_pairs_in_order),
        cmocka_unit_test(text_is_shown_but_for_passwords),
        cmocka_unit_test(sql_loses_its_literals),
        cmocka_unit_test(databases_are_told_apart_at_every_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

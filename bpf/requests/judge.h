/* Tells a protocol from the first bytes of a request. The kernel and user space both use it. */
#pragma once

#include "bpf/requests/requests.h"

#define JUDGE_INLINE static inline __attribute__((always_inline))
#define FOUR(a, b, c, d) ((__u32)(a) << 24 | (b) << 16 | (c) << 8 | (d))

struct judged {
    __u8 head[JUDGED_BYTES]; /* padded with zeroes */
    __u32 size_bytes;        /* of all that came at once */
};

JUDGE_INLINE __u32 judge_word(const __u8 *at)
{
    return FOUR(at[0], at[1], at[2], at[3]);
}

JUDGE_INLINE int judge_is_digit(__u8 byte)
{
    return (__u8)(byte - '0') <= 9;
}

JUDGE_INLINE int judge_is_text(__u8 byte)
{
    return (__u8)(byte - '\t') <= '~' - '\t';
}

JUDGE_INLINE int judge_is_http(const __u8 *head)
{
    const __u8 *space;

    switch (judge_word(head)) {
    case FOUR('G', 'E', 'T', ' '):
    case FOUR('P', 'U', 'T', ' '):
        space = head + 3;
        break;
    case FOUR('P', 'O', 'S', 'T'):
    case FOUR('H', 'E', 'A', 'D'):
    case FOUR('C', 'O', 'P', 'Y'):
    case FOUR('M', 'O', 'V', 'E'):
        space = head + 4;
        break;
    case FOUR('P', 'A', 'T', 'C'):
    case FOUR('P', 'U', 'R', 'G'):
    case FOUR('T', 'R', 'A', 'C'):
    case FOUR('M', 'K', 'C', 'O'):
        space = head + 5;
        break;
    case FOUR('D', 'E', 'L', 'E'):
    case FOUR('R', 'E', 'P', 'O'):
        space = head + 6;
        break;
    case FOUR('O', 'P', 'T', 'I'):
        space = head + 7;
        break;
    case FOUR('P', 'R', 'O', 'P'):
        space = head + 8;
        break;
    default:
        return 0;
    }
    return space[0] == ' ' && (space[1] == '/' || space[1] == '*' ||
                               judge_word(space + 1) == FOUR('h', 't', 't', 'p'));
}

JUDGE_INLINE int judge_is_redis(const __u8 *head)
{
    const __u32 rest = FOUR(0, '\r', '\n', '$'), mask = 0xffffff;

    if (judge_word(head) == FOUR('P', 'I', 'N', 'G'))
        return head[4] == '\r' && head[5] == '\n';
    return head[0] == '*' && judge_is_digit(head[1]) &&
           ((judge_word(head + 1) & mask) == rest || (judge_word(head + 2) & mask) == rest ||
            (judge_word(head + 3) & mask) == rest || (judge_word(head + 4) & mask) == rest);
}

/* Of a packet of MySQL's, with its header. */
JUDGE_INLINE __u32 judge_packet_bytes(const __u8 *head)
{
    return 4 + FOUR(0, head[2], head[1], head[0]);
}

/* Protocol 10, and the server's version. */
JUDGE_INLINE int judge_is_mysql_greeting(const __u8 *head)
{
    return !head[2] && !head[3] && head[4] == 10 && judge_is_digit(head[5]);
}

/* A length of three bytes, a sequence number of 0, and a command. */
JUDGE_INLINE int judge_is_mysql(const __u8 *head, __u32 size_bytes)
{
    __u32 packet_bytes = judge_packet_bytes(head);

    if (head[3])
        return 0;
    switch (head[4]) {
    case 0x03: /* a query, which may start with an empty list of attributes */
    case 0x16: /* prepare */
        return packet_bytes >= 8 && judge_is_text(head[7]) &&
               (judge_is_text(head[5]) ? judge_is_text(head[6]) : !head[5] && head[6] == 1);
    case 0x0e: /* ping */
        return packet_bytes == 5 && size_bytes == 5;
    case 0x17: /* execute, whose count of iterations is always 1 */
        return packet_bytes >= 14 && judge_word(head + 10) == FOUR(1, 0, 0, 0);
    default:
        return 0;
    }
}

/* Query, Parse or Bind, which only a client sends, and a length of four bytes. */
JUDGE_INLINE int judge_is_postgres(const __u8 *head, __u32 size_bytes)
{
    if (size_bytes < 6 || head[1] || judge_word(head + 1) < 5)
        return 0;
    /* One whole packet of MySQL's that is no command, and whose length reads as a letter. */
    if (!head[2] && size_bytes == judge_packet_bytes(head) &&
        (head[3] || judge_is_mysql_greeting(head)))
        return 0;
    return (head[0] == 'Q' || head[0] == 'P' || head[0] == 'B') &&
           (!head[5] || judge_is_text(head[5]));
}

/*
 * PostgreSQL's lengths of 22 and 23 read as MySQL's prepare and execute. But its message is shorter
 * than that packet, or has a NUL where that has SQL or the low byte of a statement's number.
 */
JUDGE_INLINE int judge_prefers_postgres(const __u8 *head, __u32 size_bytes)
{
    if (size_bytes < judge_packet_bytes(head) || !head[5])
        return 1;
    for (int i = 8; head[4] == 0x16 && i < JUDGED_BYTES; i++)
        if (!head[i])
            return 1;
    return 0;
}

/* The preface, or a frame of headers that opens a stream. */
JUDGE_INLINE int judge_is_http2(const __u8 *head, __u32 size_bytes)
{
    if (judge_word(head) == FOUR('P', 'R', 'I', ' '))
        return judge_word(head + 4) == FOUR('*', ' ', 'H', 'T');
    return !head[0] && head[3] == 1 && (head[4] & 0xd6) == 4 && head[8] & 1 &&
           (judge_word(head) >> 8) + 9 <= size_bytes;
}

JUDGE_INLINE int judge_is_preamble(const __u8 *head)
{
    __u32 first = judge_word(head), second = judge_word(head + 4);

    /* PostgreSQL's start-up message, or its requests for encryption and cancelling. */
    if (first < 10000 && (second >> 8 == FOUR(0, 0, 3, 0) || second >> 16 == 1234))
        return 1;
    if (judge_is_mysql_greeting(head))
        return 1;
    return first == FOUR('H', 'T', 'T', 'P') && second >> 8 == FOUR(0, '/', '1', '.');
}

JUDGE_INLINE enum socket_verdict judge_bytes(const struct judged *judged)
{
    const __u8 *head = judged->head;

    if (judge_is_http(head))
        return VERDICT_HTTP;
    if (judge_is_redis(head))
        return VERDICT_REDIS;

    int is_mysql = judge_is_mysql(head, judged->size_bytes);
    if (judge_is_postgres(head, judged->size_bytes) &&
        (!is_mysql || judge_prefers_postgres(head, judged->size_bytes)))
        return VERDICT_POSTGRES;
    if (is_mysql)
        return VERDICT_MYSQL;
    if ((head[0] & 0xfc) == 0x14 && head[1] == 3 && head[2] <= 4 && judged->size_bytes >= 5)
        return VERDICT_TLS;
    if (judge_is_http2(head, judged->size_bytes))
        return VERDICT_HTTP2;
    return judge_is_preamble(head) ? VERDICT_PREAMBLE : VERDICT_UNKNOWN;
}

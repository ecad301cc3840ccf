#include "stacksample/viewer/question.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "core/units.h"
#include "core/util.h"

#define DIGITS "0123456789"
/* The year 2255: nanoseconds still fit in 63 bits. */
#define LATEST_MS UINT64_C(9000000000000)

bool question_host_is_ours(const char *header, const char *const *names)
{
    char host[256];
    struct in6_addr address;

    if (!header)
        return false;

    bool is_bracketed = *header == '[';
    size_t length = strcspn(header + is_bracketed, is_bracketed ? "]" : ":");
    const char *port = header + is_bracketed + length;

    if (!length || length >= sizeof(host) || (is_bracketed && *port++ != ']'))
        return false;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, DIGITS)]))
        return false;
    memcpy(host, header + is_bracketed, length);
    host[length] = '\0';
    if (is_bracketed)
        return inet_pton(AF_INET6, host, &address) == 1;
    for (; *names; names++)
        if (!strcasecmp(host, *names))
            return true;
    return !strcasecmp(host, "localhost") || inet_pton(AF_INET, host, &address) == 1;
}

const char *question_after_token(const char *path, const char *token)
{
    unsigned difference = 0;

    if (*path++ != '/' || strcspn(path, "/") != TOKEN_LENGTH)
        return NULL;
    /* In constant time, so that the delay does not tell how much of a guess was right. */
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= (unsigned char)(path[i] ^ token[i]);
    return difference ? NULL : path + TOKEN_LENGTH;
}

static bool parse_ms(const char *text, int64_t *ns)
{
    bool is_negative = text && *text == '-';
    uint64_t ms;

    if (!text || parse_u64(text + is_negative, &ms) || ms > LATEST_MS)
        return false;
    *ns = (is_negative ? -1 : 1) * (int64_t)(ms * NS_PER_MS);
    return true;
}

static bool parse_range(const char *from, const char *to, int64_t *from_ns, int64_t *to_ns)
{
    int64_t length_ns;

    return parse_ms(from, from_ns) && parse_ms(to, to_ns) && *from_ns < *to_ns &&
           !__builtin_sub_overflow(*to_ns, *from_ns, &length_ns);
}

static bool parse_mode(const char *text, enum sample_mode *mode)
{
    for (unsigned i = 0; text && i < MODE_COUNT; i++) {
        if (!strcmp(text, sample_mode_names[i])) {
            *mode = i;
            return true;
        }
    }
    return false;
}

static bool parse_step(struct question *question, const char *text)
{
    uint64_t length_ns = (uint64_t)(question->query.to_ns - question->query.from_ns);
    int64_t step_ns;

    if (!parse_ms(text, &step_ns) || step_ns <= 0)
        return false;
    question->step_ns = (uint64_t)step_ns;
    question->square_count = length_ns / question->step_ns;
    return length_ns % question->step_ns == 0 && question->square_count <= MOST_SQUARES;
}

/* An absent one leaves `value` as it is. */
static bool parse_optional(const char *text, uint64_t *value)
{
    return !text || !parse_u64(text, value);
}

const char *question_parse(struct question *question, question_getter *get, void *context)
{
    struct recording_query *query = &question->query;
    const char *process = get(context, "process"), *cgroup = get(context, "cgroup");
    const char *before_from = get(context, "beforeFrom"), *step = get(context, "step");
    uint64_t pid;

    *question = (struct question){.has_before = before_from != NULL, .most_ns = UINT64_MAX};
    if (!parse_mode(get(context, "mode"), &query->mode))
        return "mode must be cpu, offcpu, stall, wall, memory or faults";
    if (!parse_range(get(context, "from"), get(context, "to"), &query->from_ns, &query->to_ns))
        return "from and to must be Unix milliseconds, in that order";
    if (before_from && !parse_range(before_from, get(context, "beforeTo"),
                                    &question->before_from_ns, &question->before_to_ns))
        return "beforeFrom and beforeTo must be Unix milliseconds, in that order";
    if (step && !parse_step(question, step))
        return "step must be milliseconds that divide the range in at most 20000 squares";
    if (!parse_optional(get(context, "leastNs"), &question->least_ns) ||
        !parse_optional(get(context, "mostNs"), &question->most_ns) ||
        !parse_optional(get(context, "id"), &question->id))
        return "leastNs, mostNs and id must be whole numbers";

    if (process && !process[strspn(process, DIGITS)] && !parse_u64(process, &pid) &&
        pid <= INT_MAX) {
        question->pid = (pid_t)pid;
        query->pids = &question->pid;
        query->pid_count = 1;
    } else if (process && *process) {
        query->comm = process;
    }
    query->cgroup = cgroup && *cgroup ? cgroup : NULL;
    return NULL;
}

#include "requests/counts.h"

#include <inttypes.h>

#include "core/log.h"

const char *const unread_kind_names[] = {"http2", "tls", "unknown", "stream", NULL};
const char *const unseen_kind_names[] = {"io_uring", "32_bit", NULL};
const char *const drop_cause_names[] = {"lost",        "mismatch", "too_large",
                                        "joined_late", "no_room",  NULL};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void request_counts_note_unread(struct request_counts *counts, enum unread_kind kind,
                                const char comm[16], int change)
{
    struct unread_count *unread = &counts->unread[kind];
    struct unread_name *found = NULL;

    if (change < 0 && !unread->connections)
        return;
    unread->connections += (uint64_t)change;
    for (struct unread_name *name = unread->names + UNREAD_MAX_NAMES; name-- > unread->names;) {
        if (name->connections && !strncmp(name->comm, comm, sizeof(name->comm) - 1)) {
            found = name;
            break;
        }
        if (!name->connections && change > 0)
            found = name;
    }
    if (found && comm[0]) {
        memcpy(found->comm, comm, sizeof(found->comm) - 1);
        found->connections += (uint64_t)change;
    }
}

void request_counts_note_unseen(struct request_counts *counts, enum unseen_kind kind,
                                const char *comm)
{
    for (size_t i = 0; i < UNREAD_MAX_NAMES; i++) {
        char *name = counts->unseen[kind][i];
        size_t most_bytes = sizeof(counts->unseen[kind][i]) - 1;

        if (!name[0])
            memcpy(name, comm, strnlen(comm, most_bytes));
        if (!strncmp(name, comm, most_bytes))
            return;
    }
}

static void put_drops(const struct request_counts *counts, struct out *out)
{
    static const char *const causes[DROP_CAUSE_COUNT] = {
        [DROP_LOST] = "after lost events",
        [DROP_MISMATCH] = "at bytes that did not fit the protocol",
        [DROP_TOO_LARGE] = "in a read or write too large to follow",
        [DROP_JOINED_LATE] = "on a pipeline that was already busy",
        [DROP_NO_ROOM] = "for lack of room",
    };
    bool has_begun = false;

    for (int cause = 0; cause < DROP_CAUSE_COUNT; cause++) {
        uint64_t count = counts->drops[cause];

        if (!count)
            continue;
        if (!has_begun)
            out_printf(out, "%" PRIu64 " or more requests are left out: pairing was dropped",
                       counts->unpaired);
        out_printf(out, "%s %" PRIu64 " time%s %s", has_begun ? "," : "", count, plural(count),
                   causes[cause]);
        has_begun = true;
    }
}

static void put_unread(const struct request_counts *counts, enum unread_kind kind, struct out *out)
{
    static const char *const kinds[UNREAD_KIND_COUNT] = {
        [UNREAD_HTTP2] = "HTTP/2",
        [UNREAD_TLS] = "TLS that was not seen in OpenSSL, as in Go or Java",
        [UNREAD_UNKNOWN] = "an unknown protocol",
        [UNREAD_STREAM] = "a WebSocket, a subscription or another stream",
    };
    const struct unread_count *unread = &counts->unread[kind];
    bool has_names = false;

    if (!unread->connections)
        return;
    out_printf(out, "cannot read %" PRIu64 " connection%s: %s", unread->connections,
               plural(unread->connections), kinds[kind]);
    for (size_t i = 0; i < UNREAD_MAX_NAMES; i++) {
        if (!unread->names[i].connections)
            continue;
        out_printf(out, "%s%" PRIu64 " in %s", has_names ? ", " : " (",
                   unread->names[i].connections, unread->names[i].comm);
        has_names = true;
    }
    if (has_names)
        out_char(out, ')');
}

static void put_unseen(const struct request_counts *counts, enum unseen_kind kind, struct out *out)
{
    static const char *const starts[UNSEEN_KIND_COUNT] = {
        [UNSEEN_IO_URING] = "cannot see any requests that go through io_uring, which is used by ",
        [UNSEEN_32_BIT] = "cannot see the requests of 32-bit programs: ",
    };

    for (size_t i = 0; i < UNREAD_MAX_NAMES && counts->unseen[kind][i][0]; i++)
        out_printf(out, "%s%s", i ? ", " : starts[kind], counts->unseen[kind][i]);
}

static void put_late(const struct request_counts *counts, struct out *out)
{
    if (counts->late_probes)
        out_printf(out,
                   "%" PRIu64 " TLS connection%s began before the process had probes on OpenSSL, "
                   "so the first requests may be missing",
                   counts->late_probes, plural(counts->late_probes));
}

static void end_sentence(struct out *out)
{
    if (out->size_bytes && out->data[out->size_bytes - 1])
        out_char(out, '\0');
}

void request_counts_put_warnings(const struct request_counts *counts, struct out *out)
{
    put_drops(counts, out);
    end_sentence(out);
    for (int kind = 0; kind < UNREAD_KIND_COUNT; kind++) {
        put_unread(counts, kind, out);
        end_sentence(out);
    }
    for (int kind = 0; kind < UNSEEN_KIND_COUNT; kind++) {
        put_unseen(counts, kind, out);
        end_sentence(out);
    }
    put_late(counts, out);
    end_sentence(out);
}

void request_counts_log(const struct request_counts *counts)
{
    struct out lines = OUT_MEMORY;

    log_status("%" PRIu64 " request%s, %" PRIu64 " unanswered, %" PRIu64 " unpaired",
               counts->answered, plural(counts->answered), counts->unanswered, counts->unpaired);
    request_counts_put_warnings(counts, &lines);
    for (size_t at = 0; !lines.error && at < lines.size_bytes; at += strlen(lines.data + at) + 1)
        log_warning("%s", lines.data + at);
    out_free(&lines);
}

/* -c: a row for each label. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/escape.h"
#include "flow/requests/formats.h"

#define WIDTH 10

static int most_time_first(const void *left, const void *right)
{
    const struct request_sum *a = left, *b = right;

    return compare_u64(b->durations_ns.sum, a->durations_ns.sum) ?: strcmp(a->label, b->label);
}

static void write_text_row(struct out *out, const struct request_sum *sum)
{
    const struct histogram *durations = &sum->durations_ns;

    out_printf(out, "%*" PRIu64 "%*" PRIu64, WIDTH, durations->count, WIDTH - 2, sum->errors);
    write_duration_column(out, durations->sum, WIDTH);
    write_duration_column(out, histogram_percentile(durations, 50), WIDTH);
    write_duration_column(out, histogram_percentile(durations, 99), WIDTH);
    write_duration_column(out, durations->most, WIDTH);
    out_printf(out, "  %s  %-8s  ", request_role_names[sum->role],
               request_protocol_names[sum->protocol]);
    escape_text(out, sum->label, strlen(sum->label));
    out_char(out, '\n');
}

static void write_json_row(struct out *out, const struct request_sum *sum)
{
    const struct histogram *durations = &sum->durations_ns;
    struct json json = {.out = out};

    json_open(&json, NULL);
    json_string(&json, "type", "request_label");
    json_string(&json, "protocol", request_protocol_names[sum->protocol]);
    json_string(&json, "role", request_role_names[sum->role]);
    json_string(&json, "label", sum->label);
    json_u64(&json, "count", durations->count);
    json_u64(&json, "errors", sum->errors);
    json_u64(&json, "total_ns", durations->sum);
    json_u64(&json, "p50_ns", histogram_percentile(durations, 50));
    json_u64(&json, "p99_ns", histogram_percentile(durations, 99));
    json_u64(&json, "max_ns", durations->most);
    json_close_line(&json);
}

void write_request_table(const struct writer *writer, struct request_sum *sums, size_t count)
{
    struct out *out = writer->options.out;

    if (count)
        qsort(sums, count, sizeof(*sums), most_time_first);
    if (!writer->options.is_json)
        out_str(out, "     COUNT  ERRORS     TOTAL       P50       P99       MAX  ROLE    "
                     "PROTOCOL  REQUEST\n");
    for (size_t i = 0; i < count; i++)
        (writer->options.is_json ? write_json_row : write_text_row)(out, &sums[i]);
}

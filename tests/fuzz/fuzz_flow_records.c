/*
 * Ring records, through flow's tree, decoder and formats. The input is a byte that picks the
 * format, and then records: a type, a thread, a detail of two bytes, a length in words, and the
 * body.
 */
#include <stdlib.h>

#include "flow/holdback.h"
#include "flow/output/writer.h"
#include "flow/tree.h"

#define PREFIX_BYTES 5

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static void write_stack(void *context, uint64_t stack, struct out *out)
{
    (void)context;
    out_bytes(out, "_start\0\033", stack % 2 ? sizeof("_start") : sizeof("_start\0\033"));
}

static uint64_t find_asleep(void *context, uint32_t tid, uint64_t entered_ns)
{
    (void)context;
    return tid + entered_ns;
}

static void feed(struct tree *tree, const uint8_t *data, size_t size_bytes)
{
    for (uint32_t count = 1; size_bytes >= PREFIX_BYTES; count++) {
        size_t body_bytes = min_u64(8 * (size_t)data[4], size_bytes - PREFIX_BYTES);
        struct record *record = malloc(sizeof(*record) + body_bytes);

        if (!record)
            return;
        *record = (struct record){.mono_ns = count,
                                  .pid = 1U + (data[1] >> 7),
                                  .tid = 1U + data[1] % 4,
                                  .sequence = count,
                                  .type = data[0] % 128,
                                  .detail = data[2] | (uint32_t)data[3] << 8};
        memcpy(record + 1, data + PREFIX_BYTES, body_bytes);
        tree_take(tree, record, sizeof(*record) + body_bytes);
        free(record);
        data += PREFIX_BYTES + body_bytes;
        size_bytes -= PREFIX_BYTES + body_bytes;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    static struct writer *(*const formats[])(const struct writer_options *) = {
        text_writer_new, json_writer_new, chrome_writer_new, call_table_new};
    static const struct function functions[] = {{"a", "a.c"}, {"b\033", "/lib/\xff.so"}};

    if (!size_bytes)
        return 0;

    struct out out = OUT_MEMORY;
    struct call_pool pool = {0};
    struct wallclock *clock = wallclock_new_fixed(0);
    struct writer *writer = formats[data[0] % ARRAY_LEN(formats)](
        &(struct writer_options){.out = &out, .wallclock = clock, .shows_files = true});
    struct holdback *holdback =
        holdback_new(&pool, data[0] / 32, (struct event_sink){writer, writer->take});
    struct tree *tree = tree_new(&pool, functions, ARRAY_LEN(functions),
                                 (struct event_sink){holdback, holdback_take});

    if (data[0] & 4)
        tree_explain_calls(tree, (struct stack_source){NULL, write_stack, find_asleep}, true);
    feed(tree, data + 1, size_bytes - 1);
    tree_finish(tree, size_bytes);
    holdback_advance(holdback, UINT64_MAX);
    writer->finish(writer, &(struct closing_counts){0});
    if (out.size_bytes && memchr(out.data, '\033', out.size_bytes))
        abort();
    holdback_free(holdback);
    tree_free(tree);
    writer_free(writer);
    call_pool_clear(&pool);
    wallclock_free(clock);
    out_free(&out);
    return 0;
}

/* The meaning of bpf/linetime.bpf.c's records for the timeline, and the plans that shape them. */
#pragma once

#include "bpf/linetime/linetime.h"
#include "calls/decode.h"
#include "linetime/timeline.h"

struct record_reader {
    struct timeline *timeline; /* borrowed */
    struct descriptors descriptors;
    struct call_text text;
    struct out object;
    uint8_t waits[CALL_INDEXES]; /* enum wait_kind */
    uint8_t roles[CALL_INDEXES];
};

/* Also fills in the BPF object's two tables. */
void record_reader_init(struct record_reader *reader, struct timeline *timeline,
                        struct calls_config *calls, struct linetime_config *config);
void record_reader_release(struct record_reader *reader);
void record_reader_take(struct record_reader *reader, const struct record *record,
                        size_t size_bytes);

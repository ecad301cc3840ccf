/*
 * The lines of `perf script`. Which fields they have depends on perf's version and on its -F, so
 * each is known by its shape. The results point into the line.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_text {
    const char *start;
    size_t length;
};

/* [THREAD] [[PID/]TID] [[CPU]] [TIME:] [PERIOD] [EVENT:] [REST] */
struct perf_header {
    struct perf_text thread, event, rest;
    uint32_t pid, tid;
    bool has_time;
    int64_t time_ns;
    uint64_t period; /* 0 if there is none */
};

/* Any line may be a header. Returns whether it surely is: it has a time, an event or a frame. */
bool perf_parse_header(struct perf_text line, struct perf_header *header);

/* ADDRESS [SYMBOL[+0xOFFSET]] [(MODULE)] */
struct perf_frame {
    struct perf_text symbol, module;
    bool has_kernel_address;
};

bool perf_parse_frame(struct perf_text line, struct perf_frame *frame);

/* FILE:LINE [(inlined)], which -F +srcline puts under a frame. */
bool perf_parse_place(struct perf_text line, struct perf_text *file, uint32_t *number,
                      bool *is_inlined);

/* Whether a text that starts so is `perf script`'s. */
bool perf_script_recognises(const char *text, size_t size_bytes);

/* In the comments of --header. The command goes on until the next comment, newlines and all. */
#define PERF_COMMAND_COMMENT "# cmdline : "

/* Without the blanks at either end. */
struct perf_text perf_trim(struct perf_text text);
bool perf_text_starts(struct perf_text text, const char *start);

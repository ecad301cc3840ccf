/* Lines from a file or a pipe, in fixed memory. LF, CRLF and a bare CR each end a line. */
#pragma once

#include <sys/types.h>

#include "walltime/utf16.h"

/* A longer line comes in pieces, cut between words where there are any. */
#define READER_BYTES MIB

struct text_line {
    const char *text;  /* lasts until the next call; a NUL comes somewhere after it */
    size_t length;     /* without the line end */
    size_t size_bytes; /* with it */
    uint64_t number;
    bool is_continued; /* a piece other than the first */
};

struct line_reader {
    int error; /* 0, or the negative errno that ended the input */
    enum byte_order order;
    struct out *flushes; /* is flushed before a read that may wait; may be NULL */

    int fd;
    off_t offset; /* of the next read, or -1 if the input cannot seek */
    char *memory, *data;
    size_t start, end, next_lf, next_cr;
    uint64_t number;
    char half_unit;
    bool has_half_unit, has_begun, has_ended, is_in_line, follows_cr, is_scout;
};

/* Borrows `fd`. Returns 0 or -ENOMEM. */
int reader_init(struct line_reader *reader, int fd);
void reader_release(struct line_reader *reader);

/* False at the end of the input, or after an error. */
bool reader_next(struct line_reader *reader, struct text_line *line);

/*
 * A second reader of what is still to come, good until the first is used again. It needs no
 * release. In a file it can go to the end; in a pipe, as far as has been read.
 */
struct line_reader reader_scout(const struct line_reader *reader);
/*
 * Lets the scouts of a pipe see further, waiting a moment at most. `line`, the latest, is moved.
 * Returns whether there is more to see.
 */
bool reader_read_ahead(struct line_reader *reader, struct text_line *line);

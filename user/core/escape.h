/*
 * One escaper per output language. Input is any bytes; output is valid UTF-8 that stays text.
 *
 * A byte that is not valid UTF-8 becomes the four characters \xNN everywhere, so two names that
 * differ only in such bytes stay distinct.
 */
#pragma once

#include <stddef.h>

#include "core/out.h"

/* For terminals and plain text: controls and direction overrides become \n, \t, \r or \xNN. */
void escape_text(struct out *out, const char *text, size_t size_bytes);
/* As escape_text(), in double quotes, with quotes and backslashes escaped too. */
void escape_quoted(struct out *out, const char *text, size_t size_bytes);
/* A JSON string with its quotes. */
void escape_json(struct out *out, const char *text, size_t size_bytes);
/* The same with '<' escaped as well, so that it cannot end an HTML <script>. */
void escape_json_in_html(struct out *out, const char *text, size_t size_bytes);
/* A CSV field, quoted if need be. What a spreadsheet would run gets a leading apostrophe. */
void escape_csv(struct out *out, const char *text, size_t size_bytes);
/* XML or HTML content, or the value of a quoted attribute. */
void escape_xml(struct out *out, const char *text, size_t size_bytes);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_decode(const char *text, size_t size_bytes, uint32_t *code);

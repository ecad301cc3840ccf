/* Arguments and results: the types given on the command line, what to capture, and their text. */
#pragma once

#include "bpf/probes/probes.h"
#include "core/intern.h"
#include "core/out.h"
#include "symbols/signature.h"

/* How the values of one struct value_capture are shown. */
struct value_format {
    const struct parameter *parameters;
    uint8_t count, text_count;
    uint8_t texts[CAPTURE_MAX_TEXTS];
    bool has_more;
    bool guesses; /* a word may be a number, an address or a string */
};

/*
 * Parses a trailing "(TYPE [NAME], ...)" or "(...)=TYPE", and sets `length` to that of the text
 * before it. Returns 1, 0 if the text ends in neither, or -EINVAL after explaining.
 */
int values_parse_types(const char *text, size_t *length, struct intern *strings,
                       struct signature *signature);
/* The sizes and signs that a USDT note gives. */
void values_of_usdt(const char *arguments, struct signature *signature);

/* `format` has its parameters. Strings are captured only if `wants_texts`. */
void values_plan(struct value_format *format, bool wants_texts, struct value_capture *capture);
/* A register without what lay in it before, and with the sign of its type. */
int64_t values_number(const struct parameter *parameter, uint64_t bits);
/* Appends them, escaped. `size_bytes` counts the strings after `values` too. */
void values_write(struct out *out, const struct value_format *format,
                  const struct captured_values *values, size_t size_bytes);

/*
 * The arguments in a static probe's note, which are an assembler's operands. libbpf refuses the
 * whole probe for one that names a variable, has an index or is in a vector register.
 */
#pragma once

#include "bpf/probes/probes.h"
#include "symbols/usdt.h"

/* Fills in where each of `capture->count` values is. One that cannot be found is VALUE_NOWHERE. */
void operands_place(struct object *object, const struct usdt_note *note,
                    struct value_capture *capture);

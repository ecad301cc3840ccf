/* Which Perl a binary holds. */
#pragma once

#include "bpf/runtimes/perl/layout.h"
#include "core/out.h"
#include "symbols/object.h"

bool perl_is_in(struct object *object);
/* Its layout, or NULL and a phrase such as "it is Perl 5.30". */
const struct perl_layout *perl_find_layout(struct object *object, struct out *why_not);

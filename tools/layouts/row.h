/* Prints a row of a layouts.inc. Its first line names the build, for tools/layouts/add. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define ROW_BEGIN(version, variant) printf("%d %d\n", version, variant)
#define FIELD(name, value) printf(".%s = %lu,\n", #name, (unsigned long)(value))
#define OFFSET(name, type, member) FIELD(name, offsetof(type, member))

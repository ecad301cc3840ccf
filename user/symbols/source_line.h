#pragma once

struct source_line {
    const char *file; /* NULL if it is not known */
    unsigned line;    /* 0 if it is not known */
};

/* The input is SQL; and then a secret, which must stay out of the label however it is spelled. */
#include <stdlib.h>

#include "core/out.h"
#include "requests/protocols/sql.h"

static void check_quoted(enum request_protocol dialect, const uint8_t *data, size_t size_bytes)
{
    struct out sql = OUT_MEMORY;
    char label[REQUEST_LABEL_BYTES];

    out_str(&sql, "SELECT '");
    for (size_t i = 0; i < size_bytes; i++) {
        if (data[i] == '\'' || (data[i] == '\\' && dialect == REQUEST_MYSQL))
            out_char(&sql, dialect == REQUEST_MYSQL ? '\\' : '\'');
        out_char(&sql, (char)data[i]);
    }
    out_str(&sql, "', 'next'");
    sql_make_label(label, dialect, sql.data, sql.size_bytes, false);
    if (strcmp(label, "SELECT ?, ?") != 0 && strcmp(label, "SELECT ?...") != 0)
        abort();
    out_free(&sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    char label[REQUEST_LABEL_BYTES];

    for (int dialect = REQUEST_POSTGRES; dialect <= REQUEST_MYSQL; dialect++) {
        if (sql_make_label(label, dialect, (const char *)data, size_bytes, false) >= sizeof(label))
            abort();
        check_quoted(dialect, data, size_bytes);
    }
    return 0;
}

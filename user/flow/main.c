#include "flow/live.h"
#include "flow/read/read.h"

int main(int argc, char **argv)
{
    struct flow_options options = {0};
    int status;

    if (flow_options_parse(&options, argc, argv, &status))
        status = options.input_path ? flow_read_saved(&options) : flow_trace_live(&options);
    flow_options_free(&options);
    return status;
}

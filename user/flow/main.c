#include "flow/live.h"

int main(int argc, char **argv)
{
    struct flow_options options = {0};
    int status;

    if (flow_options_parse(&options, argc, argv, &status))
        status = flow_trace_live(&options);
    flow_options_free(&options);
    return status;
}

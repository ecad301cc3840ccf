#include <string.h>

#include "stacksample/commands/commands.h"
#include "stacksample/viewer/viewer.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} subcommands[] = {
    {"record", record_main},
    {"report", report_main},
    {"serve", viewer_serve},
    {"diff", diff_main},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(subcommands); i++)
        if (!strcmp(argv[1], subcommands[i].name))
            return subcommands[i].run(argc - 1, argv + 1);
    return capture_main(argc, argv);
}

#include "waits/programs.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/log.h"

#define PREFIX "waits_"
#define SPARE_THREADS 16384

/* The threads of the whole machine: the number after the slash in /proc/loadavg. */
static unsigned count_threads(void)
{
    char text[128];
    const char *slash =
        file_read_text("/proc/loadavg", text, sizeof(text)) > 0 ? strchr(text, '/') : NULL;

    return slash ? (unsigned)strtoul(slash + 1, NULL, 10) : 0;
}

void waits_configure(struct bpf_object *object, struct waits_config *config)
{
    struct bpf_program *program;

    config->is_on = true;
    bpf_object__for_each_program (program, object)
        if (!strncmp(bpf_program__name(program), PREFIX, strlen(PREFIX)))
            bpf_program__set_autoload(program, true);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "waiting_threads"),
                             2 * count_threads() + SPARE_THREADS);
}

void waits_report(const struct waits_state *state)
{
    if (state->untracked)
        log_warning("the machine gained more than %u threads; the waits of some count as CPU time",
                    SPARE_THREADS);
}

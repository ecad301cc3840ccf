#include "flow/event.h"

const char *const event_type_names[EVENT_PLUGIN] = {
    [EVENT_ENTER] = "enter",     [EVENT_EXIT] = "exit",
    [EVENT_IN_CALL] = "in_call", [EVENT_FORK] = "fork",
    [EVENT_EXEC] = "exec",       [EVENT_PROCESS_EXIT] = "process_exit",
    [EVENT_SIGNAL] = "signal",   [EVENT_USDT] = "usdt",
    [EVENT_LOST] = "lost",       [EVENT_PROBES_OFF] = "probes_off",
};

#include "flow/event.h"

const char *const event_type_names[EVENT_PLUGIN] = {
    [EVENT_ENTER] = "enter",     [EVENT_EXIT] = "exit",
    [EVENT_IN_CALL] = "in_call", [EVENT_FORK] = "fork",
    [EVENT_EXEC] = "exec",       [EVENT_PROCESS_EXIT] = "process_exit",
    [EVENT_SIGNAL] = "signal",   [EVENT_USDT] = "usdt",
    [EVENT_LOST] = "lost",       [EVENT_PROBES_OFF] = "probes_off",
};

const struct event_remark event_remarks[] = {
    {WAS_UNWOUND, "unwound"},
    {IS_TAIL_CALL, "tail_call"},
    {OUTLIVED_CALLER, "outlived_call"},
    {BEGAN_EARLIER, "began_earlier"},
    {IS_AT_END, "at_end"},
    {0},
};

/* Requests overlap, so the caller is charged only for time not yet covered by another. */
unsigned call_charge_request(const struct call *request, uint64_t done_ns)
{
    struct call *caller = request->caller;

    if (!caller)
        return OVERLAPS_SIBLING;
    if (!caller->is_open)
        return OUTLIVED_CALLER;

    uint64_t covered_ns = max_u64(caller->disk_busy_to_ns, caller->start_ns);
    caller->inner_ns += done_ns - min_u64(done_ns, max_u64(covered_ns, request->start_ns));
    caller->disk_busy_to_ns = done_ns;
    return request->start_ns < covered_ns ? OVERLAPS_SIBLING : 0;
}

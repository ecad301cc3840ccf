#include "requests/request.h"

const char *const request_protocol_names[] = {"http", "postgres", "mysql", "redis", NULL};
const char *const request_role_names[] = {"server", "client", NULL};
const char *const request_part_names[] = {"cpu_ns",    "runqueue_ns",   "disk_ns", "asleep_ns",
                                          "shared_ns", "handed_off_ns", NULL};
const char *const request_stack_kind_names[] = {"cpu", "wait", NULL};
const char *const request_waker_kind_names[] = {"thread",    "timer",   "disk", "network",
                                                "interrupt", "outside", NULL};

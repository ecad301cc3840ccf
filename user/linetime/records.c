#include "linetime/records.h"

#include <linux/magic.h>
#include <netinet/in.h>
#include <stdio.h>

#include "calls/plan.h"
#include "calls/structs.h"

/* Room for "..." and for " and 4294967295 more". */
#define PATH_BYTES (CAUSE_TEXT_BYTES - 32)

static const struct {
    const char *name;
    enum call_role role;
    enum wait_kind wait;
} known_calls[] = {
    {"write", ROLE_WRITE, WAIT_OTHER},
    {"pwrite64", ROLE_WRITE, WAIT_OTHER},
    {"send", ROLE_WRITE, WAIT_OTHER},
    {"sendto", ROLE_WRITE, WAIT_OTHER},
    {"writev", ROLE_WRITE_VECTOR, WAIT_OTHER},
    {"pwritev", ROLE_WRITE_VECTOR, WAIT_OTHER},
    {"pwritev2", ROLE_WRITE_VECTOR, WAIT_OTHER},
    {"sendmsg", ROLE_WRITE_MESSAGE, WAIT_OTHER},
    {"sendfile", ROLE_COPY_TO_FIRST_ARG, WAIT_OTHER},
    {"sendfile64", ROLE_COPY_TO_FIRST_ARG, WAIT_OTHER},
    {"vmsplice", ROLE_COPY_TO_FIRST_ARG, WAIT_OTHER},
    {"splice", ROLE_COPY_TO_THIRD_ARG, WAIT_OTHER},
    {"copy_file_range", ROLE_COPY_TO_THIRD_ARG, WAIT_OTHER},
    {"poll", ROLE_POLL, WAIT_OTHER},
    {"ppoll", ROLE_POLL, WAIT_OTHER},
    {"ppoll_time64", ROLE_POLL, WAIT_OTHER},
    {"select", ROLE_SELECT, WAIT_OTHER},
    {"_newselect", ROLE_SELECT, WAIT_OTHER},
    {"pselect6", ROLE_SELECT, WAIT_OTHER},
    {"pselect6_time64", ROLE_SELECT, WAIT_OTHER},
    {"nanosleep", ROLE_NONE, WAIT_TIMER},
    {"clock_nanosleep", ROLE_NONE, WAIT_TIMER},
    {"clock_nanosleep_time64", ROLE_NONE, WAIT_TIMER},
    {"futex", ROLE_NONE, WAIT_FUTEX},
    {"futex_time64", ROLE_NONE, WAIT_FUTEX},
    {"wait4", ROLE_NONE, WAIT_CHILD},
    {"waitid", ROLE_NONE, WAIT_CHILD},
    {"waitpid", ROLE_NONE, WAIT_CHILD},
    /* How dash and timeout wait for SIGCHLD. */
    {"rt_sigsuspend", ROLE_NONE, WAIT_CHILD},
    /* These sleep until the child calls exec. */
    {"vfork", ROLE_NONE, WAIT_CHILD},
    {"clone", ROLE_NONE, WAIT_CHILD},
    {"clone3", ROLE_NONE, WAIT_CHILD},
};

void record_reader_init(struct record_reader *reader, struct timeline *timeline,
                        struct calls_config *calls, struct linetime_config *config)
{
    *reader =
        (struct record_reader){.timeline = timeline, .text = CALL_TEXT_EMPTY, .object = OUT_MEMORY};
    calls_plan(calls, &(struct call_selection){0}, CALL_DETAIL_ARGUMENTS, 0);
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        for (size_t i = 0; i < ARRAY_LEN(known_calls); i++) {
            if (strcmp(known_calls[i].name, syscall_at(index)->name) != 0)
                continue;
            reader->roles[index] = config->roles[index] = known_calls[i].role;
            reader->waits[index] = known_calls[i].wait;
        }
        if (reader->roles[index] >= ROLE_POLL)
            calls->plans[index] = (struct call_plan){.on_entry = {{CAPTURE_FILE, 0, 0}}};
    }
}

void record_reader_release(struct record_reader *reader)
{
    descriptors_clear(&reader->descriptors);
    call_text_free(&reader->text);
    out_free(&reader->object);
}

static void write_path(struct out *out, const struct out *path)
{
    size_t size_bytes = min_u64(path->size_bytes, PATH_BYTES);

    if (size_bytes < path->size_bytes)
        out_str(out, "...");
    if (size_bytes)
        out_bytes(out, path->data + path->size_bytes - size_bytes, size_bytes);
}

/* The peer, or for a socket that has none its own address. */
static bool write_socket(struct out *out, const struct file_item *file)
{
    if (file->magic != SOCKFS_MAGIC || (file->family != AF_INET && file->family != AF_INET6) ||
        !file->local_port)
        return false;
    write_endpoint(out, file->family,
                   file->remote_port ? file->remote_address : file->local_address,
                   file->remote_port ? file->remote_port : file->local_port);
    return true;
}

/* Names what the call waits on, in `reader->object`. Returns the kind of wait. */
static enum wait_kind describe(struct record_reader *reader, const struct call_entry *entry,
                               size_t size_bytes)
{
    struct items items = items_of(entry, size_bytes, sizeof(*entry), entry->item_bytes);
    const struct item *item = items_peek(&items);
    bool has_file =
        item && item->op == CAPTURE_FILE && item->size_bytes >= sizeof(struct file_item);
    const struct file_item *file = has_file ? (const struct file_item *)item_data(item) : NULL;
    bool polls = reader->roles[entry->header.detail] >= ROLE_POLL;
    const struct out *path = &reader->text.path;
    struct out *object = &reader->object;

    object->size_bytes = 0;
    call_text_clear(&reader->text);
    /* Every record names its files afresh, so without items the names held are another thread's. */
    if (item && !polls)
        decode_entry(&reader->text, &reader->descriptors, entry, size_bytes);
    if (file && polls) {
        descriptors_learn(&reader->descriptors, item);

        const struct descriptor *descriptor = descriptors_find(&reader->descriptors, file->fd);
        path = descriptor ? &descriptor->path : path;
    }
    if (reader->text.address.size_bytes)
        write_path(object, &reader->text.address);
    else if (!file || (!write_socket(object, file) &&
                       !strstr(syscall_at(entry->header.detail)->name, "epoll")))
        write_path(object, path);
    if (polls && object->size_bytes && (uint32_t)entry->args[1] > 1)
        out_printf(object, " and %u more", (uint32_t)entry->args[1] - 1);
    return file && file->magic == PIPEFS_MAGIC ? WAIT_PIPE : reader->waits[entry->header.detail];
}

static void take_call(struct record_reader *reader, const struct record *record, size_t size_bytes)
{
    struct thread_state state = {.kind = CAUSE_CALL, .call = syscall_at(record->detail)->name};

    state.wait = describe(reader, (const struct call_entry *)record, size_bytes);
    state.object = out_string(&reader->object);
    /* io_uring counts as I/O wait whatever it waits for. */
    if (record->type == RECORD_WAITS_FOR_DISK && strcmp(state.call, "io_uring_enter") != 0) {
        state.kind = CAUSE_DISK;
        state.wait = WAIT_OTHER;
    }
    if (record->type == RECORD_FOUND_IN_CALL)
        timeline_assume(reader->timeline, record->mono_ns, record->tid, &state);
    else
        timeline_change(reader->timeline, record->mono_ns, record->tid, &state);
}

static void take_thread(struct record_reader *reader, const struct thread_record *record)
{
    char comm[CAUSE_COMM_BYTES];
    struct thread_identity identity = {.tid = record->header.tid,
                                       .pid = record->header.pid,
                                       .parent_pid = record->parent_pid,
                                       .creator_tid = record->header.detail,
                                       .comm = comm,
                                       .is_leader = record->is_leader,
                                       .is_running = record->is_running};

    snprintf(comm, sizeof(comm), "%.*s", (int)sizeof(comm) - 1, record->comm);
    timeline_identify(reader->timeline, record->header.mono_ns, &identity);
}

static enum waker_activity activity_of(const struct record_reader *reader, int call)
{
    if (call < 0 || call >= CALL_INDEXES)
        return call == WAKER_EXITS ? WAKER_EXITING : WAKER_OTHER;
    if (reader->waits[call] == WAIT_FUTEX)
        return WAKER_IN_FUTEX;

    const struct syscall *syscall = syscall_at((unsigned)call);
    return (syscall->traits & CALL_IO) || !strcmp(syscall->name, "close") ? WAKER_IN_IO
                                                                          : WAKER_OTHER;
}

void record_reader_take(struct record_reader *reader, const struct record *record,
                        size_t size_bytes)
{
    static const enum cause_kind pauses[] = {[PAUSE_PREEMPTED] = CAUSE_RUN_QUEUE,
                                             [PAUSE_DISK] = CAUSE_DISK,
                                             [PAUSE_OTHER] = CAUSE_SLEEP};
    struct timeline *timeline = reader->timeline;
    uint64_t now_ns = record->mono_ns;

    switch (record->type) {
    case RECORD_WRITE:
    case RECORD_WILL_WRITE:
        timeline_write(timeline, now_ns, record->tid);
        break;
    case RECORD_THREAD:
        if (size_bytes >= sizeof(struct thread_record))
            take_thread(reader, (const struct thread_record *)record);
        break;
    case RECORD_RUNS:
        timeline_change(timeline, now_ns, record->tid, &(struct thread_state){.kind = CAUSE_CPU});
        break;
    case RECORD_PAUSES:
        if (record->detail < ARRAY_LEN(pauses))
            timeline_change(timeline, now_ns, record->tid,
                            &(struct thread_state){.kind = pauses[record->detail]});
        else
            timeline_end(timeline, now_ns, record->tid);
        break;
    case RECORD_WOKEN:
        if (size_bytes >= sizeof(struct wake_record))
            timeline_wake(timeline, now_ns, record->tid, record->detail,
                          activity_of(reader, ((const struct wake_record *)record)->waker_call));
        break;
    default:
        if (size_bytes >= sizeof(struct call_entry) && record->detail < CALL_INDEXES)
            take_call(reader, record, size_bytes);
    }
}

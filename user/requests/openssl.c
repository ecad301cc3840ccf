#include "requests/openssl.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/table.h"
#include "probes/group.h"
#include "symbols/maps.h"

/* A process with TLS of its own may still load OpenSSL later. */
#define SEARCH_AGAIN_NS (10 * NS_PER_SEC)
#define FOUND 1

static const struct {
    const char *name;
    enum openssl_function function;
} functions[] = {
    {"SSL_read", OPENSSL_READ},           {"SSL_read_ex", OPENSSL_READ_EX},
    {"SSL_write", OPENSSL_WRITE},         {"SSL_write_ex", OPENSSL_WRITE_EX},
    {"SSL_write_ex2", OPENSSL_WRITE_EX2}, {"SSL_sendfile", OPENSSL_SENDFILE},
    {"SSL_free", OPENSSL_FREE},
};

struct tls_process {
    uint64_t searched_ns;
    uint64_t probed_ns; /* when it last got probes that it lacked, or 0 */
    size_t library_count;
};

struct openssl_probes {
    const struct target_options *targets;
    struct bpf_program *program;
    struct probe_group *group;
    struct probe_files libraries; /* those that have probes, and no others */
    size_t library_count;
    struct table *processes; /* PID -> struct tls_process */
    bool has_warned;
};

static void warn_once(struct openssl_probes *probes, const char *what, const char *problem)
{
    if (!probes->has_warned)
        log_warning("cannot probe %s, so some TLS cannot be read: %s", what, problem);
    probes->has_warned = true;
}

static bool is_openssl(const struct probe_file *file)
{
    return object_find_export(file->object, "SSL_read");
}

static void add_set(struct openssl_probes *probes, const struct probe_file *file)
{
    struct probe_set *set = probe_group_add_set(probes->group, file, probes->program);

    probes->library_count++;
    for (size_t i = 0; set && i < ARRAY_LEN(functions); i++) {
        enum openssl_function function = functions[i].function;
        const char *problem =
            object_find_export(file->object, functions[i].name)
                ? probe_set_add_export(set, functions[i].name, function,
                                       function == OPENSSL_FREE ? NO_PROBE
                                                                : function | OPENSSL_RETURNS)
                : NULL;

        /* With half of a dialogue, requests would be paired wrongly. */
        if (problem) {
            warn_once(probes, probe_file_path(file), problem);
            set->count = 0;
            return;
        }
    }
}

/* Keeps the copies of OpenSSL among the files that were added after `last`. */
static void keep_libraries(struct openssl_probes *probes, const struct probe_file *last)
{
    probe_files_keep_if(&probes->libraries, is_openssl);
    for (const struct probe_file *file = last ? last->next : probes->libraries.first; file;
         file = file->next)
        add_set(probes, file);
}

static void place(struct openssl_probes *probes, pid_t pid)
{
    struct tls_process *process = table_insert(probes->processes, &pid);

    if (!process || process->library_count == probes->library_count)
        return;

    int error = probe_group_attach(probes->group, pid, false);
    if (error)
        warn_once(probes, "OpenSSL", strerror(-error));
    process->library_count = probes->library_count;
    process->probed_ns = clock_kernel_ns();
}

static int find_library(void *context, const struct mapping *mapping)
{
    const struct openssl_probes *probes = context;

    for (const struct probe_file *file = probes->libraries.first; file; file = file->next)
        if (file->binary->key.inode == mapping->inode)
            return FOUND;
    return 0;
}

static void search(struct openssl_probes *probes, pid_t pid)
{
    const struct probe_file *last = probes->libraries.last;

    probe_files_add_process(&probes->libraries, pid);
    keep_libraries(probes, last);
    if (maps_read(pid, find_library, probes) == FOUND)
        place(probes, pid);
}

/* Most processes have a copy that is known, so their files need not be read. */
static void place_or_search(struct openssl_probes *probes, pid_t pid)
{
    if (maps_read(pid, find_library, probes) == FOUND)
        place(probes, pid);
    else
        search(probes, pid);
}

struct openssl_probes *openssl_probes_new(struct bpf_object *object,
                                          const struct target_options *targets)
{
    struct openssl_probes *probes = calloc(1, sizeof(*probes));

    if (!probes)
        return NULL;
    probes->targets = targets;
    probes->program = bpf_object__find_program_by_name(object, "requests_openssl");
    probes->group = probe_group_new();
    probes->processes = table_new(sizeof(pid_t), sizeof(struct tls_process));
    if (!probes->group || !probes->processes) {
        openssl_probes_free(probes);
        return NULL;
    }
    uprobes_prepare(probes->program);
    return probes;
}

void openssl_probes_free(struct openssl_probes *probes)
{
    if (!probes)
        return;
    probe_group_free(probes->group);
    probe_files_clear(&probes->libraries);
    table_free(probes->processes);
    free(probes);
}

void openssl_probes_attach(struct openssl_probes *probes, const struct launch *launch)
{
    struct family family = {0};

    if (launch) {
        probe_files_add_command(&probes->libraries, launch_path(launch), probes->targets->run_as);
        keep_libraries(probes, NULL);
        if (probes->libraries.first)
            place(probes, launch_pid(launch));
    } else if (probes->targets->pid_count && !family_find(&family, probes->targets)) {
        for (size_t i = 0; i < family.count; i++)
            place_or_search(probes, family.pids[i]);
    }
    free(family.pids);
}

static bool take_tls(struct openssl_probes *probes, const struct record *record)
{
    pid_t pid = (pid_t)record->pid;
    struct tls_process *process = table_insert(probes->processes, &pid);

    if (process &&
        (!process->searched_ns ||
         (!process->probed_ns && record->mono_ns > process->searched_ns + SEARCH_AGAIN_NS))) {
        process->searched_ns = record->mono_ns;
        search(probes, pid);
    }
    return process && process->probed_ns > record->mono_ns;
}

bool openssl_probes_take(struct openssl_probes *probes, const struct record *record)
{
    pid_t pid = (pid_t)record->pid;

    if (record->type == RECORD_LOADS_OPENSSL)
        place_or_search(probes, pid);
    if (record->type == RECORD_CONNECTION)
        return ((const struct connection_record *)record)->verdict == VERDICT_TLS &&
               take_tls(probes, record);

    const struct tls_process *process = table_find(probes->processes, &pid);
    if (!process)
        return false;
    if (record->type == RECORD_REQUESTS_FORK && process->probed_ns) {
        place(probes, (pid_t)record->detail);
    } else if (record->type == RECORD_REQUESTS_EXIT && record->detail) {
        probe_group_forget(probes->group, pid);
        table_remove(probes->processes, &pid);
    } else if (record->type == RECORD_REQUESTS_EXIT) {
        probe_group_outlive(probes->group, pid, (pid_t)record->tid);
    }
    return false;
}

void openssl_probes_detach(struct openssl_probes *probes)
{
    probe_group_detach(probes->group);
}

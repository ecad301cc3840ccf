#include "probes/group.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"
#include "probes/copied.h"

struct probed_process {
    struct attachment attachment;
    size_t set_count; /* it has had this many of the sets */
    pid_t tid;
};

struct probe_group {
    pthread_mutex_t lock;
    struct probe_set **sets;
    size_t set_count, set_capacity;
    struct table *processes; /* pid, or EVERY_PROCESS -> struct probed_process */
    atomic_bool is_detached;
};

struct probe_group *probe_group_new(void)
{
    struct probe_group *group = malloc(sizeof(*group));
    struct table *processes = table_new(sizeof(pid_t), sizeof(struct probed_process));

    if (!group || !processes) {
        free(group);
        table_free(processes);
        return NULL;
    }
    *group = (struct probe_group){.lock = PTHREAD_MUTEX_INITIALIZER, .processes = processes};
    return group;
}

void probe_group_detach(struct probe_group *group)
{
    group->is_detached = true;
    pthread_mutex_lock(&group->lock);
    for (struct table_cursor at = {0}; table_next(group->processes, &at);)
        uprobes_detach_later(&((struct probed_process *)at.value)->attachment);
    table_clear(group->processes);
    pthread_mutex_unlock(&group->lock);
}

void probe_group_free(struct probe_group *group)
{
    if (!group)
        return;
    probe_group_detach(group);
    uprobes_finish_detaching();
    table_free(group->processes);
    for (size_t i = 0; i < group->set_count; i++) {
        free(group->sets[i]->probes);
        free(group->sets[i]);
    }
    free(group->sets);
    free(group);
}

struct probe_set *probe_group_add_set(struct probe_group *group, const struct probe_file *file,
                                      struct bpf_program *program)
{
    pthread_mutex_lock(&group->lock);

    struct probe_set *set = ARRAY_RESERVE(group->sets, group->set_capacity, group->set_count + 1)
                                ? NULL
                                : malloc(sizeof(*set));
    if (set) {
        *set = (struct probe_set){.file = file, .program = program};
        group->sets[group->set_count++] = set;
    }
    pthread_mutex_unlock(&group->lock);
    return set;
}

static void share_semaphores(const struct probe_set *from, struct probe_set *to)
{
    for (size_t i = 0; i < from->count; i++)
        for (size_t j = 0; from->probes[i].semaphore_offset && j < to->count; j++)
            if (to->probes[j].offset == from->probes[i].offset)
                to->probes[j].semaphore_offset = from->probes[i].semaphore_offset;
}

void probe_group_share_semaphores(struct probe_group *group)
{
    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; i < group->set_count; i++)
        for (size_t j = 0; j < group->set_count; j++)
            if (i != j && group->sets[i]->file == group->sets[j]->file)
                share_semaphores(group->sets[i], group->sets[j]);
    pthread_mutex_unlock(&group->lock);
}

bool probe_group_is_per_process(struct probe_group *group)
{
    bool is_found = false;

    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; i < group->set_count; i++)
        is_found |= group->sets[i]->count && !group->sets[i]->is_file_wide;
    pthread_mutex_unlock(&group->lock);
    return is_found;
}

static int attach_set(struct probe_group *group, struct probed_process *process,
                      const struct probe_set *set, bool shows_progress)
{
    if (!set->count || set->is_file_wide != (process->tid == EVERY_PROCESS))
        return 0;

    int error = uprobes_attach(&process->attachment, set, process->tid,
                               (struct attach_control){&group->is_detached, shows_progress});
    return error == -ESRCH ? 0 : error;
}

static int attach_process(struct probe_group *group, pid_t pid, bool shows_progress)
{
    struct probed_process *process = table_insert(group->processes, &pid);
    int error = process ? 0 : -ENOMEM;

    if (process && !process->tid)
        process->tid = pid == EVERY_PROCESS ? pid : family_living_thread(pid, 0);
    while (!error && process->set_count < group->set_count)
        error = attach_set(group, process, group->sets[process->set_count++], shows_progress);
    return error;
}

int probe_group_attach(struct probe_group *group, pid_t pid, bool shows_progress)
{
    pthread_mutex_lock(&group->lock);

    int error = group->is_detached ? 0 : attach_process(group, pid, shows_progress);
    pthread_mutex_unlock(&group->lock);
    return error;
}

bool probe_group_has_process(struct probe_group *group, pid_t pid)
{
    pthread_mutex_lock(&group->lock);

    bool is_found = group->is_detached || table_find(group->processes, &pid);
    pthread_mutex_unlock(&group->lock);
    return is_found;
}

const struct probe_file *probe_group_find_copied(struct probe_group *group, pid_t pid)
{
    const struct probe_file *file = NULL;

    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; !file && i < group->set_count; i++)
        if (copied_misses_probes(group->sets[i], pid))
            file = group->sets[i]->file;
    pthread_mutex_unlock(&group->lock);
    return file;
}

void probe_group_forget(struct probe_group *group, pid_t pid)
{
    pthread_mutex_lock(&group->lock);

    struct probed_process *process = table_find(group->processes, &pid);
    if (process)
        uprobes_detach_later(&process->attachment);
    table_remove(group->processes, &pid);
    pthread_mutex_unlock(&group->lock);
}

/* The last link takes its place. */
static void move_link(struct attachment *from, size_t index, struct attachment *gone)
{
    if (ARRAY_RESERVE(gone->list, gone->capacity, gone->count + 1))
        return;
    gone->list[gone->count++] = from->list[index];
    from->list[index] = from->list[--from->count];
}

bool probe_group_outlive(struct probe_group *group, pid_t pid, pid_t tid)
{
    struct attachment gone = {0};

    pthread_mutex_lock(&group->lock);

    struct probed_process *process = table_find(group->processes, &pid);
    pid_t heir = process && process->tid == tid ? family_living_thread(pid, tid) : tid;
    bool is_moved = false;
    if (process && heir != tid) {
        process->tid = heir;
        for (size_t i = process->attachment.count; i--;)
            if (process->attachment.list[i].link)
                move_link(&process->attachment, i, &gone);
        is_moved = gone.count;
        for (size_t i = 0; i < process->set_count; i++)
            if (!uprobes_share_links(group->sets[i]))
                attach_set(group, process, group->sets[i], false);
    }
    pthread_mutex_unlock(&group->lock);
    uprobes_detach_later(&gone);
    return is_moved;
}

static bool is_listed(const uint32_t *owners, size_t count, uint32_t owner)
{
    while (count--)
        if (owners[count] == owner)
            return true;
    return false;
}

static bool drop_probes(struct probe_set *set, const uint32_t *owners, size_t owner_count)
{
    size_t kept = 0, before = set->count;

    for (size_t i = 0; i < before; i++)
        if (!is_listed(owners, owner_count, set->probes[i].owner))
            set->probes[kept++] = set->probes[i];
    set->count = kept;
    return kept < before;
}

int probe_group_remove(struct probe_group *group, const uint32_t *owners, size_t owner_count)
{
    struct attachment gone = {0};
    int error = 0;

    pthread_mutex_lock(&group->lock);
    for (size_t i = 0; i < group->set_count; i++) {
        struct probe_set *set = group->sets[i];
        bool is_replaced = uprobes_share_links(set);

        if (!drop_probes(set, owners, owner_count))
            continue;
        set->generation += is_replaced;
        for (struct table_cursor at = {0}; table_next(group->processes, &at);) {
            struct probed_process *process = at.value;
            struct attachment *links = &process->attachment;

            for (size_t link = links->count; link--;)
                if (links->list[link].set == set &&
                    (is_replaced || is_listed(owners, owner_count, links->list[link].owner)))
                    move_link(links, link, &gone);

            int failure =
                is_replaced && i < process->set_count ? attach_set(group, process, set, false) : 0;
            error = error ? error : failure;
        }
    }
    pthread_mutex_unlock(&group->lock);
    uprobes_detach_later(&gone);
    return error;
}

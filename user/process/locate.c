/* From an address in a tracked process to a place in a binary. */
#include "process/tracker.h"

#include <errno.h>

#include "process/procfs.h"
#include "process/tracked.h"

#define REREAD_PAUSE_NS (2 * NS_PER_SEC)
/* A segment's code starts within a page of its mapping, and no page is larger. */
#define LARGEST_PAGE_BYTES (64 * KIB)
#define BIAS_STEP_BYTES 256

struct maps_reading {
    struct mapped_files *files;
    struct space space;
};

static int add_to_reading(void *context, const struct mapping *mapping)
{
    struct maps_reading *reading = context;

    if (mapping->is_data)
        return 0;
    return space_add(&reading->space,
                     (struct code_region){mapping->start, mapping->end, mapping->offset,
                                          mapped_files_get(reading->files, mapping), false});
}

static bool read_through(struct process *process, pid_t tid)
{
    struct tracked *tracked = tracked_of(process);
    struct maps_reading reading = {.files = tracked->tracker->files};
    struct process_memory memory = {tracked->tracker->reader, process->pid, tid, 0};
    struct out maps = OUT_MEMORY, words = OUT_MEMORY;
    struct process_stat stat;
    bool is_read = !tracked->tracker->wants_mappings ||
                   !process_memory_read_proc(&memory, "maps", MAPS_MOST_BYTES, &maps);

    if (!process->cmdline)
        process_memory_read_proc(&memory, "cmdline", PROCESS_CMDLINE_BYTES, &words);
    /* An exec or a reuse of the PID moves the stack, so this goes after what it vouches for. */
    is_read =
        is_read && !procfs_read_stat(tid, &stat) &&
        (!tracked->is_identified ||
         (stat.start_stack && stat.start_stack == tracked->identity.start_stack)) &&
        (!maps.size_bytes || !maps_parse_all((char *)out_string(&maps), add_to_reading, &reading));
    if (is_read) {
        struct space old = tracked->space;

        process_set_cmdline(process, words.data, words.size_bytes);
        if (!process->parent)
            process->parent = stat.parent;
        tracked->space = reading.space;
        reading.space = old;
    }
    space_clear(&reading.space);
    out_free(&maps);
    out_free(&words);
    return is_read;
}

bool tracked_read_proc(struct process *process)
{
    struct tracked *tracked = tracked_of(process);
    bool is_read = read_through(process, tracked->tid) ||
                   (tracked->tid != process->pid && read_through(process, process->pid));

    tracked->read_at_gap = tracked->tracker->gap_count;
    tracked->regions_when_read = tracked->space.count;
    tracked->next_reread_ns = tracked->tracker->now_ns + REREAD_PAUSE_NS;
    tracked->next_comparison_ns = 0;
    tracked->has_new_files = true;
    return is_read;
}

bool process_reread(struct process *process)
{
    const struct tracked *tracked = tracked_of(process);

    return tracked->tracker->now_ns >= tracked->next_reread_ns && tracked_read_proc(process);
}

void tracked_open_region(struct process *process, const struct code_region *region)
{
    struct process_tracker *tracker = tracked_of(process)->tracker;
    struct file_user user = {tracked_of(process)->tid, region->start, region->end, {0}};
    const struct process *relative = process;

    for (size_t i = 0; i < ARRAY_LEN(user.relatives) && relative; i++) {
        user.relatives[i] = relative->parent;
        relative = processes_find(tracker->processes, relative->parent);
    }
    if (mapped_files_open(tracker->files, region->file, &user) != -EMFILE ||
        tracker->warned_of_descriptors || !tracker->warn)
        return;
    tracker->warned_of_descriptors = true;
    tracker->warn(tracker->context,
                  "out of file descriptors, so some stacks lack names or are truncated; "
                  "raise the limit with ulimit -n");
}

static struct binary *binary_of(struct process *process, const struct code_region *region)
{
    if (!region->file)
        return NULL;
    if (mapped_file_wants_opening(region->file, tracked_of(process)->tracker->now_ns))
        tracked_open_region(process, region);
    return mapped_file_binary(region->file);
}

bool process_locate(struct process *process, uint64_t pc, struct code_place *place)
{
    struct tracked *tracked = tracked_of(process);
    const struct code_region *region = space_find(&tracked->space, pc);

    *place = (struct code_place){region ? binary_of(process, region) : NULL, pc};
    if (!region)
        return false;
    if (!(place->binary && place->binary->object) && !region->is_no_copy &&
        tracked->tracker->now_ns >= tracked->next_comparison_ns) {
        tracked_find_copied_text(process);
        region = space_find(&tracked->space, pc);
        place->binary = binary_of(process, region);
    }
    if (place->binary &&
        !(place->binary->object &&
          object_offset_to_address(place->binary->object, pc - region->start + region->offset,
                                   &place->address)))
        place->address = UNKNOWN_ADDRESS;
    return true;
}

bool code_region_bias(const struct code_region *region, const struct object *object, uint64_t *bias)
{
    uint64_t address;

    for (uint64_t at = 0; at < region->end - region->start && at <= LARGEST_PAGE_BYTES;
         at += BIAS_STEP_BYTES) {
        if (object_offset_to_address(object, region->offset + at, &address)) {
            *bias = region->start + at - address;
            return true;
        }
    }
    return false;
}

void process_each_binary_if_changed(struct process *process, binary_visitor *visit, void *context)
{
    struct tracked *tracked = tracked_of(process);
    uint64_t bias;

    if (!tracked->has_new_files || tracked->is_in_exec)
        return;
    tracked->has_new_files = false;
    for (size_t i = 0; i < tracked->space.count; i++) {
        const struct code_region *region = &tracked->space.regions[i];
        struct binary *binary = binary_of(process, region);

        if (binary && binary->object && code_region_bias(region, binary->object, &bias))
            visit(context, binary, bias);
    }
}

#include "stacks/frames.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/intern.h"
#include "core/table.h"
#include "core/util.h"
#include "process/tracker.h"
#include "stacks/resident.h"
#include "symbols/contents.h"

/* For the symbols and DWARF of all binaries. Symbols and small DWARF are read even past it. */
#define NAMES_BUDGET_BYTES (22 * MIB)
#define SMALL_DWARF_BYTES (512 * KIB)
#define DWARF_MOST_BYTES (16 * MIB)
/* Whoever asks for lines would rather spend the memory. */
#define DWARF_FOR_LINES_MOST_BYTES (512 * MIB)
#define FETCH_PATIENCE_NS (200 * NS_PER_MS)
#define IDLE_BEFORE_EVICTION_NS (5 * NS_PER_SEC)
#define AGE_BEFORE_EVICTION_NS (60 * NS_PER_SEC)
#define MAX_CACHED_ADDRESSES 98000
#define KERNEL_NAMES_KEPT_NS (10 * NS_PER_SEC)
#define RECENT_FRAMES 1024
#define TOLERATED_DEAD 128

struct code_key {
    uint64_t binary_serial; /* unlike an address, never used twice */
    uint64_t address;
};

struct names_usage {
    uint64_t serial, loaded_ns, used_ns;
    size_t names_bytes, cached_count;
};

/* The commonest case of the cache, an address with no inlined calls, in one read of memory. */
struct recent_frame {
    const struct binary *binary;
    uint64_t address;
    uint32_t number;
};

struct frames {
    struct stacks *stacks;
    bool wants_lines;
    void (*warn)(void *context, const char *text);
    void *context;

    struct table *usages; /* struct binary * -> struct names_usage */
    struct table *cache;  /* struct code_key -> a list's number */
    struct intern *lists; /* of frames */
    uint64_t last_serial;
    size_t names_bytes;
    size_t dead_count; /* cached addresses of binaries that are gone */
    bool warned_of_dwarf;

    struct table *kernel_cache; /* an address -> a frame */
    uint64_t kernel_expiry_ns;
    struct recent_frame recent[RECENT_FRAMES];
    struct table *text_cache; /* a text's hash -> a frame */
};

struct frames *frames_new(struct stacks *stacks, bool wants_lines,
                          void (*warn)(void *context, const char *text), void *context)
{
    struct frames *frames = malloc(sizeof(*frames));

    if (!frames)
        return NULL;
    *frames =
        (struct frames){.stacks = stacks,
                        .wants_lines = wants_lines,
                        .warn = warn,
                        .text_cache = table_new(sizeof(uint64_t), sizeof(uint32_t)),
                        .context = context,
                        .usages = table_new(sizeof(struct binary *), sizeof(struct names_usage)),
                        .cache = table_new(sizeof(struct code_key), sizeof(uint32_t)),
                        .kernel_cache = table_new(sizeof(uint64_t), sizeof(uint32_t)),
                        .lists = intern_new()};
    if (frames->usages && frames->cache && frames->kernel_cache && frames->text_cache &&
        frames->lists)
        return frames;
    frames_free(frames);
    return NULL;
}

void frames_free(struct frames *frames)
{
    if (!frames)
        return;
    table_free(frames->usages);
    table_free(frames->cache);
    intern_free(frames->lists);
    table_free(frames->kernel_cache);
    table_free(frames->text_cache);
    free(frames);
}

static void clear_cache(struct frames *frames)
{
    struct intern *empty = intern_new();

    table_clear(frames->cache);
    memset(frames->recent, 0, sizeof(frames->recent));
    frames->dead_count = 0;
    for (struct table_cursor at = {0}; table_next(frames->usages, &at);)
        ((struct names_usage *)at.value)->cached_count = 0;
    if (empty) {
        intern_free(frames->lists);
        frames->lists = empty;
    }
}

void frames_use_stacks(struct frames *frames, struct stacks *stacks)
{
    frames->stacks = stacks;
    table_clear(frames->kernel_cache);
    table_clear(frames->text_cache);
    clear_cache(frames);
}

static void remember(struct frames *frames, const struct code_key *place, const uint32_t *numbers,
                     size_t count)
{
    if (table_count(frames->cache) >= MAX_CACHED_ADDRESSES)
        clear_cache(frames);

    uint32_t list = intern_bytes(frames->lists, numbers, count * sizeof(*numbers));
    uint32_t *cached = list ? table_insert(frames->cache, place) : NULL;
    if (cached)
        *cached = list;
}

static size_t recall(const struct frames *frames, const struct code_key *place, uint32_t *numbers)
{
    const uint32_t *list = table_find(frames->cache, place);
    size_t size_bytes = 0;

    if (list) {
        const void *stored = intern_get(frames->lists, *list, &size_bytes);

        memcpy(numbers, stored, size_bytes);
    }
    return size_bytes / sizeof(*numbers);
}

static void update_usage(struct frames *frames, struct names_usage *usage, size_t names_bytes)
{
    frames->names_bytes += names_bytes - usage->names_bytes;
    usage->names_bytes = names_bytes;
}

/* What is in use stays, since reading it again and again would cost more than the memory does. */
static void evict(struct frames *frames, size_t down_to_bytes, uint64_t now_ns)
{
    size_t before_bytes = frames->names_bytes;

    for (struct table_cursor at = {0};
         frames->names_bytes > down_to_bytes && table_next(frames->usages, &at);) {
        struct names_usage *usage = at.value;

        if (usage->names_bytes && (now_ns - usage->used_ns > IDLE_BEFORE_EVICTION_NS ||
                                   now_ns - usage->loaded_ns > AGE_BEFORE_EVICTION_NS)) {
            object_forget_names((*(struct binary *const *)at.key)->object);
            update_usage(frames, usage, 0);
        }
    }
    if (frames->names_bytes < before_bytes)
        malloc_trim(0);
}

static uint32_t add_frame(struct frames *frames, const struct binary *binary,
                          struct frame_text text)
{
    char build_id[BUILD_ID_TEXT_BYTES];

    text.module = binary->path;
    if (binary->object)
        text.build_id = build_id_to_hex(object_build_id(binary->object), build_id);
    return stacks_add_frame_text(frames->stacks, &text);
}

static uint32_t frame_of_function(struct frames *frames, const struct binary *binary,
                                  const char *raw_name, const char *suffix, struct frame_text text)
{
    char name[NAME_MAX_BYTES + 8];
    size_t length = strlen(demangle(raw_name, name));

    snprintf(name + length, sizeof(name) - length, "%s", suffix);
    text.function = name;
    return add_frame(frames, binary, text);
}

/* `start` is that of the function, or 0 if even that is not known. */
static uint32_t frame_of_object(struct frames *frames, const struct binary *binary, uint64_t start)
{
    const char *slash = strrchr(binary->path, '/');
    const char *file = slash ? slash + 1 : binary->path + (binary->path[0] == '[');
    int length = (int)(slash ? strlen(file) : strcspn(file, "]"));
    char name[NAME_MAX_BYTES];

    if (start)
        snprintf(name, sizeof(name), "[%.*s+0x%" PRIx64 "]", length, file, start);
    else
        snprintf(name, sizeof(name), "[%.*s]", length, file);
    return add_frame(frames, binary, (struct frame_text){.function = name, .address = start});
}

static void warn_of_dwarf(struct frames *frames, const struct binary *binary)
{
    char text[NAME_MAX_BYTES];

    if (frames->warned_of_dwarf || !object_dwarf_is_too_large(binary->object))
        return;
    frames->warned_of_dwarf = true;
    snprintf(text, sizeof(text),
             "no inlined frames%s for %s: its compressed debug information would take too much "
             "memory; objcopy --decompress-debug-sections avoids that",
             frames->wants_lines ? " or lines" : "", binary->path);
    frames->warn(frames->context, text);
}

static struct frame_text placed(enum frame_kind kind, struct source_line line)
{
    return (struct frame_text){
        .kind = kind, .file = line.line ? line.file : NULL, .line = line.line};
}

static uint64_t dwarf_room_bytes(const struct frames *frames)
{
    uint64_t left_bytes = NAMES_BUDGET_BYTES - min_u64(NAMES_BUDGET_BYTES, frames->names_bytes);

    return frames->wants_lines ? DWARF_FOR_LINES_MOST_BYTES
                               : max_u64(SMALL_DWARF_BYTES, min_u64(DWARF_MOST_BYTES, left_bytes));
}

/* The function and the calls that were inlined in it. `lacks` says whether a debug file may help.
 */
static size_t look_up_function(struct frames *frames, const struct raw_frame *raw,
                               uint32_t *numbers, bool *lacks)
{
    struct object *object = raw->binary->object;
    struct source_line lines[1 + MAX_INLINED] = {0};
    const char *names[MAX_INLINED];
    struct symbol symbol;

    *lacks = !object_find_function(object, raw->address, &symbol);
    if (*lacks)
        return 0;
    object_limit_dwarf(object, dwarf_room_bytes(frames));

    size_t count = frames->wants_lines
                       ? object_inlined_at(object, raw->address, names, lines, MAX_INLINED)
                       : object_inlined(object, raw->address, names, MAX_INLINED);
    numbers[0] =
        frame_of_function(frames, raw->binary, symbol.name, "", placed(FRAME_USER, lines[0]));
    for (size_t i = 0; i < count; i++)
        numbers[1 + i] = frame_of_function(frames, raw->binary, names[i], "",
                                           placed(FRAME_INLINED, lines[1 + i]));
    warn_of_dwarf(frames, raw->binary);
    *lacks = frames->wants_lines && !lines[0].line;
    return 1 + count;
}

static size_t look_up(struct frames *frames, const struct raw_frame *raw, uint32_t *numbers)
{
    struct object *object = raw->binary->object;
    struct object_extent extent = {0};
    bool lacks;

    if (raw->address != UNKNOWN_ADDRESS && !object_has_changed(object)) {
        size_t count = look_up_function(frames, raw, numbers, &lacks);
        const char *target = count ? NULL : object_plt_target(object, raw->address);

        if (target) {
            numbers[0] = frame_of_function(frames, raw->binary, target, "@plt",
                                           (struct frame_text){.kind = FRAME_USER});
            return 1;
        }
        if (lacks && object_fetch_debug_file(object, FETCH_PATIENCE_NS))
            count = look_up_function(frames, raw, numbers, &lacks);
        if (count)
            return count;
        if (!object_function_extent(object, raw->address, &extent))
            extent.start = 0;
    }
    numbers[0] = frame_of_object(frames, raw->binary, extent.start);
    return 1;
}

static size_t recall_or_look_up(struct frames *frames, const struct raw_frame *raw,
                                uint32_t *numbers)
{
    struct names_usage *usage = table_insert(frames->usages, &raw->binary);

    if (!usage)
        return 0;
    if (!usage->serial)
        usage->serial = ++frames->last_serial;

    struct code_key place = {usage->serial, raw->address};
    size_t count = recall(frames, &place, numbers);
    if (count)
        return count;
    usage->used_ns = clock_kernel_ns();
    evict(frames, usage->names_bytes ? NAMES_BUDGET_BYTES : NAMES_BUDGET_BYTES / 4 * 3,
          usage->used_ns);
    if (!usage->names_bytes)
        usage->loaded_ns = usage->used_ns;
    count = look_up(frames, raw, numbers);
    if (raw->binary->object)
        update_usage(frames, usage, object_names_bytes(raw->binary->object));
    resident_trim();
    remember(frames, &place, numbers, count);
    usage->cached_count++;
    return count;
}

size_t frames_of_binary(struct frames *frames, const struct raw_frame *raw, uint32_t *numbers)
{
    struct recent_frame *recent = &frames->recent[raw->address % RECENT_FRAMES];

    if (recent->binary == raw->binary && recent->address == raw->address) {
        numbers[0] = recent->number;
        return 1;
    }

    size_t count = recall_or_look_up(frames, raw, numbers);
    if (count == 1 && numbers[0])
        *recent = (struct recent_frame){raw->binary, raw->address, numbers[0]};
    return count;
}

void frames_forget_binary(struct frames *frames, const struct binary *binary)
{
    struct names_usage *usage = table_find(frames->usages, &binary);

    if (!usage)
        return;
    memset(frames->recent, 0, sizeof(frames->recent));
    update_usage(frames, usage, 0);
    frames->dead_count += usage->cached_count;
    table_remove(frames->usages, &binary);
    if (frames->dead_count > TOLERATED_DEAD + table_count(frames->cache) / 2)
        clear_cache(frames);
}

uint32_t frames_of_kernel(struct frames *frames, const struct kernel_names *names, uint64_t address,
                          uint64_t mono_ns)
{
    /* Modules and BPF programs come and go, and others take their addresses. */
    if (mono_ns >= frames->kernel_expiry_ns) {
        table_clear(frames->kernel_cache);
        frames->kernel_expiry_ns = mono_ns + KERNEL_NAMES_KEPT_NS;
    }

    uint32_t *number = table_insert(frames->kernel_cache, &address);
    if (number && !*number) {
        struct kernel_name name;

        kernel_names_find(names, address, &name);
        *number = stacks_add_frame(frames->stacks, name.function, name.module, FRAME_KERNEL);
    }
    return number ? *number : 0;
}

uint32_t frames_of_text(struct frames *frames, const struct raw_text *text, size_t size_bytes)
{
    uint64_t hash = hash_bytes(text, size_bytes);

    if (table_count(frames->text_cache) >= MAX_CACHED_ADDRESSES)
        table_clear(frames->text_cache);

    uint32_t *number = table_insert(frames->text_cache, &hash);
    if (number && !*number) {
        struct frame_text frame = {.runtime = text->texts, .kind = text->kind, .line = text->line};

        frame.function = frame.runtime + strlen(frame.runtime) + 1;
        frame.file = frame.function + strlen(frame.function) + 1;
        if (frame.kind == FRAME_JIT || frame.kind == FRAME_INLINED)
            frame.module = "[jit]";
        if (frame.kind != FRAME_SCRIPT && !frames->wants_lines) {
            frame.file = NULL;
            frame.line = 0;
        }
        *number = stacks_add_frame_text(frames->stacks, &frame);
    }
    return number ? *number : 0;
}

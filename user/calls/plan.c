#include "calls/plan.h"

#include <string.h>
#include <sys/stat.h>

#include "calls/syscalls.h"
#include "core/util.h"

#define STATX_PREFIX_BYTES 48
#define POLLFDS_SHOWN_BYTES 8

static bool is_word(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && !strncmp(word, name, length);
}

static unsigned class_named(const char *word, size_t length)
{
    static const struct {
        const char *name;
        unsigned trait;
    } classes[] = {{"io", CALL_IO}, {"file", CALL_FILE}, {"net", CALL_NET}, {"network", CALL_NET}};

    for (size_t i = 0; i < ARRAY_LEN(classes); i++)
        if (is_word(word, length, classes[i].name))
            return classes[i].trait;
    return 0;
}

static bool apply_word(struct call_selection *selection, const char *word, size_t length,
                       bool is_on)
{
    unsigned class = class_named(word, length);
    bool is_all = is_word(word, length, "all"), is_block = is_word(word, length, "block");
    bool is_known = is_block || is_word(word, length, "none");

    if (is_all || is_block)
        selection->has_block = is_on;
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        const struct syscall *call = syscall_at(index);

        if (is_all || (call->traits & class) || is_word(word, length, call->name)) {
            selection->has_syscall[index] = is_on;
            selection->is_named[index] = is_on && !is_all && !class;
            is_known = true;
        }
    }
    return is_known;
}

const char *call_selection_apply(struct call_selection *selection, const char *list)
{
    /* strace's spellings are accepted too. */
    if (!strncmp(list, "trace=", strlen("trace=")))
        list += strlen("trace=");
    do {
        bool is_on = *list != '!';
        const char *word = list + !is_on;

        word += *word == '%';
        if (!selection->is_narrowed && !is_on)
            apply_word(selection, "all", strlen("all"), true);
        selection->is_narrowed = true;
        list = strchrnul(word, ',');
        if (!apply_word(selection, word, (size_t)(list - word), is_on))
            return word;
    } while (*list++);
    return NULL;
}

bool call_selection_has_block(const struct call_selection *selection)
{
    return !selection->is_narrowed || selection->has_block;
}

bool call_selection_has_syscalls(const struct call_selection *selection)
{
    return !selection->is_narrowed || memchr(selection->has_syscall, true, CALL_INDEXES);
}

static bool takes_any(const struct syscall *call, enum arg_type first, enum arg_type last)
{
    for (unsigned i = 0; i < CALL_ARGS; i++)
        if (call->args[i] >= first && call->args[i] <= last)
            return true;
    return false;
}

void call_selection_keep_paths(struct call_selection *selection)
{
    if (!selection->is_narrowed)
        call_selection_apply(selection, "all");
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        const struct syscall *call = syscall_at(index);

        if (!takes_any(call, A_FD, A_PATH) && !(call->traits & CALL_RETURNS_FD))
            selection->has_syscall[index] = false;
    }
}

struct planner {
    struct call_plan *plan;
    size_t entry_count, exit_count;
    bool wants_data;
    unsigned word_bytes;
};

static void on_entry(struct planner *planner, enum capture_op op, unsigned arg, unsigned size)
{
    if (planner->entry_count < ENTRY_STEPS)
        planner->plan->on_entry[planner->entry_count++] = (struct capture_step){op, arg, size};
}

static void on_success(struct planner *planner, enum capture_op op, unsigned arg, unsigned size)
{
    if (planner->exit_count < EXIT_STEPS)
        planner->plan->on_exit[planner->exit_count++] = (struct capture_step){op, arg, size};
}

/* On entry the result reads as all ones, so CALL_RESULT there means no limit. */
static void plan_data(struct planner *planner, enum arg_type type, unsigned arg)
{
    if (type == A_DATA)
        on_entry(planner, CAPTURE_DATA, arg, arg + 1);
    else if (type == A_VECTOR || type == A_MESSAGE)
        on_entry(planner, type == A_VECTOR ? CAPTURE_VECTOR : CAPTURE_MESSAGE, arg, CALL_RESULT);
    else if (type == A_OUT_DATA)
        on_success(planner, CAPTURE_DATA, arg, CALL_RESULT);
    else if (type == A_OUT_VECTOR || type == A_OUT_MESSAGE)
        on_success(planner, type == A_OUT_VECTOR ? CAPTURE_VECTOR : CAPTURE_MESSAGE, arg,
                   CALL_RESULT);
}

static void plan_argument(struct planner *planner, enum arg_type type, unsigned arg)
{
    static const struct capture_step steps[A_TYPE_COUNT] = {
        [A_FD] = {CAPTURE_FILE, 0, 0},
        [A_DIRFD] = {CAPTURE_FILE, 0, 0},
        [A_SOCKET] = {CAPTURE_FILE_CHANGING, 0, 0},
        [A_PATH] = {CAPTURE_STRING, 0, 0},
        [A_STRING] = {CAPTURE_STRING, 0, 0},
        [A_ARGV] = {CAPTURE_STRINGS, 0, 0},
        [A_TIMESPEC64] = {CAPTURE_FIXED, 0, 16},
        [A_POLLFDS] = {CAPTURE_FIXED, 0, POLLFDS_SHOWN_BYTES},
        [A_SIGSET] = {CAPTURE_FIXED, 0, 8},
        [A_OPEN_HOW] = {CAPTURE_FIXED, 0, 16},
        [A_CLONE_ARGS] = {CAPTURE_FIXED, 0, 8},
        [A_MESSAGE] = {CAPTURE_MESSAGE_NAME, 0, 0},
        [A_OUT_MESSAGE] = {CAPTURE_MESSAGE_NAME, 0, 0},
        [A_OUT_TEXT] = {CAPTURE_TEXT, 0, CALL_RESULT},
        [A_OUT_FDS] = {CAPTURE_FIXED, 0, 8},
        [A_OUT_STATUS] = {CAPTURE_FIXED, 0, 4},
        [A_OUT_STAT] = {CAPTURE_FIXED, 0, sizeof(struct stat)},
        [A_OUT_STATX] = {CAPTURE_FIXED, 0, STATX_PREFIX_BYTES},
    };

    if (type == A_ADDRESS)
        on_entry(planner, CAPTURE_SIZED, arg, arg + 1);
    else if (type == A_OUT_ADDRESS)
        on_success(planner, CAPTURE_RESULT_ADDRESS, arg, arg + 1);
    else if (type == A_TIMESPEC || type == A_TIMEVAL)
        on_entry(planner, CAPTURE_FIXED, arg, 2 * planner->word_bytes);
    else if (steps[type].op && type < A_FIRST_OUTPUT)
        on_entry(planner, steps[type].op, arg, steps[type].size);
    else if (steps[type].op)
        on_success(planner, steps[type].op, arg, steps[type].size);
    if (planner->wants_data)
        plan_data(planner, type, arg);
}

static void plan_captures(struct call_plan *plan, const struct syscall *call, bool wants_data)
{
    struct planner planner = {
        .plan = plan, .wants_data = wants_data, .word_bytes = call->is_compat ? 4 : 8};

    if (call->traits & CALL_RETURNS_FD)
        on_success(&planner, CAPTURE_FILE, CALL_RESULT, 0);
    for (unsigned i = 0, arg = 0; i < CALL_ARGS && arg < CALL_ARGS; i++) {
        plan_argument(&planner, call->args[i], arg);
        arg += call->args[i] == A_OFFSET && call->is_compat ? 2 : 1;
    }
    if ((call->traits & CALL_SYNCS) && call->args[0] == A_FD)
        on_entry(&planner, CAPTURE_DISK, 0, 0);
}

/* The kernel's trampolines make the syscalls uretprobe and uprobe, for us or for another tracer. */
static bool belongs_to_a_probe(unsigned index)
{
#ifdef __x86_64__
    return index == 335 || index == 336;
#else
    (void)index;
    return false;
#endif
}

void calls_plan(struct calls_config *config, const struct call_selection *selection,
                enum call_detail detail, size_t data_bytes)
{
    config->data_bytes = (__u32)min_u64(data_bytes, CAPTURE_ITEM_BYTES);
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        const struct syscall *call = syscall_at(index);
        struct call_plan *plan = &config->plans[index];

        *plan = (struct call_plan){0};
        if ((selection->is_narrowed && !selection->has_syscall[index]) || belongs_to_a_probe(index))
            continue;
        plan->flags = PLAN_SELECTED | (call->traits & CALL_FORKS ? PLAN_FORKS : 0) |
                      (call->traits & CALL_SYNCS ? PLAN_SYNCS : 0) |
                      (call->traits & CALL_EXECS ? PLAN_EXECS : 0);
        if (detail == CALL_DETAIL_ARGUMENTS)
            plan_captures(plan, call, data_bytes > 0);
    }
}

/* A timeout is overwritten with what is left of it. */
static bool changes_arguments(const struct syscall *call)
{
    return (call->traits & CALL_CLOSES) || takes_any(call, A_SOCKET, A_SOCKET) ||
           takes_any(call, A_TIMESPEC, A_TIMEVAL);
}

void calls_defer(struct calls_config *config, struct call_deferral deferral)
{
    config->deferral = deferral;
    config->deferral.is_on = true;
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        const struct syscall *call = syscall_at(index);
        struct call_plan *plan = &config->plans[index];

        /* Others' requests hang under a sync, and an exec takes its arguments with it. */
        if (!(call->traits & (CALL_SYNCS | CALL_EXECS | CALL_SETS_CLOCK)))
            plan->flags |=
                PLAN_DEFERS | (plan->on_entry[0].op && changes_arguments(call) ? PLAN_STASHES : 0);
    }
}

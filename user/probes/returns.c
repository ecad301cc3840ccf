#include "probes/returns.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"
#include "symbols/contents.h"

/* Of the callees of one function, at any depth. Recursion runs into this too. */
#define MAX_CALLEES 16
#define ADDRESS_BYTES 8
#define SYSCALL_URETPROBE 335
/* Signals 32 to 34, as bits of SigCgt. The C library keeps them for its threads. */
#define LIBC_SIGNALS (7ULL << 31)

static bool overlaps(struct stack_use use, int64_t start, int64_t end)
{
    return use.size_bytes && use.offset < end && use.offset + (int64_t)use.size_bytes > start;
}

static bool may_see_return_address(struct object *object, const struct instruction *at)
{
    if (at->kind != INSTRUCTION_RETURN && !at->from_sp.size_bytes && !at->from_fp.size_bytes)
        return false;

    struct frame_state frame = frame_state_at(object, at->address);
    if (at->kind == INSTRUCTION_RETURN && (frame.base != FRAME_BASE_SP || frame.offset))
        return true;
    if (frame.base == FRAME_BASE_SP)
        return overlaps(at->from_sp, frame.offset, frame.offset + ADDRESS_BYTES);
    /* The saved frame pointer leads to the caller's return address. */
    return frame.base != FRAME_BASE_FP || overlaps(at->from_fp, 0, frame.offset + ADDRESS_BYTES);
}

static bool add_callee(uint64_t *callees, size_t *count, size_t first, uint64_t address)
{
    for (size_t i = first; i < *count; i++)
        if (callees[i] == address)
            return true;
    if (*count == MAX_CALLEES)
        return false;
    callees[(*count)++] = address;
    return true;
}

/* Of this function alone. It appends the functions that it calls. */
static bool keeps_to_itself(const struct function_code *code, uint64_t *callees, size_t *count)
{
    size_t first = *count;

    for (const struct instruction *at = code->instructions; at < code->instructions + code->count;
         at++) {
        bool leaves =
            at->kind == INSTRUCTION_COMPUTED_JUMP || at->kind == INSTRUCTION_OPAQUE ||
            (at->kind == INSTRUCTION_JUMP && code_index_of(code, at->destination) == NOT_IN_CODE);

        if (leaves || may_see_return_address(code->object, at) ||
            (at->kind == INSTRUCTION_CALL && !add_callee(callees, count, first, at->destination)))
            return false;
    }
    return true;
}

bool returns_are_private(const struct function_code *code, struct instruction_decoder *decoder)
{
    struct function_code callee = {0};
    uint64_t callees[MAX_CALLEES];
    size_t count = 0;
    bool is_private = !object_is_go(code->object) && keeps_to_itself(code, callees, &count);

    for (size_t i = 0; is_private && i < count; i++) {
        struct object_extent body;

        is_private = object_function_extent(code->object, callees[i], &body) &&
                     body.start == callees[i] &&
                     !code_decode(&callee, decoder, code->object,
                                  (struct code_range){body.start, body.end - body.start},
                                  (struct code_range){0}) &&
                     keeps_to_itself(&callee, callees, &count);
    }
    free(callee.instructions);
    return is_private;
}

bool returns_meet_handlers_in_process(pid_t pid)
{
    static const char field[] = "\nSigCgt:";
    char status[8192];

    if (proc_read_text(pid, "status", status, sizeof(status)) <= 0)
        return false;

    const char *caught = strstr(status, field);
    return !caught || (strtoull(caught + strlen(field), NULL, 16) & ~LIBC_SIGNALS);
}

static bool may_set_handlers(struct object *object)
{
    /* Asynchronous cancellation is a handler that unwinds, and dlopen may bring in anything. */
    static const char *const names[] = {
        "sigaction", "__sigaction", "signal", "__sysv_signal", "sysv_signal",          "bsd_signal",
        "ssignal",   "sigset",      "dlopen", "dlmopen",       "pthread_setcanceltype"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (object_has_import(object, names[i]))
            return true;
    return object_is_go(object);
}

bool returns_meet_handlers_in_file(const struct probe_file *file, const struct probe_files *files)
{
    /* Any program may map a library, and a static one does not list what it uses. */
    if (!file->is_executable || !object_has_import(file->object, "__libc_start_main"))
        return true;
    for (const struct probe_file *other = files->first; other; other = other->next)
        if ((other == file || !other->is_executable) && may_set_handlers(other->object))
            return true;
    return false;
}

static void exit_as_present(int number)
{
    (void)number;
    _exit(0);
}

/* The errno of the syscall in a child. Outside a trampoline it gives SIGILL or ENXIO. */
static int try_syscall(bool is_filtered)
{
    struct sock_filter refusal[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_LEN(refusal), refusal};
    pid_t child = fork();
    int status;

    if (!child) {
        signal(SIGILL, exit_as_present);
        if (is_filtered && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)))
            _exit(EPERM);
        _exit(syscall(SYSCALL_URETPROBE) < 0 ? errno : 0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : EPERM;
}

/* Linux 6.11 brought the syscall, and filters applied to it until a fix that was backported. */
bool returns_can_be_filtered(void)
{
    if (!instruction_return_is_stepped)
        return false;

    int filtered = try_syscall(true);
    if (filtered != EPERM && filtered != ENOSYS)
        return false;
    /* Under a filter of our own, "no such syscall" may be that filter's answer. */
    return prctl(PR_GET_SECCOMP) > 0 || try_syscall(false) != ENOSYS;
}

bool returns_are_shadowed(pid_t pid)
{
    char status[8192];

    return proc_read_text(pid, "status", status, sizeof(status)) > 0 &&
           strstr(status, "\nx86_Thread_features:\tshstk");
}

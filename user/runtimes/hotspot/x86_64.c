/* The few sequences of instructions in which a Java frame is half built or half gone. */
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/pattern.h"

#define PROLOGUE_BYTES 128
#define ENTRY_BYTES 768
#define AHEAD_BYTES 48
#define BLOCK_BYTES 1024

enum {
    RBX = 3,
    RDI = 5,
    R11 = 11,
    R13 = 13
};

bool hotspot_find_branch(const struct process_memory *memory, struct hotspot_range range,
                         struct branch *branch)
{
    struct peek peek = {.memory = memory};
    uint8_t code[BLOCK_BYTES];
    size_t size_bytes = min_u64(sizeof(code), range.end - range.start);

    return peek_bytes(&peek, range.start, code, size_bytes) &&
           infer_first_branch(code, size_bytes, range.start, branch);
}

void hotspot_read_call(struct peek *peek, uint64_t pc, struct hotspot_site *site)
{
    /* mov $address, %r10; call *%r10 */
    uint8_t code[13];
    int32_t distance;

    peek_bytes(peek, pc - sizeof(code), code, sizeof(code));
    site->follows_call = arch_x86_64.ends_in_call(code + sizeof(code) - ARCH_CALL_BYTES);
    if (pattern_match(code, sizeof(code), "49 ba .. .. .. .. .. .. .. .. 41 ff d2")) {
        memcpy(&site->callee, code + 2, sizeof(site->callee));
    } else if (code[8] == 0xe8) {
        memcpy(&distance, code + 9, sizeof(distance));
        site->callee = pc + (uint64_t)(int64_t)distance;
    }
}

static void set_frame(struct hotspot_site *site, uint32_t words)
{
    site->frame_bytes = words * (uint32_t)sizeof(uint64_t);
    site->has_saved_fp = words > 1;
}

/* Either push %rbp and then sub $N, %rsp, or the sub and then a store of %rbp. */
static void read_prologue(struct peek *peek, uint64_t pc, const struct hotspot_body *body,
                          struct hotspot_site *site)
{
    static const char *const pushes[] = {"55 48 83 ec", "55 48 81 ec", "55 48 8b ec", "55 48 89 e5",
                                         NULL};
    static const char *const growths[] = {"48 83 ec ..", "48 81 ec .. .. 00 00", NULL};
    uint8_t code[PROLOGUE_BYTES];
    size_t size_bytes = min_u64(body->frame_complete - body->entry + 4, sizeof(code));

    peek_bytes(peek, body->entry, code, size_bytes);

    uint64_t push = body->entry + pattern_find(code, size_bytes, pushes);
    uint64_t growth = body->entry + pattern_find(code, size_bytes, growths);
    if (pc <= min_u64(push, growth))
        set_frame(site, 1);
    else if (pc <= growth)
        set_frame(site, 2);
    else
        site->has_saved_fp = push < growth;
}

/* Whether nothing but a check for a safepoint or an exception stands before the return. */
static bool is_returning(const uint8_t *code, size_t size_bytes)
{
    static const char *const checks[] = {"49 3b 67 ..",             /* cmp offset(%r15), %rsp */
                                         "49 3b a7 .. .. .. ..",    /* the same */
                                         "49 83 7f .. 00",          /* cmpq $0, offset(%r15) */
                                         "49 81 7f .. 00 00 00 00", /* the same */
                                         "0f 87 .. .. .. ..",       /* ja */
                                         "0f 85 .. .. .. ..",       /* jne */
                                         "4d 8b 97 .. .. .. ..",    /* mov offset(%r15), %r10 */
                                         "49 ba .. .. .. .. .. .. .. ..", /* mov $page, %r10 */
                                         "41 85 02",                      /* test %eax, (%r10) */
                                         "85 05 .. .. .. ..", /* test %eax, page(%rip) */
                                         NULL};
    size_t at = 0;

    for (size_t length; (length = pattern_match_any(code + at, size_bytes - at, checks));)
        at += length;
    return pattern_match(code + at, size_bytes - at, "c3");
}

void hotspot_read_frame_state(struct peek *peek, uint64_t pc, const struct hotspot_body *body,
                              struct hotspot_site *site)
{
    uint8_t code[AHEAD_BYTES];
    size_t size_bytes = min_u64(sizeof(code), site->blob.end - pc);

    peek_bytes(peek, pc, code, size_bytes);
    if (!site->frame_bytes || pc <= body->entry || is_returning(code, size_bytes))
        set_frame(site, 1);
    else if (code[0] == 0x5d && is_returning(code + 1, size_bytes - 1))
        set_frame(site, 2);
    else if (pc < body->frame_complete && pc - body->entry < PROLOGUE_BYTES)
        read_prologue(peek, pc, body, site);
    /* A call to an interpreted method passes through a stub at the end of its caller. */
    else if (pc >= body->stubs &&
             (pattern_match(code, size_bytes, "48 bb") || pattern_match(code, size_bytes, "e9")))
        site->frame_bytes += sizeof(uint64_t);
}

static enum hotspot_phase phase_of_entry(struct peek *peek, struct hotspot_range entry, uint64_t pc)
{
    /* push %rax, which is the return address; push %rbp; mov %rsp, %rbp */
    static const char *const enter[] = {"50 55 48 8b ec", NULL};
    uint8_t code[ENTRY_BYTES];
    size_t size_bytes = min_u64(sizeof(code), entry.end - entry.start);

    peek_bytes(peek, entry.start, code, size_bytes);

    size_t at = pattern_find(code, size_bytes, enter);
    if (at == size_bytes || pc <= entry.start + at + 1)
        return HOTSPOT_ENTERING;
    return pc == entry.start + at + 2 ? HOTSPOT_PUSHED_FP : HOTSPOT_BUILDING;
}

struct hotspot_interruption hotspot_read_interruption(const struct hotspot *vm, uint64_t pc)
{
    /* After the leave, a JVM that has virtual threads may clear a mark of theirs. */
    static const char *const clearing[] = {"49 3b a7 .. .. .. ..", "72 0b", "0f 82 0b 00 00 00",
                                           "49 c7 87 .. .. .. .. 00 00 00 00", NULL};
    /* pop; mov to %rsp; jmp. A native method has registers of its own for these. */
    static const struct {
        const char *code;
        struct hotspot_interruption state;
    } exits[] = {
        {"41 5d 48 8b e3", {HOTSPOT_LEFT, R13, RBX}},
        {"48 8b e3", {HOTSPOT_POPPED, R13, RBX}},
        {"41 ff e5", {HOTSPOT_RESTORED_SP, R13, RBX}},
        {"5f 49 8b e3 ff e7", {HOTSPOT_LEFT, RDI, R11}},
        {"49 8b e3 ff e7", {HOTSPOT_POPPED, RDI, R11}},
        {"ff e7", {HOTSPOT_RESTORED_SP, RDI, R11}},
    };
    struct peek peek = {.memory = &vm->target->memory};
    uint8_t code[AHEAD_BYTES];
    size_t at = 0;

    peek_bytes(&peek, pc, code, sizeof(code));
    for (size_t length; (length = pattern_match_any(code + at, sizeof(code) - at, clearing));)
        at += length;
    for (size_t i = 0; i < ARRAY_LEN(exits); i++)
        if (pattern_match(code + at, sizeof(code) - at, exits[i].code))
            return exits[i].state;
    for (size_t i = 0; i < vm->layout->entry_count; i++)
        if (hotspot_range_holds(vm->layout->entries[i], pc))
            return (struct hotspot_interruption){
                .phase = phase_of_entry(&peek, vm->layout->entries[i], pc)};
    return (struct hotspot_interruption){.phase = HOTSPOT_RUNNING};
}

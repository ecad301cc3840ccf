#include "symbols/infer.h"

#ifdef __x86_64__

#include <capstone/capstone.h>

#include "core/util.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_PATHS 256
#define MAX_BRANCHES 1024
#define WORD 8
#define RBP 6
#define RSP 7
#define UNKNOWN_BASE 0

/* Those that a function must restore, with their DWARF numbers. */
static const struct {
    x86_reg name;
    uint8_t number;
} kept_registers[] = {{X86_REG_RBP, RBP}, {X86_REG_RBX, 3},  {X86_REG_R12, 12},
                      {X86_REG_R13, 13},  {X86_REG_R14, 14}, {X86_REG_R15, 15}};

/* What rsp or rbp held at the start, plus an offset. */
struct infer_value {
    uint8_t base;
    int64_t offset;
};

struct infer_path {
    uint64_t address;
    struct infer_value sp, fp;
    struct infer_value at_call; /* sp at the first call, where the ABI aligns it */
    struct infer_value saved[ARRAY_LEN(kept_registers)];
    struct infer_value pushed_fp; /* where this path itself has saved rbp */
    bool is_leaving;              /* it has just given back some of its frame */
};

struct infer_search {
    struct bytes code; /* the segment */
    uint64_t code_address;
    csh decoder;
    cs_insn *instruction;
    struct infer_path waiting[MAX_PATHS];
    uint64_t branches[MAX_BRANCHES];
    size_t waiting_count, branch_count, budget;
    struct infer_path tail_call;    /* to an address in a register, which could also be a switch */
    struct infer_path after_switch; /* most likely one of its cases */
};

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

static struct infer_value value_of(const struct infer_path *path, unsigned name, int64_t plus)
{
    struct infer_value value = name == X86_REG_RSP   ? path->sp
                               : name == X86_REG_RBP ? path->fp
                                                     : (struct infer_value){0};

    value.offset += plus;
    return value;
}

static void pop(struct infer_path *path, unsigned name)
{
    /* What lies below the first sp is the path's own, and is what the register holds already. */
    bool is_older = path->sp.base != RSP || path->sp.offset >= 0;

    for (size_t i = 0; i < ARRAY_LEN(kept_registers); i++)
        if (kept_registers[i].name == name)
            path->saved[i] = is_older ? path->sp : (struct infer_value){0};
    if (name == X86_REG_RBP)
        path->fp = is_older ? (struct infer_value){0} : path->pushed_fp;
    path->sp.offset += WORD;
}

/* The new value of the first operand. */
static struct infer_value result_of(const struct infer_path *path, const cs_insn *instruction)
{
    const cs_x86_op *to = instruction->detail->x86.operands, *from = to + 1;
    unsigned id = instruction->id;

    if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM)
        return value_of(path, to->reg, id == X86_INS_ADD ? from->imm : -from->imm);
    if (id == X86_INS_MOV && from->type == X86_OP_REG)
        return value_of(path, from->reg, 0);
    if (id == X86_INS_LEA && from->mem.index == X86_REG_INVALID)
        return value_of(path, from->mem.base, from->mem.disp);
    return (struct infer_value){0};
}

static void follow_stack(struct infer_path *path, const cs_insn *instruction)
{
    const cs_x86_op *first = instruction->detail->x86.operands;
    int64_t before = path->sp.offset;
    unsigned id = instruction->id;

    if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ) {
        path->sp.offset -= WORD;
        if (id == X86_INS_PUSH && is_register(first, X86_REG_RBP))
            path->pushed_fp = path->fp;
    } else if (id == X86_INS_POP || id == X86_INS_POPFQ) {
        pop(path, id == X86_INS_POP && first->type == X86_OP_REG ? first->reg : X86_REG_INVALID);
    } else if (id == X86_INS_LEAVE) {
        path->sp = path->fp;
        before = INT64_MIN;
        pop(path, X86_REG_RBP);
    } else if (id == X86_INS_CALL) {
        if (path->at_call.base != path->sp.base)
            path->at_call = path->sp;
    } else if (!instruction->detail->x86.op_count || id == X86_INS_CMP || id == X86_INS_TEST) {
        return;
    } else if (is_register(first, X86_REG_RSP)) {
        path->sp = result_of(path, instruction);
    } else if (is_register(first, X86_REG_RBP)) {
        path->fp = result_of(path, instruction);
    } else if (is_register(first, X86_REG_EBP)) {
        path->fp.base = UNKNOWN_BASE;
    }
    if (path->sp.offset != before)
        path->is_leaving = path->sp.offset > before;
}

/* A path that runs on past a call that never returns is in another function, and misaligned. */
static bool can_return(const struct infer_path *path)
{
    if (!path->sp.base || (path->sp.base == RSP && path->sp.offset < 0))
        return false;
    return path->at_call.base != path->sp.base ||
           (path->sp.offset - path->at_call.offset) % (2 * WORD) == WORD;
}

static bool is_new_branch(struct infer_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->branch_count; i++)
        if (search->branches[i] == address)
            return false;
    if (search->branch_count == MAX_BRANCHES)
        return false;
    search->branches[search->branch_count++] = address;
    return true;
}

static void find_segment(struct infer_search *search, const struct image *image, uint64_t address)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(image->elf, i, &header) && !search->code.data; i++) {
        search->code_address = header.p_vaddr;
        if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz)
            search->code = image_range(image, header.p_offset, header.p_filesz);
    }
}

static bool decode(struct infer_search *search, uint64_t *address)
{
    uint64_t offset = *address - search->code_address;

    if (offset >= search->code.size_bytes)
        return false;

    const uint8_t *code = search->code.data + offset;
    size_t size_bytes = search->code.size_bytes - offset;
    return cs_disasm_iter(search->decoder, &code, &size_bytes, address, search->instruction);
}

/* Returns whether the path ends in a return. */
static bool follow(struct infer_search *search, struct infer_path *path)
{
    const cs_insn *instruction = search->instruction;

    while (search->budget && decode(search, &path->address)) {
        const cs_x86_op *target = instruction->detail->x86.operands;
        unsigned id = instruction->id;

        search->budget--;
        if (id == X86_INS_RET)
            return can_return(path);
        if (id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
            break;
        if (!cs_insn_group(search->decoder, instruction, CS_GRP_JUMP)) {
            follow_stack(path, instruction);
            continue;
        }
        if (target->type != X86_OP_IMM) {
            bool is_plt = target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP;

            if (!path->is_leaving && !is_plt && !search->after_switch.sp.base)
                search->after_switch = *path;
            else if ((path->is_leaving || is_plt) && can_return(path))
                search->tail_call = *path;
            break;
        }
        if (!is_new_branch(search, instruction->address))
            break;
        if (id == X86_INS_JMP) {
            path->address = (uint64_t)target->imm;
        } else if (search->waiting_count < MAX_PATHS) {
            search->waiting[search->waiting_count] = *path;
            search->waiting[search->waiting_count++].address = (uint64_t)target->imm;
        }
    }
    return false;
}

static void write_rule(const struct infer_path *path, struct rule *rule)
{
    int64_t top = path->sp.offset + WORD;

    rule->kind = RULE_INFERRED;
    rule_add(rule, RULE_PUSH_REGISTER, path->sp.base, top);
    rule_add(rule, RULE_SET_CFA, 0, 0);
    rule_add(rule, RULE_LOAD_SAVED, REGISTER_PC, -WORD);
    for (size_t i = 0; i < ARRAY_LEN(kept_registers); i++)
        if (path->saved[i].base == path->sp.base)
            rule_add(rule, RULE_LOAD_SAVED, kept_registers[i].number, path->saved[i].offset - top);
}

void infer_rule(const struct image *image, uint64_t address, bool follows_call, struct rule *rule)
{
    struct infer_search search = {.waiting_count = 1, .budget = MAX_INSTRUCTIONS};
    struct infer_path path = {0};
    bool has_returned = false;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &search.decoder) != CS_ERR_OK)
        return;
    find_segment(&search, image, address);
    cs_option(search.decoder, CS_OPT_DETAIL, CS_OPT_ON);
    search.instruction = cs_malloc(search.decoder);
    search.waiting[0] = (struct infer_path){.address = address,
                                            .sp = {RSP, 0},
                                            .fp = {RBP, 0},
                                            .at_call = {follows_call ? RSP : UNKNOWN_BASE, 0}};
    while (search.instruction && search.waiting_count && !has_returned) {
        path = search.waiting[--search.waiting_count];
        has_returned = follow(&search, &path);
        if (!search.waiting_count && !search.tail_call.sp.base && search.after_switch.sp.base) {
            search.waiting[search.waiting_count++] = search.after_switch;
            search.after_switch.sp.base = UNKNOWN_BASE;
        }
    }
    if (has_returned || search.tail_call.sp.base)
        write_rule(has_returned ? &path : &search.tail_call, rule);
    if (search.instruction)
        cs_free(search.instruction, 1);
    cs_close(&search.decoder);
}

bool infer_first_branch(const uint8_t *code, size_t size_bytes, uint64_t address,
                        struct branch *branch)
{
    uint64_t start = address;
    csh decoder;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return false;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);

    cs_insn *instruction = cs_malloc(decoder);
    while (instruction && cs_disasm_iter(decoder, &code, &size_bytes, &address, instruction)) {
        const cs_x86_op *target = instruction->detail->x86.operands;

        *branch = (struct branch){address, address,
                                  instruction->id != X86_INS_RET && instruction->id != X86_INS_JMP};
        if (instruction->id == X86_INS_RET || cs_insn_group(decoder, instruction, CS_GRP_JUMP)) {
            branch->target = instruction->id != X86_INS_RET && target->type == X86_OP_IMM
                                 ? (uint64_t)target->imm
                                 : 0;
            break;
        }
    }
    if (instruction)
        cs_free(instruction, 1);
    cs_close(&decoder);
    return address != start;
}

#else

/* Other processors keep frame pointers. */
void infer_rule(const struct image *image, uint64_t address, bool follows_call, struct rule *rule)
{
    (void)image;
    (void)address;
    (void)follows_call;
    (void)rule;
}

bool infer_first_branch(const uint8_t *code, size_t size_bytes, uint64_t address,
                        struct branch *branch)
{
    (void)code;
    (void)size_bytes;
    (void)address;
    (void)branch;
    return false;
}

#endif

#include "symbols/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "core/intern.h"
#include "core/table.h"
#include "core/util.h"
#include "symbols/debugfile.h"
#include "symbols/gotable.h"
#include "symbols/infer.h"

#define MAX_CACHED_ADDRESSES 24000
#define MAX_INFLATED_BYTES (16 * MIB)
/* The dynamic linker's entry point has no rules, and is shorter than this. */
#define ENTRY_CODE_BYTES 96
/* Marks on an address in the cache. */
#define INFERRED (UINT64_C(2) << 62)
#define INFERRED_AFTER_CALL (UINT64_C(3) << 62)

struct cfi {
    const struct arch *arch; /* NULL if the code is for another processor */
    const struct image *image;
    const struct debug_file *debug;
    const struct gotable *go;
    Dwarf_CFI *eh_frame;

    struct image *debug_view;
    Dwarf *dwarf;
    Dwarf_CFI *debug_frame;
    bool tried_debug_frame;

    struct table *by_address; /* -> a rule's number */
    struct intern *rules;     /* few differ */
};

static const struct arch *arch_of(const struct image *image)
{
    const struct arch *arch =
        image->header.e_ident[EI_CLASS] == ELFCLASS64 ? ARCH_NATIVE : ARCH_COMPAT;

    return arch && image->header.e_machine == arch->machine ? arch : NULL;
}

/*
 * libdw uses the index in .eh_frame_hdr only if that section comes first, and gold puts it second.
 * It would then copy every entry to the heap. If .eh_frame has no name, it goes by the segments.
 */
static void reveal_index(const struct image *image)
{
    GElf_Shdr frames, index, header;

    if (!image_section(image, ".eh_frame", &frames).data ||
        !image_section(image, ".eh_frame_hdr", &index).data || index.sh_offset < frames.sh_offset ||
        index.sh_addr - index.sh_offset != frames.sh_addr - frames.sh_offset)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_name == frames.sh_name) {
            header.sh_name = 0;
            gelf_update_shdr(section, &header);
        }
    }
}

struct cfi *cfi_new(const struct image *image, const struct debug_file *debug,
                    const struct gotable *go)
{
    struct cfi *cfi = calloc(1, sizeof(*cfi));

    if (!cfi)
        return NULL;
    *cfi = (struct cfi){.arch = arch_of(image), .image = image, .debug = debug, .go = go};
    reveal_index(image);
    cfi->eh_frame = cfi->arch ? dwarf_getcfi_elf(image->elf) : NULL;
    return cfi;
}

static void forget_rules(struct cfi *cfi)
{
    table_free(cfi->by_address);
    intern_free(cfi->rules);
    cfi->by_address = NULL;
    cfi->rules = NULL;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    forget_rules(cfi);
    if (cfi->eh_frame)
        dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->dwarf);
    image_free(cfi->debug_view);
    free(cfi);
}

static bool open_debug_frame(struct cfi *cfi, const struct image *image)
{
    struct image *view = image_view(image, (const char *[]){"frame", NULL});

    if (!image_section(view, ".debug_frame", NULL).data ||
        image_inflated_bytes(view) > MAX_INFLATED_BYTES ||
        (image == cfi->debug->image && !debugfile_verify(cfi->debug))) {
        image_free(view);
        return false;
    }
    cfi->debug_view = view;
    image_inflate(view);
    cfi->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
    return true;
}

static Dwarf_CFI *debug_frame_of(struct cfi *cfi)
{
    if (!cfi->tried_debug_frame && !cfi->go->count && !open_debug_frame(cfi, cfi->image))
        open_debug_frame(cfi, cfi->debug->image);
    cfi->tried_debug_frame = true;
    return cfi->debug_frame;
}

static bool add_register(const struct arch *arch, struct rule *rule, uint64_t number,
                         uint64_t offset)
{
    /* x86 gives the program counter the number after the last register. */
    if (number == arch->register_count)
        number = REGISTER_PC;
    return number < REGISTER_COUNT &&
           rule_add(rule, RULE_PUSH_REGISTER, (uint32_t)number, (int64_t)offset);
}

static bool add_op(const struct arch *arch, struct rule *rule, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return rule_add(rule, RULE_PUSH_CONSTANT, 0, op->atom - DW_OP_lit0);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return rule_add(rule, RULE_PUSH_CONSTANT, 0, (int64_t)op->number);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return add_register(arch, rule, op->atom - DW_OP_breg0, op->number);
    if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
        return add_register(arch, rule, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
    if (op->atom == DW_OP_call_frame_cfa)
        return rule_add(rule, RULE_PUSH_CFA, 0, 0);
    return op->atom == DW_OP_stack_value || rule_add(rule, op->atom, 0, (int64_t)op->number);
}

static bool add_ops(const struct arch *arch, struct rule *rule, const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!add_op(arch, rule, &ops[i]))
            return false;
    return true;
}

static bool add_restore(const struct arch *arch, struct rule *rule, uint32_t number,
                        const Dwarf_Op *ops, size_t count)
{
    uint8_t last = ops[count - 1].atom;

    if (ops[0].atom == DW_OP_call_frame_cfa && count <= 2 &&
        (count == 1 || last == DW_OP_plus_uconst))
        return rule_add(rule, RULE_LOAD_SAVED, number, count == 2 ? (int64_t)ops[1].number : 0);
    return add_ops(arch, rule, ops, count) &&
           (last == DW_OP_stack_value || last == DW_OP_regx || rule_add(rule, DW_OP_deref, 0, 0)) &&
           rule_add(rule, RULE_SET_REGISTER, number, 0);
}

static enum rule_kind translate(const struct arch *arch, Dwarf_Frame *frame, struct rule *rule)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

    if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) || !count ||
        !add_ops(arch, rule, ops, count) || !rule_add(rule, RULE_SET_CFA, 0, 0) ||
        dwarf_frame_register(frame, return_column, room, &ops, &count))
        return RULE_UNKNOWN;
    /* No operations mean "undefined" if there is an array, and "unchanged" if there is none. */
    if (!count && ops)
        return RULE_OUTERMOST;
    if (count ? !add_restore(arch, rule, REGISTER_PC, ops, count)
              : !add_register(arch, rule, (uint64_t)return_column, 0) ||
                    !rule_add(rule, RULE_SET_REGISTER, REGISTER_PC, 0))
        return RULE_UNKNOWN;
    for (uint32_t number = 0; number < arch->register_count; number++)
        if (!dwarf_frame_register(frame, (int)number, room, &ops, &count) && count &&
            !add_restore(arch, rule, number, ops, count))
            return RULE_UNKNOWN;
    return is_signal ? RULE_SIGNAL : RULE_CALL;
}

static bool read_dwarf_rule(const struct arch *arch, Dwarf_CFI *source, uint64_t address,
                            struct rule *rule)
{
    Dwarf_Frame *frame;
    Dwarf_Addr start, end;

    if (!source || dwarf_cfi_addrframe(source, address, &frame))
        return false;
    dwarf_frame_info(frame, &start, &end, NULL);
    if (address >= start && address < end)
        rule->kind = translate(arch, frame, rule);
    free(frame);
    if (rule->kind == RULE_UNKNOWN)
        rule->op_count = 0;
    return rule->kind != RULE_UNKNOWN;
}

static bool is_listed(const char *name, const char *const *list)
{
    while (*list && strcmp(*list, name) != 0)
        list++;
    return *list;
}

static enum rule_kind kind_of_go(const char *name)
{
    /* The scheduler and the growing of a stack run on the thread's own stack, from its top. */
    static const char *const outermost[] = {"runtime.goexit",
                                            "runtime.mstart",
                                            "runtime.rt0_go",
                                            "runtime.mcall",
                                            "runtime.morestack",
                                            "runtime.clone",
                                            NULL};
    static const char *const switches[] = {
        "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1",
        "runtime.walltime",    "time.now",           NULL};

    if (!strcmp(name, "runtime.cgocallback"))
        return RULE_CALLBACK;
    return is_listed(name, outermost)  ? RULE_OUTERMOST
           : is_listed(name, switches) ? RULE_STACK_SWITCH
                                       : RULE_CALL;
}

static bool read_go_rule(const struct arch *arch, const struct gotable *go, uint64_t address,
                         struct rule *rule)
{
    struct go_function function;

    if (!gotable_lookup(go, address, &function))
        return false;

    int64_t frame_bytes = gotable_frame_bytes(go, &function, address);
    int64_t pushed_bytes = arch->call_pushes_bytes;
    if (frame_bytes < 0)
        return false;
    rule->kind = kind_of_go(function.name);
    rule_add(rule, RULE_PUSH_REGISTER, arch->sp, frame_bytes + pushed_bytes);
    rule_add(rule, RULE_SET_CFA, 0, 0);
    if (pushed_bytes || frame_bytes) {
        int64_t return_offset = pushed_bytes ? -pushed_bytes : -frame_bytes;

        rule_add(rule, RULE_LOAD_SAVED, REGISTER_PC, return_offset);
        if (frame_bytes && arch->word_bytes == 8)
            rule_add(rule, RULE_LOAD_SAVED, arch->fp, return_offset - 8);
    } else {
        rule_add(rule, RULE_PUSH_REGISTER, arch->link_register, 0);
        rule_add(rule, RULE_SET_REGISTER, REGISTER_PC, 0);
    }
    return true;
}

static void read_rule(struct cfi *cfi, uint64_t address, struct rule *rule)
{
    rule->kind = RULE_UNKNOWN;
    rule->op_count = 0;
    if (!cfi->arch || image_has_changed(cfi->image) ||
        read_go_rule(cfi->arch, cfi->go, address, rule) ||
        read_dwarf_rule(cfi->arch, cfi->eh_frame, address, rule) ||
        read_dwarf_rule(cfi->arch, debug_frame_of(cfi), address, rule))
        return;
    if (address - cfi->image->header.e_entry < ENTRY_CODE_BYTES)
        rule->kind = RULE_OUTERMOST;
}

static const struct rule unknown_rule = {.kind = RULE_UNKNOWN};

static const struct rule *find_cached(const struct cfi *cfi, uint64_t key)
{
    const uint32_t *number = cfi->by_address ? table_find(cfi->by_address, &key) : NULL;

    return number && *number ? intern_get(cfi->rules, *number, NULL) : NULL;
}

static const struct rule *cache(struct cfi *cfi, uint64_t key, const struct rule *rule)
{
    if (cfi->by_address && table_count(cfi->by_address) >= MAX_CACHED_ADDRESSES)
        forget_rules(cfi);
    if (!cfi->by_address)
        cfi->by_address = table_new(sizeof(key), sizeof(uint32_t));
    if (!cfi->rules)
        cfi->rules = intern_new();

    uint32_t *number = cfi->by_address && cfi->rules ? table_insert(cfi->by_address, &key) : NULL;
    if (number)
        *number = intern_bytes(cfi->rules, rule,
                               offsetof(struct rule, ops) + rule->op_count * sizeof(rule->ops[0]));
    return number && *number ? intern_get(cfi->rules, *number, NULL) : &unknown_rule;
}

const struct rule *cfi_rule(struct cfi *cfi, uint64_t address)
{
    const struct rule *known = find_cached(cfi, address);
    struct rule rule;

    if (known)
        return known;
    read_rule(cfi, address, &rule);
    return cache(cfi, address, &rule);
}

const struct rule *cfi_infer(struct cfi *cfi, uint64_t address, bool follows_call)
{
    uint64_t key = address | (follows_call ? INFERRED_AFTER_CALL : INFERRED);
    const struct rule *known = find_cached(cfi, key);
    struct rule rule;

    if (known)
        return known;
    rule.kind = RULE_UNKNOWN;
    rule.op_count = 0;
    if (cfi->arch == &arch_x86_64 && !image_has_changed(cfi->image))
        infer_rule(cfi->image, address, follows_call, &rule);
    return cache(cfi, key, &rule);
}

/*
 * The unwinder, on this program and the C library. The processor's trap flag stops after every
 * instruction, and the right answer comes from watching the calls and returns.
 */
#include "tests/unit/support/seeded.h"

#ifdef __x86_64__

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/util.h"
#include "symbols/unwind.h"

#define KEEP __attribute__((noinline, no_sanitize("address", "undefined")))
#define TRAP_FLAG 0x100
#define MAX_DEPTH 64
#define MAX_PAGES 64
#define TRAMPOLINE UINT64_C(0x7fffffffe000)
#define RSP 7

struct loaded {
    struct object *object;
    uint64_t bias;
};

static struct loaded loaded[2];
static struct stack_page pages[MAX_PAGES];

static struct {
    struct {
        uint64_t pc, slot;
    } calls[MAX_DEPTH];
    size_t depth;
    uint64_t last_pc, last_sp;
    size_t steps, right, cut, wrong, whole;
    void (*alter)(struct unwind_input *input);
} watch;

static void erase_rules(int fd)
{
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Shdr header;
    size_t names;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (!strncmp(elf_strptr(elf, names, gelf_getshdr(section, &header)->sh_name), ".eh_frame",
                     9))
            assert_int_equal(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                       (off_t)header.sh_offset, (off_t)header.sh_size),
                             0);
    elf_end(elf);
}

static int load(struct dl_phdr_info *info, size_t size, void *has_rules)
{
    bool is_libc = strstr(info->dlpi_name, "/libc.so");

    (void)size;
    if (*info->dlpi_name && !is_libc)
        return 0;

    int fd = open(is_libc ? info->dlpi_name : "/proc/self/exe", O_RDONLY);
    int copy = memfd_create("copy", 0);
    while (sendfile(copy, fd, NULL, MIB) > 0)
        continue;
    if (!*(bool *)has_rules)
        erase_rules(copy);
    object_free(loaded[is_libc].object);
    loaded[is_libc] = (struct loaded){object_open(copy, "/copy", -1), info->dlpi_addr};
    close(copy);
    close(fd);
    return 0;
}

static bool locate(void *context, uint64_t pc, struct code *code)
{
    (void)context;
    for (size_t i = 0; i < ARRAY_LEN(loaded); i++) {
        *code = (struct code){loaded[i].object, pc - loaded[i].bias, false};
        if (object_code(code->object, code->address, 1))
            return true;
    }
    return false;
}

static struct unwind_input input_of(const ucontext_t *context)
{
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    struct unwind_input input = {.stack.pages = pages, .locate = locate};

    for (size_t i = 0; i < ARRAY_LEN(order); i++)
        input.registers.values[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
    input.registers.values[REGISTER_PC] = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
    for (uint64_t address = (input.registers.values[RSP] - 128) & -(uint64_t)STACK_PAGE_BYTES;
         input.stack.page_count < 8; address += STACK_PAGE_BYTES) {
        struct stack_page *page = &pages[input.stack.page_count];

        page->address = address;
        if (process_vm_readv(getpid(), &(struct iovec){page->bytes, STACK_PAGE_BYTES}, 1,
                             &(struct iovec){(void *)address, STACK_PAGE_BYTES}, 1, 0) < 0)
            break;
        input.stack.page_count++;
    }
    return input;
}

static void follow_calls(struct unwind_input *input)
{
    uint64_t pc = input->registers.values[REGISTER_PC], sp = input->registers.values[RSP], top;

    while (watch.depth && watch.calls[watch.depth - 1].slot < sp)
        watch.depth--;
    if (sp == watch.last_sp - 8 && stack_copy_read(&input->stack, sp, &top) &&
        top - watch.last_pc - 1 < ARCH_CALL_BYTES && pc != top && watch.depth < MAX_DEPTH) {
        watch.calls[watch.depth].pc = top;
        watch.calls[watch.depth++].slot = sp;
    }
    watch.last_pc = pc;
    watch.last_sp = sp;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    struct unwind_input input = input_of(context);
    uint64_t pcs[MAX_DEPTH], pc = input.registers.values[REGISTER_PC];
    enum unwind_end end;
    struct code code;

    (void)signal;
    (void)info;
    follow_calls(&input);
    if (!watch.depth || !locate(NULL, pc, &code))
        return;
    if (watch.alter)
        watch.alter(&input);

    size_t count = unwind(&input, pcs, ARRAY_LEN(pcs), &end), same = count && pcs[0] == pc;
    while (same && same < count && same <= watch.depth &&
           pcs[same] + 1 == watch.calls[watch.depth - same].pc)
        same++;
    watch.steps++;
    watch.whole += end == UNWIND_WHOLE;
    if (same > watch.depth)
        watch.right++;
    else if (same == count && end != UNWIND_WHOLE)
        watch.cut++;
    else if (!watch.wrong++)
        print_error("frame %zu is wrong at %#lx\n", same, code.address);
}

static KEEP void step_through(void (*function)(void))
{
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" ::"i"(TRAP_FLAG) : "memory", "cc");
    function();
    __asm__ volatile("pushfq; andq %0, (%%rsp); popfq" ::"i"(~TRAP_FLAG) : "memory", "cc");
}

static void prepare(bool has_rules, void (*alter)(struct unwind_input *input))
{
    static char signal_stack[256 * KIB];

    elf_version(EV_CURRENT);
    dl_iterate_phdr(load, &has_rules);
    memset(&watch, 0, sizeof(watch));
    watch.alter = alter;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
}

static volatile long sink;

static KEEP long with_many_registers(long depth)
{
    long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;

    if (depth)
        sink = with_many_registers(depth - 1);
    return (a * sink) ^ (b * sink) ^ (c * sink) ^ (d * sink) ^ (e * sink) ^ (f * sink);
}

static KEEP long with_frame_of_any_size(long size)
{
    volatile char *bytes = alloca((size_t)size);

    bytes[0] = (char)with_many_registers(2);
    return bytes[0];
}

static KEEP long with_tail_call(long size)
{
    sink = with_many_registers(0);
    return with_frame_of_any_size(size + sink % 2);
}

static KEEP int compare(const void *a, const void *b)
{
    volatile char large[5000];

    large[0] = (char)with_tail_call(100);
    return *(const int *)a - *(const int *)b + large[0] * 0;
}

/* Not through a sanitizer's wrappers, nor the dynamic linker, whose files we do not load. */
static void (*libc_qsort)(void *, size_t, size_t, int (*)(const void *, const void *));
static size_t (*libc_strftime)(char *, size_t, const char *, const struct tm *);

static KEEP void workload(void)
{
    int numbers[] = {5, 3, 4, 1, 2};
    static const struct tm date = {.tm_mday = 1};
    char text[64];

    libc_qsort(numbers, ARRAY_LEN(numbers), sizeof(numbers[0]), compare);
    sink = (long)libc_strftime(text, sizeof(text), "%B %d, %Y", &date);
}

static void run_workload(void)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW);

    *(void **)&libc_qsort = dlsym(libc, "qsort");
    *(void **)&libc_strftime = dlsym(libc, "strftime");
    workload();
    step_through(workload);
    assert_true(watch.steps > 2000);
    assert_int_equal(watch.wrong, 0);
}

static void every_instruction_with_rules(void **state)
{
    (void)state;
    prepare(true, NULL);
    run_workload();
    assert_int_equal(watch.right, watch.steps);
}

static void every_instruction_without_rules(void **state)
{
    (void)state;
    prepare(false, NULL);
    run_workload();
    assert_in_range(watch.right, watch.steps * 95 / 100, watch.steps);
}

static uint8_t *copy_of(uint64_t address)
{
    return pages[(address - pages[0].address) / STACK_PAGE_BYTES].bytes +
           address % STACK_PAGE_BYTES;
}

static void probe_every_return(struct unwind_input *input)
{
    input->probes.trampoline = TRAMPOLINE;
    for (size_t i = 0; i < min_u64(watch.depth, UNWIND_PROBE_RETURNS); i++) {
        input->probes.returns[i].pc = watch.calls[watch.depth - 1 - i].pc;
        input->probes.returns[i].sp = watch.calls[watch.depth - 1 - i].slot;
        memcpy(copy_of(input->probes.returns[i].sp), &input->probes.trampoline, 8);
    }
}

static void step_out_of_line(struct unwind_input *input)
{
    uint64_t *pc = &input->registers.values[REGISTER_PC];

    input->probes = (struct unwind_probes){TRAMPOLINE, .stepped_pc = *pc, .slot = TRAMPOLINE + 128};
    *pc = input->probes.slot;
}

static void what_uprobes_do_is_undone(void **state)
{
    (void)state;
    prepare(true, probe_every_return);
    run_workload();
    assert_int_equal(watch.right, watch.steps);
    prepare(true, step_out_of_line);
    run_workload();
    assert_int_equal(watch.right, watch.steps);
}

static void keep_one_page(struct unwind_input *input)
{
    input->stack.page_count = 1;
}

static void a_short_copy_is_cut_and_never_wrong(void **state)
{
    (void)state;
    prepare(true, keep_one_page);
    run_workload();
    assert_true(watch.cut > watch.steps / 4);
}

static KEEP void on_fiber(void)
{
    run_workload();
}

static void a_fibers_stack_is_whole(void **state)
{
    static char stack[256 * KIB];
    ucontext_t home, fiber;

    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan reports any use of swapcontext. */
#endif
    prepare(true, NULL);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    fiber.uc_link = &home;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&home, &fiber);
    assert_int_equal(watch.whole, watch.steps);
}

static void random_stacks_end(void **state)
{
    uint64_t seed = 1, pcs[MAX_DEPTH];
    enum unwind_end end;

    (void)state;
    for (int round = 0; round < 600; round++) {
        struct unwind_input input = {.stack = {.pages = pages, .page_count = 1}, .locate = locate};
        uint64_t words[STACK_PAGE_BYTES / 8];

        if (round % 300 == 0)
            prepare(round, NULL);
        for (size_t i = 0; i < ARRAY_LEN(words); i++)
            words[i] = seeded_below(&seed, 2) ? (uint64_t)compare + seeded_below(&seed, 4000)
                                              : MIB + 8 * seeded_below(&seed, ARRAY_LEN(words));
        pages[0].address = MIB;
        memcpy(pages[0].bytes, words, sizeof(words));
        memcpy(input.registers.values, words, sizeof(input.registers.values));
        input.registers.values[RSP] = MIB;
        input.registers.values[REGISTER_PC] = (uint64_t)compare + seeded_below(&seed, 100);
        assert_in_range(unwind(&input, pcs, ARRAY_LEN(pcs), &end), 1, ARRAY_LEN(pcs));
        assert_int_equal(pcs[0], input.registers.values[REGISTER_PC]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_with_rules),
        cmocka_unit_test(every_instruction_without_rules),
        cmocka_unit_test(what_uprobes_do_is_undone),
        cmocka_unit_test(a_short_copy_is_cut_and_never_wrong),
        cmocka_unit_test(a_fibers_stack_is_whole),
        cmocka_unit_test(random_stacks_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void needs_the_trap_flag_of_x86(void **state)
{
    (void)state;
    skip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(needs_the_trap_flag_of_x86)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif

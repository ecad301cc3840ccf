#include "probes/cost.h"

#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "probes/uprobes.h"
#include "symbols/maps.h"

#define ROUNDS 9
#define CALLS_PER_ROUND 4

#ifdef __aarch64__
#define EMULATED "b 1f; 1:"
#define STEPPED "mov x0, xzr;"
#else
#define EMULATED "nop;"
#define STEPPED "xor %eax, %eax;"
#endif

#define SPECIMEN(name, code)                                                                       \
    __attribute__((visibility("hidden"))) void name(void);                                         \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .hidden " #name "; " #name ":" code \
            "ret; .popsection")

SPECIMEN(cost_specimen_emulated, EMULATED);
SPECIMEN(cost_specimen_stepped, STEPPED);
SPECIMEN(cost_specimen_returning, EMULATED);

static void (*const specimens[TRAP_KINDS])(void) = {
    [TRAP_EMULATED] = cost_specimen_emulated,
    [TRAP_STEPPED] = cost_specimen_stepped,
    [TRAP_URETPROBE] = cost_specimen_returning,
};

static int find_bias(void *context, const struct mapping *mapping)
{
    uint64_t address = (uintptr_t)specimens[0];

    *(uint64_t *)context = mapping->start - mapping->offset;
    return address >= mapping->start && address < mapping->end;
}

/* The fastest round is the one that nothing interrupted. */
static uint32_t time_calls(void (*specimen)(void))
{
    uint64_t least_ns = UINT32_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = clock_kernel_ns();

        for (int i = 0; i < CALLS_PER_ROUND; i++)
            specimen();
        least_ns = min_u64(least_ns, (clock_kernel_ns() - start_ns) / CALLS_PER_ROUND);
    }
    return (uint32_t)least_ns;
}

int probe_costs_measure(struct bpf_program *program, struct probe_costs *costs)
{
    struct probe_file self = {.fd_path = "/proc/self/exe"};
    struct uprobe probes[TRAP_KINDS];
    struct probe_set set = {.file = &self, .program = program, .probes = probes};
    struct attachment attachment = {0};
    uint64_t bias;

    if (maps_read(getpid(), find_bias, &bias) != 1)
        return -ENOENT;
    /* Only where returns are stepped is a uretprobe ever used. */
    set.count = instruction_return_is_stepped ? TRAP_KINDS : TRAP_URETPROBE;
    for (size_t kind = 0; kind < set.count; kind++)
        probes[kind] = (struct uprobe){.offset = (uintptr_t)specimens[kind] - bias,
                                       .cookie = COST_COOKIE,
                                       .is_return = kind == TRAP_URETPROBE};

    int error = uprobes_attach(&attachment, &set, getpid(), (struct attach_control){0});
    for (size_t kind = 0; !error && kind < TRAP_KINDS; kind++)
        costs->trap_ns[kind] = time_calls(specimens[kind]);
    /* The trap that sets a uretprobe is the entry probe's. */
    if (!error)
        costs->trap_ns[TRAP_URETPROBE] -=
            min_u64(costs->trap_ns[TRAP_URETPROBE], costs->trap_ns[TRAP_EMULATED]);
    uprobes_detach_later(&attachment);
    return error;
}

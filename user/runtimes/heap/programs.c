#include "runtimes/heap/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "runtimes/heap/need.h"

static __u32 *find_is_wanted(const struct bpf_object *object)
{
    struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata.heap");
    size_t size_bytes;

    return map ? (__u32 *)bpf_map__initial_value(map, &size_bytes) : NULL;
}

void heap_configure(const struct runtime_host *host)
{
    __u32 *is_wanted = find_is_wanted(host->bpf);

    if (!is_wanted || *is_wanted || !heap_may_be_needed(host->targets))
        return;
    *is_wanted = true;
    bpf_map__set_max_entries(bpf_object__find_map_by_name(host->bpf, "heap_programs"),
                             HEAP_MAX_PROGRAMS);
}

bool heap_maps_find(struct heap_maps *maps, const struct bpf_object *object)
{
    const __u32 *is_wanted = find_is_wanted(object);

    maps->programs_fd = bpf_object__find_map_fd_by_name(object, "heap_programs");
    maps->notes_fd = bpf_object__find_map_fd_by_name(object, "heap_notes");
    return is_wanted && *is_wanted;
}

void heap_maps_forget_codes(const struct heap_maps *maps)
{
    struct heap_notes *notes =
        mmap(NULL, sizeof(*notes), PROT_READ | PROT_WRITE, MAP_SHARED, maps->notes_fd, 0);

    if (notes == MAP_FAILED)
        return;
    memset(notes->seen, 0, sizeof(notes->seen));
    munmap(notes, sizeof(*notes));
}

/* After a failure the process's samples come without frames, are counted, and it is tried again. */
static void add(const struct heap_maps *maps, const struct heap_key *key,
                const struct heap_program *program)
{
    bpf_map_update_elem(maps->programs_fd, key, program, BPF_ANY);
}

void heap_maps_add_process(const struct heap_maps *maps, uint64_t start_stack,
                           const struct heap_program *program)
{
    if (start_stack)
        add(maps, &(struct heap_key){.start_stack = start_stack}, program);
}

bool heap_is_executable(const struct object *object)
{
    Elf64_Phdr header;

    for (size_t i = 0; object_segment(object, i, &header); i++)
        if (header.p_type == PT_INTERP)
            return true;
    return false;
}

/* The three addresses are found as the kernel's ELF loader finds them. */
void heap_maps_add_executable(const struct heap_maps *maps, const struct object *object,
                              const struct heap_build *build)
{
    uint64_t code_start = UINT64_MAX, code_end = 0, data_end = 0;
    struct heap_program program = build->program;
    Elf64_Phdr header;

    if (!heap_is_executable(object))
        return;
    for (size_t i = 0; object_segment(object, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        data_end = max_u64(data_end, header.p_vaddr + header.p_filesz);
        if (header.p_flags & PF_X) {
            code_start = min_u64(code_start, header.p_vaddr);
            code_end = max_u64(code_end, header.p_vaddr + header.p_filesz);
        }
    }
    for (size_t i = 0; i < HEAP_ROOTS; i++)
        program.roots[i] -= program.roots[i] ? code_start : 0;
    add(maps,
        &(struct heap_key){.code_end = (__u32)(code_end - code_start),
                           .data_end = (__u32)(data_end - code_start)},
        &program);
}

void heap_maps_add_launcher(const struct heap_maps *maps, const struct heap_key *executable,
                            const struct heap_build *build)
{
    struct heap_program program = build->program;

    memset(program.roots, 0, sizeof(program.roots));
    if (!build->needs_roots)
        add(maps, executable, &program);
}

#include "stacksample/memory/allocators.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "stacksample/memory/entries.h"
#include "stacksample/memory/results.h"
#include "symbols/contents.h"

/* Arguments are counted from 1, and 0 is none. See enum memory_role for what each means. */
struct allocator_function {
    const char *name;
    enum memory_role role;
    uint8_t address, size, count;
};

/* A function that frees and allocates has a row for each. */
static const struct allocator_function known_functions[] = {
    {"free", MEMORY_FREES, 1, 0, 0},
    {"cfree", MEMORY_FREES, 1, 0, 0},
    {"free_sized", MEMORY_FREES, 1, 0, 0},
    {"free_aligned_sized", MEMORY_FREES, 1, 0, 0},
    {"dallocx", MEMORY_FREES, 1, 0, 0},
    {"sdallocx", MEMORY_FREES, 1, 0, 0},
    {"realloc", MEMORY_FREES, 1, 0, 0},
    {"rallocx", MEMORY_FREES, 1, 0, 0},
    {"delete", MEMORY_FREES, 1, 0, 0},
    {"munmap", MEMORY_UNMAPS, 1, 2, 0},
    {"mremap", MEMORY_UNMAPS, 1, 2, 0},
    {"malloc", MEMORY_ALLOCATES, 0, 1, 0},
    {"calloc", MEMORY_ALLOCATES, 0, 1, 2},
    {"realloc", MEMORY_ALLOCATES, 0, 2, 0},
    {"memalign", MEMORY_ALLOCATES, 0, 2, 0},
    {"aligned_alloc", MEMORY_ALLOCATES, 0, 2, 0},
    {"posix_memalign", MEMORY_ALLOCATES, 1, 3, 0},
    {"valloc", MEMORY_ALLOCATES, 0, 1, 0},
    {"pvalloc", MEMORY_ALLOCATES, 0, 1, 0},
    {"mallocx", MEMORY_ALLOCATES, 0, 1, 0},
    {"rallocx", MEMORY_ALLOCATES, 0, 2, 0},
    {"new", MEMORY_ALLOCATES, 0, 1, 0},
    {"mmap", MEMORY_MAPS, 4, 2, 3},
    {"mremap", MEMORY_MAPS, 0, 3, 0},
};

#define OWN_HEAP(language)                                                                         \
    "keeps a heap of its own, so " language " objects are not shown, only what it takes from "     \
    "malloc and mmap; --mode faults shows which stacks make that heap grow"
#define OWN_POOLS(remedy)                                                                          \
    "takes small objects from pools of its own, and a whole pool counts for the stack that "       \
    "needed a new one" remedy

/* Runtimes that do not call malloc for each object, by something that they export. Go is first. */
static const struct {
    const char *export, *text;
} own_heaps[] = {
    {NULL, OWN_HEAP("Go")},
    {"JNI_CreateJavaVM", OWN_HEAP("Java")},
    {"_ZN2v87Isolate10GetCurrentEv", OWN_HEAP("JavaScript")},
    {"PyObject_Malloc", OWN_POOLS(", unless it was started with PYTHONMALLOC=malloc")},
    {"_emalloc", OWN_POOLS(", unless it was started with USE_ZEND_ALLOC=0")},
    {"ruby_xmalloc", OWN_POOLS("")},
};

struct found_function {
    const struct allocator_function *known;
    struct symbol symbol;
};

struct examination {
    struct allocators *allocators;
    const struct probe_file *file;
    struct instruction_decoder *decoder;
    struct found_function *found;
    size_t count, capacity;
    bool has_malloc;
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Less the prefix with which a program may have built its allocator in. */
static const char *plain_name(const char *name)
{
    static const char *const prefixes[] = {"je_", "_rjem_", "tc_"};

    /* The forms of new and delete that take a place allocate nothing. */
    if (starts_with(name, "_Znwm") || starts_with(name, "_Znam"))
        return !name[5] || starts_with(name + 5, "RKSt9nothrow") ||
                       starts_with(name + 5, "St11align_val")
                   ? "new"
                   : "";
    if (starts_with(name, "_ZdlPv") || starts_with(name, "_ZdaPv"))
        return !name[6] || name[6] == 'm' || starts_with(name + 6, "RKSt9nothrow") ||
                       starts_with(name + 6, "St11align_val")
                   ? "delete"
                   : "";
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return name + strlen(prefixes[i]);
    return strcmp(name, "new") != 0 && strcmp(name, "delete") != 0 ? name : "";
}

static int consider(void *context, const struct symbol *symbol)
{
    struct examination *exam = context;
    const char *name = plain_name(symbol->name);
    size_t length = strcspn(name, "@");

    for (size_t i = 0; !strchr(name, '.') && i < ARRAY_LEN(known_functions); i++) {
        const struct allocator_function *known = &known_functions[i];
        bool is_new = !strncmp(known->name, name, length) && !known->name[length];

        for (size_t j = 0; is_new && j < exam->count; j++)
            is_new = exam->found[j].symbol.address != symbol->address ||
                     exam->found[j].known->role != known->role;
        exam->has_malloc |= !strcmp(known->name, "malloc") && !strncmp(name, "malloc", length + 1);
        if (!is_new)
            continue;
        if (ARRAY_RESERVE(exam->found, exam->capacity, exam->count + 1))
            return -ENOMEM;
        exam->found[exam->count++] = (struct found_function){known, *symbol};
    }
    return 0;
}

static int add_site(struct allocators *allocators, struct probe_set *set, uint64_t address,
                    struct memory_site site)
{
    if (allocators->site_count == MEMORY_MAX_SITES)
        return -E2BIG;
    if (site.is_stepped)
        log_debug("the probe at %s+%#" PRIx64 " is single-stepped", probe_file_name(set->file),
                  address);
    allocators->sites[allocators->site_count] = site;
    return probe_set_add(set, address, allocators->site_count++);
}

/* Returns 0 or a negative errno, and sets `problem` if the function cannot be probed. */
static int add_entry(struct examination *exam, struct probe_set *set,
                     const struct found_function *function, const char **problem)
{
    const struct allocator_function *known = function->known;
    struct placed_site entry = {.site = {.role = known->role,
                                         .address = argument_word(known->address),
                                         .size = argument_word(known->size),
                                         .count = argument_word(known->count)}};

    *problem = entry_site_find(&entry, exam->decoder, exam->file->object, &function->symbol);
    return *problem ? 0 : add_site(exam->allocators, set, entry.address, entry.site);
}

static bool is_freeing(const struct found_function *function)
{
    return function->known->role <= MEMORY_UNMAPS;
}

/* With one of these missing, everything would look like a leak; so `problem` then ends it. */
static int add_frees(struct examination *exam, const char **problem)
{
    struct allocators *allocators = exam->allocators;
    struct probe_set *set =
        probe_group_add_set(allocators->freeing, exam->file, allocators->program);
    int error = set ? 0 : -ENOMEM;

    for (size_t i = 0; !error && !*problem && i < exam->count; i++)
        if (is_freeing(&exam->found[i]))
            error = add_entry(exam, set, &exam->found[i], problem);
    return error;
}

static int add_allocations(struct examination *exam)
{
    struct allocators *allocators = exam->allocators;
    struct probe_set *set =
        probe_group_add_set(allocators->allocating, exam->file, allocators->program);
    struct result_sites results = {0};
    const char *problem = NULL;
    int error = set ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < exam->count; i++) {
        const struct found_function *function = &exam->found[i];

        if (is_freeing(function))
            continue;
        error = add_entry(exam, set, function, &problem);
        if (problem)
            log_warning("%s in %s is not watched: %s", function->known->name,
                        probe_file_path(exam->file), problem);
        else if (!error)
            error = result_sites_add(
                &results, exam->decoder, exam->file->object, function->symbol.address,
                function->known->role == MEMORY_ALLOCATES && function->known->address);
    }
    for (size_t i = 0; !error && i < results.count; i++)
        error = add_site(allocators, set, results.sites[i].address, results.sites[i].site);
    /* A link places its probes in order, and the results must be there before the entries. */
    for (size_t i = 0; !error && uprobes_share_links(set) && i < set->count / 2; i++) {
        struct uprobe probe = set->probes[i];

        set->probes[i] = set->probes[set->count - 1 - i];
        set->probes[set->count - 1 - i] = probe;
    }
    free(results.sites);
    free(results.functions);
    return error;
}

static int add_probes(struct examination *exam)
{
    const char *problem = NULL;

    exam->decoder = instruction_decoder_new();
    if (!exam->decoder)
        return -EIO;

    int error = add_frees(exam, &problem);
    if (problem)
        log_warning("the allocator in %s is not watched: %s", probe_file_path(exam->file), problem);
    else if (!error)
        error = add_allocations(exam);
    if (error)
        log_error("cannot watch the allocator in %s: %s", probe_file_path(exam->file),
                  error == -E2BIG ? "the targets have too many allocators" : strerror(-error));
    exam->allocators->has_malloc |= !error && !problem;
    instruction_decoder_free(exam->decoder);
    return error;
}

static bool may_allocate(const struct probe_file *file)
{
    return file->is_executable || object_find_export(file->object, "malloc");
}

static void tell_of_own_heap(struct allocators *allocators, const struct probe_file *file)
{
    for (size_t i = 0; i < ARRAY_LEN(own_heaps); i++) {
        if (allocators->told_heaps & 1U << i ||
            !(own_heaps[i].export ? object_find_export(file->object, own_heaps[i].export) != 0
                                  : object_is_go(file->object)))
            continue;
        allocators->told_heaps |= 1U << i;
        log_warning("%s %s", probe_file_name(file), own_heaps[i].text);
    }
}

static int examine(struct allocators *allocators, const struct probe_file *file)
{
    struct examination exam = {.allocators = allocators, .file = file};
    int error = 0;

    tell_of_own_heap(allocators, file);
    if (may_allocate(file) && object_each_function(file->object, consider, &exam))
        error = log_no_memory();
    /* Elsewhere, new and delete only call malloc and free. */
    if (!error && exam.has_malloc)
        error = add_probes(&exam);
    free(exam.found);
    object_forget_names(file->object);
    return error;
}

/* ldd knows only glibc's loader. musl's is its C library too. */
void allocators_add_loader(struct allocators *allocators)
{
    const struct object *object = allocators->files.first->object;
    Elf64_Phdr segment;

    for (size_t i = 0; object_segment(object, i, &segment); i++) {
        const char *path = (const char *)object_data(object, segment.p_vaddr, segment.p_filesz);

        if (segment.p_type == PT_INTERP && path && memchr(path, '\0', segment.p_filesz))
            probe_files_add_path(&allocators->files, path);
    }
}

int allocators_examine(struct allocators *allocators)
{
    const struct probe_file *file =
        allocators->last_examined ? allocators->last_examined->next : allocators->files.first;
    int error = 0;

    for (; file && !error; file = file->next)
        error = examine(allocators, file);
    probe_files_keep_if(&allocators->files, may_allocate);
    allocators->last_examined = allocators->files.last;
    return error;
}

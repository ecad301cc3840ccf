#include "core/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/btf_subset.h"
#include "core/intern.h"
#include "core/log.h"
#include "core/out.h"

#define HOOK_NAME_BYTES 128
#define CAST_FUNCTION "bpf_rdonly_cast"
#define CAST_STRUCT "kiocb"

/* libbpf's section handlers are global, so this is too. */
static struct {
    struct btf *all;
    struct intern *names; /* of the types and hooks that the object needs */
    __u32 *ids;           /* by the number of the name */
    int subset_fd;
    char subset_path[32];
} kernel = {.subset_fd = -1};

/* sysfs gives a page for each read, so mapping takes half the time where the kernel allows it. */
static struct btf *parse_mapped(void)
{
    int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return NULL;

    size_t size_bytes = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    void *data = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (data == MAP_FAILED)
        return NULL;

    struct btf *types = btf__new(data, (__u32)size_bytes);
    munmap(data, size_bytes);
    return types;
}

const struct btf *kernel_types(void)
{
    if (!kernel.all)
        kernel.all = parse_mapped();
    if (!kernel.all)
        kernel.all = btf__load_vmlinux_btf();
    return kernel.all;
}

static bool is_hidden(const char *name)
{
    const char *list = getenv("TRACEKIT_WITHOUT");
    size_t length = strlen(name);

    for (const char *at = list; at && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && strchr(",", at[length]))
            return true;
    return false;
}

bool kernel_types_have(const char *name, unsigned kind)
{
    return !is_hidden(name) && kernel_types() && btf__find_by_name_kind(kernel.all, name, kind) > 0;
}

void kernel_types_forget(void)
{
    btf__free(kernel.all);
    intern_free(kernel.names);
    free(kernel.ids);
    if (kernel.subset_fd >= 0)
        close(kernel.subset_fd);
    kernel.all = NULL;
    kernel.names = NULL;
    kernel.ids = NULL;
    kernel.subset_fd = -1;
}

static bool is_chosen(const char *choice)
{
    const char *chosen = getenv(KERNEL_TYPES_CHOICE);

    return chosen && !strcmp(chosen, choice);
}

bool kernel_types_are_cut(void)
{
    return !is_chosen("whole");
}

/* The name of the type that stands for the program's hook, or false if it has no such hook. */
static bool name_hook(const struct bpf_program *program, char name[HOOK_NAME_BYTES])
{
    if (bpf_program__type(program) != BPF_PROG_TYPE_TRACING)
        return false;
    snprintf(name, HOOK_NAME_BYTES, "%s%s",
             bpf_program__expected_attach_type(program) == BPF_TRACE_ITER ? "bpf_iter_"
                                                                          : "btf_trace_",
             strchr(bpf_program__section_name(program), '/') + 1);
    return true;
}

static __u32 id_of(const char *name)
{
    return kernel.ids[intern_find(kernel.names, name, strlen(name))];
}

unsigned kernel_types_hook_id(const struct bpf_program *program)
{
    char name[HOOK_NAME_BYTES];

    return name_hook(program, name) ? id_of(name) : 0;
}

struct kernel_cast kernel_types_cast(void)
{
    struct kernel_cast cast = {id_of(CAST_FUNCTION), id_of(CAST_STRUCT)};

    return cast.function_id && cast.kiocb_id ? cast : (struct kernel_cast){0};
}

const char *kernel_types_subset_path(void)
{
    /* libbpf reads the file only at the load, by when it has been written. */
    if (kernel.subset_fd < 0)
        kernel.subset_fd = memfd_create("kernel-types", MFD_CLOEXEC);
    snprintf(kernel.subset_path, sizeof(kernel.subset_path), "/proc/self/fd/%d", kernel.subset_fd);
    return kernel_types_are_cut() ? kernel.subset_path : NULL;
}

static bool can_be_relocated(const struct btf_type *type)
{
    return type->name_off &&
           (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static int collect_names(struct bpf_object *object)
{
    const struct btf *own = bpf_object__btf(object);
    struct bpf_program *program;
    char hook[HOOK_NAME_BYTES];

    for (__u32 id = 1; id < btf__type_cnt(own); id++) {
        const struct btf_type *type = btf__type_by_id(own, id);
        const char *name = btf__name_by_offset(own, type->name_off), *flavour = strstr(name, "___");

        if (can_be_relocated(type) &&
            !intern_bytes(kernel.names, name, flavour ? (size_t)(flavour - name) : strlen(name)))
            return -ENOMEM;
    }
    bpf_object__for_each_program (program, object) {
        if (!name_hook(program, hook))
            continue;
        if (!intern_string(kernel.names, hook))
            return -ENOMEM;
        /* With a target of any kind, libbpf does not read the kernel's types for itself. */
        bpf_program__set_attach_target(program, INT_MAX, NULL);
    }
    return intern_string(kernel.names, CAST_FUNCTION) ? 0 : -ENOMEM;
}

static int find_named(struct btf_subset *subset)
{
    for (__u32 id = 1, count = btf__type_cnt(kernel.all); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(kernel.all, id);

        if (!can_be_relocated(type) && !btf_is_func(type))
            continue;

        const char *name = btf__name_by_offset(kernel.all, type->name_off);
        /* Every function that is wanted starts with "bpf_", and few others do. */
        if (btf_is_func(type) && (name[0] != 'b' || name[1] != 'p'))
            continue;

        uint32_t number = intern_find(kernel.names, name, strlen(name));
        if (!number || is_hidden(name))
            continue;
        /* A struct may have the name of an iterator's function. */
        if (btf_is_func(type) || btf_is_typedef(type) || !strcmp(name, CAST_STRUCT))
            kernel.ids[number] = id;
        if (subset && !btf_is_func(type) && !btf_subset_add(subset, id))
            return -ENOMEM;
    }
    return 0;
}

int kernel_types_prepare(struct bpf_object *object)
{
    if (kernel.subset_fd < 0)
        return -EMFILE;
    if (!kernel_types())
        return -errno;
    kernel.names = intern_new();
    if (!kernel.names || collect_names(object))
        return -ENOMEM;
    kernel.ids = calloc(intern_count(kernel.names) + 1, sizeof(*kernel.ids));

    struct btf_subset *subset = kernel.ids ? btf_subset_new(kernel.all) : NULL;
    int error = subset ? find_named(kernel_types_are_cut() && !is_chosen("empty") ? subset : NULL)
                       : -ENOMEM;
    struct out file;
    out_init_fd(&file, kernel.subset_fd, "the kernel's types");
    if (!error)
        error = btf_subset_write(subset, &file);
    out_free(&file);
    btf_subset_free(subset);
    return error;
}

const char *kernel_types_missing_hook(struct bpf_object *object)
{
    struct bpf_program *program;
    char name[HOOK_NAME_BYTES];

    bpf_object__for_each_program (program, object)
        if (bpf_program__autoload(program) && name_hook(program, name) && !id_of(name))
            return strchr(bpf_program__section_name(program), '/') + 1;
    return NULL;
}

#include "flow/functions/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "symbols/foreign.h"
#include "symbols/maps.h"

#define SHEBANG_BYTES 256
#define BLANKS " \t"

/* Takes `fd`. NULL if the file is not ELF. */
static struct binary *add(struct binaries *binaries, int fd, const char *path, int root_fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    for (struct binary *known = binaries->first; known; known = known->next) {
        if (known->device == status.st_dev && known->inode == status.st_ino) {
            close(fd);
            return known;
        }
    }

    struct binary *binary = malloc(sizeof(*binary));
    struct object *object = binary ? object_open(fd, path, root_fd) : NULL;
    if (!object) {
        free(binary);
        close(fd);
        return NULL;
    }
    *binary = (struct binary){
        .fd = fd, .object = object, .device = status.st_dev, .inode = status.st_ino};
    snprintf(binary->fd_path, sizeof(binary->fd_path), "/proc/self/fd/%d", fd);
    *(binaries->last ? &binaries->last->next : &binaries->first) = binary;
    binaries->last = binary;
    return binary;
}

struct process_search {
    struct binaries *binaries;
    pid_t pid;
    int root_fd;
};

static int add_mapping(void *context, const struct mapping *mapping)
{
    struct process_search *search = context;
    int fd = mapping_has_file(mapping) ? mapping_open(mapping, search->pid) : -1;

    if (fd >= 0)
        add(search->binaries, fd, mapping->path, search->root_fd);
    return 0;
}

static int add_process(struct binaries *binaries, pid_t pid)
{
    char source[64], path[PATH_MAX] = "";

    snprintf(source, sizeof(source), "/proc/%d/exe", pid);

    int fd = readlink(source, path, sizeof(path) - 1) < 0 ? -errno : foreign_open_trusted(source);
    if (fd < 0)
        return fd;
    maps_trim_deleted(path);

    struct process_search search = {binaries, pid, foreign_root(pid)};
    struct binary *executable = add(binaries, fd, path, search.root_fd);
    if (executable)
        executable->is_executable = true;

    int error = maps_read(pid, add_mapping, &search);
    if (search.root_fd >= 0)
        close(search.root_fd);
    return error;
}

int binaries_add_family(struct binaries *binaries, const struct family *family)
{
    for (size_t i = 0; i < family->count; i++) {
        int error = add_process(binaries, family->pids[i]);

        /* A descendant may have ended meanwhile. */
        if (error && !i) {
            log_error("cannot read the program of process %d: %s", family->pids[i],
                      strerror(-error));
            return error;
        }
    }
    binaries->namespace_pid = family->count ? family->pids[0] : 0;
    return 0;
}

/* Under the path that links lead to, beside which its debug file will be. */
static int add_own_path(struct binaries *binaries, const char *path, struct binary **binary)
{
    char real[PATH_MAX];
    int fd = realpath(path, real) ? foreign_open_trusted(real) : -errno;

    *binary = fd < 0 ? NULL : add(binaries, fd, real, -1);
    return fd < 0 ? fd : *binary ? 0 : -ENOEXEC;
}

struct binary *binaries_add_path(struct binaries *binaries, const char *path)
{
    int root_fd =
        binaries->namespace_pid && path[0] == '/' ? foreign_root(binaries->namespace_pid) : -1;
    int fd = root_fd < 0 ? -1 : foreign_open(root_fd, path, FOREIGN_LINKS_IN_ROOT);
    struct binary *binary = fd < 0 ? NULL : add(binaries, fd, path, root_fd);

    if (root_fd >= 0)
        close(root_fd);

    int error = binary ? 0 : add_own_path(binaries, path, &binary);
    if (error || !binary) {
        log_error("cannot use %s: %s", path,
                  error == -ENOEXEC ? "it is not an ELF file" : strerror(-error));
        return NULL;
    }
    binary->is_executable |= !strstr(binary_name(binary), ".so");
    return binary;
}

static void send_output_to_pipe(void *context)
{
    dup2(*(const int *)context, STDOUT_FILENO);
    dup2(*(const int *)context, STDERR_FILENO);
}

static void add_listed(struct binaries *binaries, FILE *listing)
{
    struct binary *library;

    for (char line[2 * PATH_MAX]; fgets(line, sizeof(line), listing);) {
        char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
        char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, BLANKS);

        if (end && end > path) {
            *end = '\0';
            if (strchr(path, '/'))
                add_own_path(binaries, path, &library);
        }
    }
}

/* The loader knows best where it will look. It runs as CMD's user, since it reads CMD's files. */
static void add_libraries(struct binaries *binaries, const char *path, const char *user)
{
    char *argv[] = {"ldd", (char *)path, NULL};
    int ends[2], status;

    if (pipe2(ends, O_CLOEXEC))
        return;

    struct launch *ldd = launch_new(
        &(struct launch_options){
            .argv = argv, .user = user, .after_fork = send_output_to_pipe, .context = &ends[1]},
        &status);
    bool is_running = ldd && !launch_fork(ldd) && !launch_release(ldd, 0);
    close(ends[1]);

    FILE *listing = is_running ? fdopen(ends[0], "r") : NULL;
    if (listing) {
        add_listed(binaries, listing);
        fclose(listing);
    } else {
        close(ends[0]);
        log_warning("the command's libraries are not known; name one by its path: -f PATH:GLOB");
    }
    if (is_running)
        launch_wait(ldd, -1);
    launch_free(ldd);
}

/* The interpreter that a #! line names, or that it has env find. The caller frees it. */
static char *find_interpreter(const char *script)
{
    char line[SHEBANG_BYTES], *rest;
    int status;

    if (file_read_text(script, line, sizeof(line)) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    line[strcspn(line, "\n")] = '\0';

    char *argv[] = {strtok_r(line + 2, BLANKS, &rest), NULL};
    if (argv[0] && !strcmp(basename(argv[0]), "env"))
        while ((argv[0] = strtok_r(NULL, BLANKS, &rest)) &&
               (argv[0][0] == '-' || strchr(argv[0], '=')))
            continue;

    struct launch *found =
        argv[0] ? launch_new(&(struct launch_options){.argv = argv}, &status) : NULL;
    char *path = found ? strdup(launch_path(found)) : NULL;
    launch_free(found);
    return path;
}

int binaries_add_command(struct binaries *binaries, const char *path, const char *user)
{
    char *interpreter = find_interpreter(path);
    struct binary *executable = binaries_add_path(binaries, interpreter ? interpreter : path);

    free(interpreter);
    if (!executable)
        return -ENOEXEC;
    executable->is_executable = true;
    add_libraries(binaries, binary_path(executable), user);
    return 0;
}

void binaries_clear(struct binaries *binaries)
{
    while (binaries->first) {
        struct binary *binary = binaries->first;

        binaries->first = binary->next;
        object_free(binary->object);
        close(binary->fd);
        free(binary);
    }
    binaries->last = NULL;
}

const char *binary_path(const struct binary *binary)
{
    return object_path(binary->object);
}

const char *binary_name(const struct binary *binary)
{
    return basename(binary_path(binary));
}

const struct binary *binaries_find_interpreter(const struct binaries *binaries, const char *name,
                                               const char *language)
{
    for (const struct binary *binary = binaries->first; binary; binary = binary->next)
        if (object_find_export(binary->object, name))
            return binary;
    log_error("%s is not %s; after -- give the interpreter itself and not a wrapper, or use -p",
              binaries->first ? binary_path(binaries->first) : "the target", language);
    return NULL;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    Elf *elf = address ? elf_begin(binary->fd, ELF_C_READ, NULL) : NULL;
    bool is_found = false;
    GElf_Phdr segment;

    for (int i = 0; elf && !is_found && gelf_getphdr(elf, i, &segment); i++) {
        is_found = segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz;
        *offset = address - segment.p_vaddr + segment.p_offset;
    }
    elf_end(elf);
    return is_found;
}

bool binary_read_constant(const struct binary *binary, const char *name, void *data,
                          size_t size_bytes)
{
    uint64_t offset;

    return binary_offset_of(binary, object_find_export(binary->object, name), &offset) &&
           pread(binary->fd, data, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

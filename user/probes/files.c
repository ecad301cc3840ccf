#include "probes/files.h"

#include <errno.h>
#include <fcntl.h>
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
static struct probe_file *add(struct probe_files *files, int fd, const char *path, int root_fd)
{
    if (!files->registry)
        files->registry = binaries_new(&(struct binaries_options){0});

    struct binary *binary =
        files->registry ? binaries_open(files->registry, fd, path, root_fd) : NULL;
    struct probe_file *known = files->first;
    while (known && known->binary != binary)
        known = known->next;

    struct probe_file *file = !known && binary && binary->object ? malloc(sizeof(*file)) : NULL;
    if (!file) {
        binary_release(binary);
        close(fd);
        return known;
    }
    *file = (struct probe_file){.fd = fd, .binary = binary, .object = binary->object};
    snprintf(file->fd_path, sizeof(file->fd_path), "/proc/self/fd/%d", fd);
    *(files->last ? &files->last->next : &files->first) = file;
    files->last = file;
    return file;
}

struct process_search {
    struct probe_files *files;
    pid_t pid;
    int root_fd;
};

static int add_mapping(void *context, const struct mapping *mapping)
{
    struct process_search *search = context;
    int fd = mapping_has_file(mapping) ? mapping_open(mapping, search->pid) : -1;

    if (fd >= 0)
        add(search->files, fd, mapping->path, search->root_fd);
    return 0;
}

int probe_files_add_process(struct probe_files *files, pid_t pid)
{
    char source[64], path[PATH_MAX] = "";

    pid = family_living_thread(pid, 0);
    snprintf(source, sizeof(source), "/proc/%d/exe", pid);

    int fd = readlink(source, path, sizeof(path) - 1) < 0 ? -errno : foreign_open_trusted(source);
    if (fd < 0)
        return fd;
    maps_trim_deleted(path);

    struct process_search search = {files, pid, foreign_root(pid)};
    struct probe_file *executable = add(files, fd, path, search.root_fd);
    if (executable)
        executable->is_executable = true;

    int error = maps_read(pid, add_mapping, &search);
    if (search.root_fd >= 0)
        close(search.root_fd);
    return error;
}

int probe_files_add_family(struct probe_files *files, const struct family *family)
{
    for (size_t i = 0; i < family->count; i++) {
        int error = probe_files_add_process(files, family->pids[i]);

        /* Some may have ended meanwhile, or be the kernel's. */
        if (!error && !files->namespace_pid)
            files->namespace_pid = family_living_thread(family->pids[i], 0);
        if (!files->namespace_pid && i + 1 == family->count) {
            log_error("cannot read the program of process %d: %s", family->pids[i],
                      strerror(-error));
            return error;
        }
    }
    return 0;
}

/* Under the path that links lead to, beside which its debug file will be. */
static int add_own_path(struct probe_files *files, const char *path, struct probe_file **file)
{
    char real[PATH_MAX];
    int fd = realpath(path, real) ? foreign_open_trusted(real) : -errno;

    *file = fd < 0 ? NULL : add(files, fd, real, -1);
    return fd < 0 ? fd : *file ? 0 : -ENOEXEC;
}

struct probe_file *probe_files_add_path(struct probe_files *files, const char *path)
{
    int root_fd = files->namespace_pid && path[0] == '/' ? foreign_root(files->namespace_pid) : -1;
    int fd = root_fd < 0 ? -1 : foreign_open(root_fd, path, FOREIGN_LINKS_IN_ROOT);
    struct probe_file *file = fd < 0 ? NULL : add(files, fd, path, root_fd);

    if (root_fd >= 0)
        close(root_fd);

    int error = file ? 0 : add_own_path(files, path, &file);
    if (error || !file) {
        log_error("cannot use %s: %s", path,
                  error == -ENOEXEC ? "it is not an ELF file" : strerror(-error));
        return NULL;
    }
    file->is_executable |= !strstr(probe_file_name(file), ".so");
    return file;
}

static void send_output_to_pipe(void *context)
{
    dup2(*(const int *)context, STDOUT_FILENO);
    dup2(*(const int *)context, STDERR_FILENO);
}

static void add_listed(struct probe_files *files, FILE *listing)
{
    struct probe_file *library;

    for (char line[2 * PATH_MAX]; fgets(line, sizeof(line), listing);) {
        char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
        char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, BLANKS);

        if (end && end > path) {
            *end = '\0';
            if (strchr(path, '/'))
                add_own_path(files, path, &library);
        }
    }
}

/* The loader knows best where it will look. It runs as CMD's user, since it reads CMD's files. */
static void add_libraries(struct probe_files *files, const char *path, const char *user)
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
        add_listed(files, listing);
        fclose(listing);
    } else {
        close(ends[0]);
        log_warning("the command's libraries are not known before it starts; with flow, name one: "
                    "-f PATH:GLOB");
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

int probe_files_add_command(struct probe_files *files, const char *path, const char *user)
{
    char *interpreter = find_interpreter(path);
    struct probe_file *executable = probe_files_add_path(files, interpreter ? interpreter : path);

    free(interpreter);
    if (!executable)
        return -ENOEXEC;
    executable->is_executable = true;
    add_libraries(files, probe_file_path(executable), user);
    return 0;
}

const struct probe_file *probe_files_find_replaced(const struct probe_files *files, pid_t pid)
{
    char source[64], path[PATH_MAX] = "";
    const struct probe_file *replaced = NULL;
    struct stat status;

    snprintf(source, sizeof(source), "/proc/%d/exe", pid);
    if (readlink(source, path, sizeof(path) - 1) < 0)
        return NULL;
    for (const struct probe_file *file = files->first; file; file = file->next) {
        if (strcmp(probe_file_path(file), path) != 0)
            continue;
        if (stat(source, &status) || status.st_ino == file->binary->key.inode)
            return NULL;
        replaced = file;
    }
    return replaced;
}

void probe_files_keep_if(struct probe_files *files, bool (*is_wanted)(const struct probe_file *))
{
    files->last = NULL;
    for (struct probe_file **link = &files->first, *file; (file = *link);) {
        if (is_wanted && is_wanted(file)) {
            files->last = file;
            link = &file->next;
            continue;
        }
        *link = file->next;
        binary_release(file->binary);
        close(file->fd);
        free(file);
    }
}

void probe_files_clear(struct probe_files *files)
{
    probe_files_keep_if(files, NULL);
    binaries_free(files->registry);
    *files = (struct probe_files){0};
}

const char *probe_file_path(const struct probe_file *file)
{
    return object_path(file->object);
}

const char *probe_file_name(const struct probe_file *file)
{
    return basename(probe_file_path(file));
}

const struct probe_file *probe_files_find_interpreter(const struct probe_files *files,
                                                      const char *name, const char *language)
{
    for (const struct probe_file *file = files->first; file; file = file->next)
        if (object_find_export(file->object, name))
            return file;
    log_error("%s is not %s; after -- give the interpreter itself and not a wrapper, or use -p",
              files->first ? probe_file_path(files->first) : "the target", language);
    return NULL;
}

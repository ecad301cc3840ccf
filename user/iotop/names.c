#include "iotop/names.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/file.h"
#include "core/intern.h"
#include "process/cgroup_names.h"

struct known_mount {
    uint32_t root, place, type; /* in `mount_text` */
};

struct names {
    struct intern *user_text, *mount_text;
    struct table *users;  /* uid_t to a number in `user_text` */
    struct table *mounts; /* device to struct known_mount */
    struct cgroup_names *cgroups;
    bool mounts_are_fresh;
};

struct names *names_new(void)
{
    struct names *names = calloc(1, sizeof(*names));

    if (!names)
        return NULL;
    names->user_text = intern_new();
    names->users = table_new(sizeof(uid_t), sizeof(uint32_t));
    names->mounts = table_new(sizeof(uint32_t), sizeof(struct known_mount));
    names->cgroups = cgroup_names_new();
    if (!names->user_text || !names->users || !names->mounts || !names->cgroups) {
        names_free(names);
        return NULL;
    }
    return names;
}

void names_free(struct names *names)
{
    if (!names)
        return;
    intern_free(names->user_text);
    intern_free(names->mount_text);
    table_free(names->users);
    table_free(names->mounts);
    cgroup_names_free(names->cgroups);
    free(names);
}

void names_expire(struct names *names)
{
    names->mounts_are_fresh = false;
}

const char *names_user(struct names *names, uid_t uid)
{
    uint32_t *id = table_insert(names->users, &uid);

    if (!id)
        return "?";
    if (!*id) {
        const struct passwd *user = getpwuid(uid);
        char number[16];

        snprintf(number, sizeof(number), "%u", uid);
        *id = intern_string(names->user_text, user ? user->pw_name : number);
    }
    return intern_get(names->user_text, *id, NULL);
}

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

/* Blanks and backslashes are written as \040 and the like. */
static char *unescape(char *text)
{
    char *to = text;

    for (const char *from = text; *from; to++) {
        if (from[0] == '\\' && is_octal(from[1]) && is_octal(from[2]) && is_octal(from[3])) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

bool mount_line_parse(char *line, struct mount_line *mount)
{
    char *fields[5], *field, *minor;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    while ((field = strsep(&line, " ")) && strcmp(field, "-") != 0)
        continue;
    mount->type = strsep(&line, " ");
    mount->device = (uint32_t)strtoul(fields[2], &minor, 10) << DEVICE_MINOR_BITS;
    if (!mount->type || *minor != ':')
        return false;
    mount->device |= (uint32_t)strtoul(minor + 1, NULL, 10);
    mount->root = unescape(fields[3]);
    mount->place = unescape(fields[4]);
    return true;
}

static const char *mount_string(const struct names *names, uint32_t id)
{
    return intern_get(names->mount_text, id, NULL);
}

static void read_mounts(struct names *names)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    size_t capacity = 0;

    names->mounts_are_fresh = true;
    table_clear(names->mounts);
    intern_free(names->mount_text);
    names->mount_text = intern_new();
    while (file && names->mount_text && getline(&line, &capacity, file) > 0) {
        struct mount_line parsed;
        struct known_mount *mount =
            mount_line_parse(line, &parsed) ? table_insert(names->mounts, &parsed.device) : NULL;

        /* Of a filesystem's mounts, the one that shows the most of it. */
        if (mount &&
            (!mount->root || strlen(parsed.root) < strlen(mount_string(names, mount->root))))
            *mount = (struct known_mount){intern_string(names->mount_text, parsed.root),
                                          intern_string(names->mount_text, parsed.place),
                                          intern_string(names->mount_text, parsed.type)};
    }
    free(line);
    if (file)
        fclose(file);
}

static const struct known_mount *mount_of(struct names *names, uint32_t device)
{
    if (!names->mounts_are_fresh)
        read_mounts(names);
    return table_find(names->mounts, &device);
}

static bool read_link(const char *link, char target[PATH_MAX])
{
    ssize_t length = readlink(link, target, PATH_MAX - 1);

    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static void write_device(struct names *names, uint32_t device, struct out *out)
{
    unsigned major = device >> DEVICE_MINOR_BITS, minor = device & ((1U << DEVICE_MINOR_BITS) - 1);
    char link[64], target[PATH_MAX];

    snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major, minor);
    if (read_link(link, target)) {
        out_str(out, basename(target));
        return;
    }

    const struct known_mount *mount = mount_of(names, device);
    if (mount)
        out_printf(out, "%s:%s", mount_string(names, mount->type),
                   mount_string(names, mount->place));
    else
        out_printf(out, "%u:%u", major, minor);
}

static void write_cgroup(struct names *names, uint64_t id, struct out *out)
{
    const char *path = cgroup_names_find(names->cgroups, id, 0);

    if (*path)
        out_str(out, path);
    else
        out_printf(out, "(cgroup %" PRIu64 ")", id);
}

const char *names_cgroup_fault(void)
{
    char text[4096];

    if (!cgroup_root())
        return "no cgroup v2 hierarchy is mounted, and v1 groups are not told apart; group by "
               "command or user";
    if (file_read_text("/proc/self/cgroup", text, sizeof(text)) > 0 && strstr(text, "blkio"))
        return "this host controls I/O through cgroup v1, but rows are those of the v2 hierarchy, "
               "which may have only one";
    return NULL;
}

/* What a file is called until its path arrives, and for good if it has none. */
static void write_file(struct names *names, const struct file_id *id, struct out *out)
{
    if (!id->device) {
        out_str(out, id->type == IO_SOCKET ? "(sockets)"
                     : id->type == IO_PIPE ? "(pipes)"
                                           : "(closed descriptors)");
        return;
    }
    if (id->inode)
        out_printf(out, "(inode %llu on ", id->inode);
    else
        out_str(out, "(metadata or raw I/O on ");
    write_device(names, id->device, out);
    out_char(out, ')');
}

void names_label_row(void *context, enum view_kind kind, struct io_row *row)
{
    struct out name = OUT_MEMORY;

    if (kind == BY_COMMAND)
        out_str(&name, row->key.comm);
    else if (kind == BY_USER)
        out_str(&name, names_user(context, (uid_t)row->key.words[0]));
    else if (kind == BY_CGROUP)
        write_cgroup(context, row->key.words[0], &name);
    else if (kind == BY_FILE)
        write_file(context, &row->key.file, &name);
    else if (kind == BY_DEVICE)
        write_device(context, (uint32_t)row->key.words[0], &name);
    else
        return;
    row->name = strdup(out_string(&name));
    out_free(&name);
}

/* `text` holds names that end in NULs, the innermost first. */
static void write_reversed(const char *text, size_t size_bytes, struct out *path)
{
    while (size_bytes) {
        const char *before = memrchr(text, '\0', size_bytes - 1);
        size_t start = before ? (size_t)(before - text) + 1 : 0;

        out_char(path, '/');
        out_str(path, text + start);
        size_bytes = start;
    }
}

/* Turns a path from the filesystem's own root into one of ours, if we have it mounted. */
static void write_mounted(struct names *names, uint32_t device, const char *inner, struct out *path)
{
    const struct known_mount *mount = mount_of(names, device);
    const char *root = mount ? mount_string(names, mount->root) : "";
    size_t root_length = strcmp(root, "/") ? strlen(root) : 0;

    if (mount && !strncmp(inner, root, root_length) && strchr("/", inner[root_length])) {
        const char *place = mount_string(names, mount->place);

        out_printf(path, "%s%s", strcmp(place, "/") ? place : "", inner + root_length);
    } else {
        write_device(names, device, path);
        out_printf(path, ":%s", inner);
    }
}

bool names_path(struct names *names, const struct path_record *record, size_t size_bytes,
                struct out *path)
{
    size_t names_bytes = record->header.detail;

    if (size_bytes < sizeof(*record) || names_bytes > size_bytes - sizeof(*record) ||
        (names_bytes && record->names[names_bytes - 1]))
        return false;
    if (record->is_detached) {
        out_str(path, names_bytes ? record->names : "");
    } else if (record->is_cut || record->kind == PATH_FULL) {
        out_str(path, record->is_cut ? "..." : names_bytes ? "" : "/");
        write_reversed(record->names, names_bytes, path);
    } else {
        struct out inner = OUT_MEMORY;

        write_reversed(record->names, names_bytes, &inner);
        write_mounted(names, record->id.device, out_string(&inner), path);
        out_free(&inner);
    }
    return path->size_bytes;
}

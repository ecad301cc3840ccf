#include "symbols/debugfile.h"

#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/util.h"
#include "symbols/foreign.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHECKSUM_MAX_BYTES GIB
#define CHECKSUM_STEP_BYTES (4 * MIB)
#define MINI_MAX_BYTES (16 * MIB)
#define MINI_DECODER_MAX_BYTES (80 * MIB)

struct wanted {
    const struct debug_search *search;
    const struct build_id *build_id;
    bool has_checksum, is_split;
    struct debug_file found;
};

static bool try_path(struct wanted *wanted, int root_fd, const char *path, enum foreign_links links)
{
    int fd = root_fd < 0 ? -1 : foreign_open(root_fd, path, links);
    struct image *image = NULL;
    struct stat status;

    if (fd < 0)
        return false;
    if (!fstat(fd, &status) && (status.st_uid == wanted->search->owner || status.st_mode & S_IROTH))
        image = image_open(fd);

    bool has_ids = image && image->build_id.size_bytes && wanted->build_id->size_bytes;
    bool fits = has_ids ? build_id_matches(&image->build_id, wanted->build_id)
                        : image && (wanted->has_checksum || wanted->is_split);
    /* A link may name the stripped file itself. */
    if (fits &&
        (image_section(image, ".symtab", NULL).data ||
         image_section(image, wanted->is_split ? ".debug_info.dwo" : ".debug_str", NULL).data)) {
        wanted->found.image = image;
        wanted->found.needs_checksum = !has_ids;
    } else {
        image_free(image);
    }
    close(fd);
    return wanted->found.image;
}

static bool try_both_roots(struct wanted *wanted, const char *path, enum foreign_links links)
{
    if (try_path(wanted, wanted->search->root_fd, path, links))
        return true;

    int own_root = foreign_root(0);
    bool is_found = try_path(wanted, own_root, path, links);
    if (own_root >= 0)
        close(own_root);
    return is_found;
}

/* Some distributions fill this folder with links. */
static bool try_build_id(struct wanted *wanted)
{
    char path[PATH_MAX] = DEBUG_FOLDER "/.build-id/";
    char *at = path + strlen(path);

    if (wanted->build_id->size_bytes < 2)
        return false;
    for (unsigned i = 0; i < wanted->build_id->size_bytes; i++)
        at += snprintf(at, 4, i ? "%02x" : "%02x/", wanted->build_id->bytes[i]);
    memcpy(at, ".debug", sizeof(".debug"));
    return try_both_roots(wanted, path, FOREIGN_LINKS_IN_ROOT);
}

static void try_debug_link(struct wanted *wanted, struct bytes link)
{
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
    const char *name = bytes_string(link, 0), *object = wanted->search->path;
    const char *slash = strrchr(object, '/');
    char path[PATH_MAX];

    if (!name || !slash || strchr(name, '/') || link.size_bytes < strlen(name) + 5)
        return;
    memcpy(&wanted->found.checksum, link.data + link.size_bytes - 4, 4);
    wanted->has_checksum = true;
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (snprintf(path, sizeof(path), "%s%.*s%s/%s", places[i][0], (int)(slash - object), object,
                     places[i][1], name) < PATH_MAX &&
            try_both_roots(wanted, path, FOREIGN_NO_LINKS))
            return;
}

struct debug_file debugfile_find(const struct image *image, const struct debug_search *search)
{
    struct wanted wanted = {.search = search, .build_id = &image->build_id};

    if (!try_build_id(&wanted))
        try_debug_link(&wanted, image_section(image, ".gnu_debuglink", NULL));
    return wanted.found;
}

struct image *debugfile_find_by_id(const struct build_id *id, const struct debug_search *search)
{
    struct wanted wanted = {.search = search, .build_id = id};

    try_build_id(&wanted);
    return wanted.found.image;
}

struct image *debugfile_open_split(const char *path, const struct debug_search *search)
{
    struct wanted wanted = {.search = search, .build_id = &(struct build_id){0}, .is_split = true};

    try_both_roots(&wanted, path, FOREIGN_LINKS_IN_ROOT);
    return wanted.found.image;
}

bool debugfile_verify(const struct debug_file *file)
{
    const struct image *image = file->image;
    uLong sum = 0;

    if (!image || !file->needs_checksum)
        return image;
    if (image->file.size_bytes > CHECKSUM_MAX_BYTES)
        return false;
    for (size_t at = 0; at < image->file.size_bytes; at += CHECKSUM_STEP_BYTES) {
        sum = crc32_z(sum, image->file.data + at,
                      min_u64(CHECKSUM_STEP_BYTES, image->file.size_bytes - at));
        image_drop_pages(image);
    }
    return sum == file->checksum;
}

bool debugfile_shared_id(const struct image *image, struct build_id *id)
{
    struct bytes link = image_section(image, ".gnu_debugaltlink", NULL);
    const char *name = bytes_string(link, 0);
    size_t id_bytes = name ? link.size_bytes - strlen(name) - 1 : 0;

    if (!id_bytes || id_bytes > BUILD_ID_MAX_BYTES)
        return false;
    *id = (struct build_id){.size_bytes = (uint8_t)id_bytes};
    memcpy(id->bytes, link.data + link.size_bytes - id_bytes, id_bytes);
    return true;
}

struct image *debugfile_find_shared(const struct image *image, const struct debug_search *search)
{
    const char *name = bytes_string(image_section(image, ".gnu_debugaltlink", NULL), 0);
    struct build_id id;
    struct wanted wanted = {.search = search, .build_id = &id};
    char path[PATH_MAX];

    if (!name || !debugfile_shared_id(image, &id))
        return NULL;

    /* A relative link climbs from the debug file to a folder at the top of the debug tree. */
    const char *in_tree = strstr(name, ".dwz/");
    snprintf(path, sizeof(path), "%s%s", in_tree ? DEBUG_FOLDER "/" : "", in_tree ? in_tree : name);
    if (!try_build_id(&wanted))
        try_both_roots(&wanted, path, FOREIGN_NO_LINKS);
    return wanted.found.image;
}

struct image *debugfile_unpack_mini(const struct image *image)
{
    struct bytes packed = image_section(image, ".gnu_debugdata", NULL);
    /* Pages that the decoder does not reach are never resident. */
    uint8_t *data = packed.data ? malloc(MINI_MAX_BYTES) : NULL;
    uint64_t decoder_bytes = MINI_DECODER_MAX_BYTES;
    size_t read_bytes = 0, size_bytes = 0;

    if (!data || lzma_stream_buffer_decode(&decoder_bytes, 0, NULL, packed.data, &read_bytes,
                                           packed.size_bytes, data, &size_bytes,
                                           MINI_MAX_BYTES) != LZMA_OK) {
        free(data);
        return NULL;
    }

    uint8_t *fitted = realloc(data, size_bytes + 1);
    return image_adopt(fitted ? fitted : data, size_bytes);
}

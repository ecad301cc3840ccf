#include "symbols/late_names.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "core/table.h"
#include "symbols/debug_server.h"
#include "symbols/debugfile.h"
#include "symbols/demangle.h"
#include "symbols/foreign.h"
#include "symbols/symtab.h"

struct build_names {
    struct image *images[2]; /* the object and its debug file; either may be NULL */
    struct symtab *symtab;
    bool has_asked_server;
};

struct late_names {
    struct table *builds; /* struct build_id -> struct build_names */
    uint64_t patience_ns; /* what is left of it */
    char text[NAME_MAX_BYTES];
};

struct late_names *late_names_new(void)
{
    struct late_names *names = malloc(sizeof(*names));
    struct table *builds = table_new(sizeof(struct build_id), sizeof(struct build_names));

    if (!names || !builds) {
        free(names);
        table_free(builds);
        return NULL;
    }
    *names = (struct late_names){.builds = builds, .patience_ns = debug_server_patience_ns()};
    return names;
}

void late_names_free(struct late_names *names)
{
    if (!names)
        return;
    for (struct table_cursor at = {0}; table_next(names->builds, &at);) {
        struct build_names *build = at.value;

        symtab_free(build->symtab);
        image_free(build->images[0]);
        image_free(build->images[1]);
    }
    table_free(names->builds);
    free(names);
}

void late_names_limit_wait(struct late_names *names, uint64_t patience_ns)
{
    names->patience_ns = min_u64(names->patience_ns, patience_ns);
}

static void find_locally(struct build_names *build, const struct build_id *id, const char *path)
{
    int root_fd = foreign_root(0);
    int fd =
        root_fd < 0 || path[0] != '/' ? -1 : foreign_open(root_fd, path, FOREIGN_LINKS_IN_ROOT);
    struct image *image = fd < 0 ? NULL : image_open(fd);
    struct debug_search search = {path, -1, geteuid()};

    if (fd >= 0)
        close(fd);
    if (root_fd >= 0)
        close(root_fd);
    if (!image || !build_id_matches(&image->build_id, id)) {
        image_free(image);
        build->images[1] = debugfile_find_by_id(id, &search);
        return;
    }

    struct debug_file debug = debugfile_find(image, &search);
    build->images[0] = image;
    if (debugfile_verify(&debug))
        build->images[1] = debug.image;
    else
        image_free(debug.image);
}

static void ask_server(struct late_names *names, struct build_names *build,
                       const struct build_id *id, const char *path)
{
    uint64_t start_ns = clock_kernel_ns();

    debug_server_fetch(id, path, names->patience_ns, &build->images[1]);
    build->has_asked_server = true;
    names->patience_ns -= min_u64(names->patience_ns, clock_kernel_ns() - start_ns);
}

static bool look_up(struct build_names *build, bool has_new_image, uint64_t address,
                    struct symbol *symbol)
{
    if (has_new_image) {
        symtab_free(build->symtab);
        build->symtab =
            symtab_new((const struct image *const *)build->images, ARRAY_LEN(build->images));
    }
    return build->symtab && symtab_lookup(build->symtab, address, symbol);
}

const char *late_names_find(struct late_names *names, const char *build_id_hex, const char *path,
                            uint64_t address)
{
    struct build_id id;
    struct symbol symbol;

    if (!build_id_hex || !address || !build_id_from_hex(build_id_hex, &id))
        return NULL;
    path = path ? path : build_id_hex;

    bool is_new = !table_find(names->builds, &id);
    struct build_names *build = table_insert(names->builds, &id);
    if (!build)
        return NULL;
    if (is_new)
        find_locally(build, &id, path);

    bool is_found = look_up(build, is_new, address, &symbol);
    if (!is_found && !build->images[1] && !build->has_asked_server) {
        ask_server(names, build, &id, path);
        is_found = build->images[1] && look_up(build, true, address, &symbol);
    }
    return is_found ? demangle(symbol.name, names->text) : NULL;
}

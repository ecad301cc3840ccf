#include "symbols/debug_server.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/library.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/thread.h"
#include "core/units.h"
#include "symbols/foreign.h"

#define DEFAULT_PATIENCE_NS (30 * NS_PER_SEC)
#define ASK_AGAIN_NS (60 * NS_PER_SEC)
#define QUIET_NS NS_PER_SEC
/* The library reports progress once a second, and only then can it be stopped. */
#define STOP_PATIENCE_NS (1500 * NS_PER_MS)
#define POLL_US 2000

struct download {
    struct build_id id;
    char *name;
    char *cached_path; /* once it has arrived */
    bool is_pending, was_announced;
    uint64_t ended_ns;
    atomic_long done_bytes;
    struct download *next;
};

static struct {
    LIBRARY_POINTER(debuginfod_begin);
    LIBRARY_POINTER(debuginfod_end);
    LIBRARY_POINTER(debuginfod_find_debuginfo);
    LIBRARY_POINTER(debuginfod_set_progressfn);
} library;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct download *downloads;
static atomic_bool is_working, is_ending, is_unusable;
/* These are the downloading thread's. */
static struct download *current;
static int last_error;

uint64_t debug_server_patience_ns(void)
{
    const char *text = getenv("DEBUGINFOD_MAXTIME");
    uint64_t patience_ns;

    return text && !parse_duration(text, &patience_ns) && patience_ns ? patience_ns
                                                                      : DEFAULT_PATIENCE_NS;
}

static int on_progress(debuginfod_client *client, long done_bytes, long total_bytes)
{
    (void)client;
    (void)total_bytes;
    current->done_bytes = done_bytes;
    return is_ending;
}

/* Before the destructors of the libraries that the thread is in, and so that it cleans up. */
static void stop_at_exit(void)
{
    uint64_t end_ns = clock_kernel_ns() + STOP_PATIENCE_NS;

    for (is_ending = true; is_working && clock_kernel_ns() < end_ns;)
        usleep(POLL_US);
}

static void load_library(void)
{
    const struct library_symbol symbols[] = {
        LIBRARY_SYMBOL(library, debuginfod_begin),
        LIBRARY_SYMBOL(library, debuginfod_end),
        LIBRARY_SYMBOL(library, debuginfod_find_debuginfo),
        LIBRARY_SYMBOL(library, debuginfod_set_progressfn),
    };

    is_unusable = library_load("libdebuginfod.so.1", "libdebuginfod1, or unset DEBUGINFOD_URLS",
                               symbols, ARRAY_LEN(symbols));
    if (is_unusable)
        return;
    /* The first client starts OpenSSL, whose exit handler must be older than ours to run later. */
    library.debuginfod_end(library.debuginfod_begin());
    is_unusable = atexit(stop_at_exit);
}

static struct image *open_if_right(const char *path, const struct build_id *id)
{
    int fd = foreign_open_trusted(path);
    struct image *image = fd < 0 ? NULL : image_open(fd);

    if (fd >= 0)
        close(fd);
    if (image && build_id_matches(&image->build_id, id))
        return image;
    image_free(image);
    return NULL;
}

/* Returns the file's path in the library's cache, or NULL. */
static char *download_file(debuginfod_client *client)
{
    char *path = NULL;
    int fd =
        library.debuginfod_find_debuginfo(client, current->id.bytes, current->id.size_bytes, &path);

    if (fd < 0) {
        if (fd != -ENOENT && fd != last_error && !is_ending)
            log_warning("debuginfod: no symbols for %s: %s", current->name, strerror(-fd));
        else
            log_debug("debuginfod: no symbols for %s: %s", current->name, strerror(-fd));
        last_error = fd == -ENOENT ? last_error : fd;
        return NULL;
    }
    close(fd);

    struct image *image = open_if_right(path, &current->id);
    if (!image) {
        log_warning("debuginfod: the file sent for %s is not of its build, and is not used",
                    current->name);
        /* Or the cache would give it for ever. */
        unlink(path);
        free(path);
        return NULL;
    }
    image_free(image);
    return path;
}

static struct download *first_pending(void)
{
    struct download *download = downloads;

    while (download && !download->is_pending)
        download = download->next;
    return download;
}

static void *work(void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_library);
    pthread_mutex_lock(&lock);
    while (!is_ending && (current = first_pending())) {
        pthread_mutex_unlock(&lock);

        debuginfod_client *client = is_unusable ? NULL : library.debuginfod_begin();
        char *path = NULL;
        if (client) {
            library.debuginfod_set_progressfn(client, on_progress);
            path = download_file(client);
            library.debuginfod_end(client);
        }
        pthread_mutex_lock(&lock);
        current->cached_path = path;
        current->is_pending = false;
        current->ended_ns = clock_kernel_ns();
    }
    is_working = false;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void enqueue(struct download *download)
{
    pthread_t thread;

    if (!is_working && !thread_start_worker(&thread, work, NULL)) {
        pthread_detach(thread);
        is_working = true;
    }
    download->is_pending = is_working;
}

static struct download *ask(const struct build_id *id, const char *path)
{
    struct download **link = &downloads;

    while (*link && !build_id_matches(&(*link)->id, id))
        link = &(*link)->next;
    if (!*link) {
        char *name = strdup(basename(path));

        *link = name ? malloc(sizeof(**link)) : NULL;
        if (!*link) {
            free(name);
            return NULL;
        }
        **link = (struct download){.id = *id, .name = name};
    }

    struct download *download = *link;
    if (!download->is_pending && !download->cached_path &&
        (!download->ended_ns || clock_kernel_ns() - download->ended_ns > ASK_AGAIN_NS))
        enqueue(download);
    return download;
}

static void show_wait(struct download *download)
{
    char size[UNITS_TEXT_BYTES];

    format_size(size, (uint64_t)download->done_bytes);
    if (isatty(STDERR_FILENO))
        log_progress("debuginfod: fetching symbols for %s: %s", download->name, size);
    else if (!download->was_announced)
        log_status("debuginfod: fetching symbols for %s", download->name);
    download->was_announced = true;
}

/* With the lock held. A signal ends the wait, unless it came before and only ended a trace. */
static void wait_for(struct download *download, uint64_t patience_ns)
{
    uint64_t start_ns = clock_kernel_ns(), show_at_ns = QUIET_NS, waited_ns;
    bool was_stopped = stop_is_requested();

    while (download->is_pending && (waited_ns = clock_kernel_ns() - start_ns) < patience_ns &&
           stop_is_requested() == was_stopped) {
        pthread_mutex_unlock(&lock);
        if (waited_ns >= show_at_ns) {
            show_wait(download);
            show_at_ns += QUIET_NS / 4;
        }
        usleep(POLL_US);
        pthread_mutex_lock(&lock);
    }
    if (show_at_ns > QUIET_NS)
        log_progress_end();
    if (download->is_pending && patience_ns > QUIET_NS / 2)
        log_warning("debuginfod: gave up waiting for the symbols of %s; DEBUGINFOD_MAXTIME=SECONDS "
                    "sets how long to wait",
                    download->name);
}

int debug_server_fetch(const struct build_id *id, const char *path, uint64_t patience_ns,
                       struct image **image)
{
    const char *servers = getenv("DEBUGINFOD_URLS");

    *image = NULL;
    if (!servers || !servers[strspn(servers, " ")] || !id->size_bytes || is_unusable)
        return -ENOENT;
    pthread_mutex_lock(&lock);

    struct download *download = ask(id, path);
    if (download)
        wait_for(download, patience_ns);

    bool is_pending = download && download->is_pending;
    if (download && download->cached_path) {
        *image = open_if_right(download->cached_path, id);
        if (!*image) {
            free(download->cached_path);
            download->cached_path = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return *image ? 0 : is_pending ? -EAGAIN : -ENOENT;
}

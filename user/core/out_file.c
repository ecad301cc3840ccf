#include "core/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/log.h"

int out_open(struct out *out, const char *path)
{
    if (!path || !strcmp(path, "-")) {
        out_init_fd(out, STDOUT_FILENO, "standard output");
        return 0;
    }
    out_init_fd(out, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666), path);
    if (out->fd < 0) {
        int error = -errno;

        log_error("cannot create %s: %s; choose another path", path, strerror(-error));
        return error;
    }
    out->owns_fd = true;
    return 0;
}

int out_close(struct out *out)
{
    out_flush(out);
    out_free(out);
    if (out->owns_fd && close(out->fd) && !out->error)
        out->error = -errno;
    out->owns_fd = false;
    if (!out->error || out->error == -EPIPE)
        return 0;

    bool is_full = out->error == -ENOSPC || out->error == -EDQUOT || out->error == -EFBIG;
    log_error("cannot write %s: %s%s", out->name, strerror(-out->error),
              is_full ? "; free some space or write elsewhere" : "");
    return out->error;
}

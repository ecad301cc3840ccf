#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/cli.h"
#include "core/out_file.h"
#include "net/listen.h"
#include "core/log.h"
#include "core/stop.h"
#include "stacksample/viewer/http.h"
#include "stacksample/viewer/viewer.h"

enum {
    OPTION_LISTEN = CLI_FIRST_ID
};

static const struct cli_option serve_options[] = {
    {OPTION_LISTEN, "listen", "ADDR:PORT", "where to listen (default: a free port on 127.0.0.1)"},
    SOURCE_CLI_OPTIONS,
    {0},
};

static const struct cli_command serve_command = {
    .name = "stacksample serve",
    .usage = "stacksample serve FILE [OPTIONS]\n",
    .summary =
        "Shows a recording in a browser, even while it grows; or a folded, pprof or `perf script`\n"
        "file, gzipped or not; - is standard input. Prints the address to open.",
    .options = serve_options,
    .examples = "stacksample serve flight.db\n"
                "stacksample serve flight.db --listen 127.0.0.1:8040\n"
                "perf script | stacksample serve -\n",
};

/* Returns the recording's path, or NULL with the status to exit with in `cli`. */
static const char *parse_options(struct cli *cli, struct listen_address *address,
                                 struct source_options *options)
{
    for (int id; (id = cli_next(cli)) != CLI_END;) {
        if (id == CLI_EXIT)
            return NULL;
        if (source_has_option(id)) {
            if (source_take_option(options, cli, id))
                return NULL;
        } else if (listen_parse(cli->value, address)) {
            cli_usage_error(cli, "--listen takes " LISTEN_SYNTAX);
            return NULL;
        }
    }
    if (cli->operand_count == 1 && !cli->command)
        return cli->operands[0];
    cli_usage_error(cli, "name one recording to serve");
    return NULL;
}

static int make_token(char token[TOKEN_LENGTH + 1])
{
    unsigned char bytes[TOKEN_LENGTH / 2];

    if (getrandom(bytes, sizeof(bytes), 0) != (ssize_t)sizeof(bytes)) {
        log_error("cannot make a token: %s", strerror(errno));
        return -EIO;
    }
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

static int print_address(const struct listener *listener, const char *machine, const char *token)
{
    bool is_every_address =
        !strncmp(listener->name, "0.0.0.0:", 8) || !strncmp(listener->name, "[::]:", 5);
    struct out out;

    if (!listener->is_loopback)
        log_warning("other machines can reach this port, and nothing on it is encrypted");
    else if (getenv("SSH_CONNECTION") || getenv("SUDO_USER"))
        log_status("from another machine, first run: ssh -L %u:%s %s", listener->port,
                   listener->name, machine);
    log_status("open this address in a browser; Ctrl-C stops serving");

    out_init_fd(&out, STDOUT_FILENO, "standard output");
    if (is_every_address)
        out_printf(&out, "http://%s:%u/%s/\n", machine, listener->port, token);
    else
        out_printf(&out, "http://%s/%s/\n", listener->name, token);
    return out_close(&out);
}

static int serve(const struct api *api, const struct listen_address *address)
{
    char token[TOKEN_LENGTH + 1], machine[LISTEN_HOST_BYTES] = "localhost";
    struct pollfd stop = {.fd = stop_catch_signals(), .events = POLLIN};
    struct listener listener;

    if (stop.fd < 0) {
        log_error("cannot catch signals: %s", strerror(-stop.fd));
        return stop.fd;
    }
    if (make_token(token) || listen_open(address, &listener))
        return -EIO;
    gethostname(machine, sizeof(machine) - 1);

    const char *const names[] = {address->host, listener.is_loopback ? NULL : machine, NULL};
    struct http_options options = {token, names, *api};
    struct http_server *server = http_server_new(&listener, viewer_route, &options);
    if (!server)
        return -EIO;

    int error = print_address(&listener, machine, token);
    while (!error && !stop_is_requested())
        poll(&stop, 1, -1);
    http_server_free(server);
    return error;
}

int viewer_serve(int argc, char **argv)
{
    struct listen_address address = {.host = "127.0.0.1"};
    struct source_options options = {.needs_times = true, .frames.patience_ns = 2 * NS_PER_SEC};
    struct cli cli;

    cli_init(&cli, &serve_command, argc, argv);

    const char *path = parse_options(&cli, &address, &options);
    if (!path)
        return cli.exit_status;

    struct api api = {source_open(path, &options),
                      strcmp(path, "-") != 0 ? basename(path) : "Profile"};
    if (!api.source)
        return EXIT_FAILURE;
    source_release(api.source);

    int error = serve(&api, &address);
    source_close(api.source);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

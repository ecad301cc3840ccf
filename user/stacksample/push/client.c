#include "stacksample/push/client.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Its type checks are macros, which cannot be called through a pointer. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#undef curl_easy_setopt
#undef curl_easy_getinfo

#include "core/file.h"
#include "core/log.h"
#include "core/library.h"
#include "stacksample/push/service.h"

#define CREDENTIALS_VARIABLE "STACKSAMPLE_PUSH_CREDENTIALS"
#define MAX_CREDENTIALS_BYTES 16384
#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 60L
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static struct {
    LIBRARY_POINTER(curl_easy_init);
    LIBRARY_POINTER(curl_easy_setopt);
    LIBRARY_POINTER(curl_easy_perform);
    LIBRARY_POINTER(curl_easy_getinfo);
    LIBRARY_POINTER(curl_easy_strerror);
    LIBRARY_POINTER(curl_easy_cleanup);
    LIBRARY_POINTER(curl_slist_append);
    LIBRARY_POINTER(curl_slist_free_all);
} lib;

struct push_client {
    CURL *curl;
    struct curl_slist *headers;
    const char *url;
    char host[SERVICE_NAME_BYTES];
    bool (*should_abort)(void *context);
    void *context;
    char curl_error[CURL_ERROR_SIZE], answer[1024], reason[CURL_ERROR_SIZE + 256];
};

const char *push_check_options(const struct push_options *options)
{
    const char *url = options->url;
    const char *host = !strncasecmp(url, "http://", 7)    ? url + 7
                       : !strncasecmp(url, "https://", 8) ? url + 8
                                                          : "";

    if (!*host || *host == '/' || strpbrk(url, "?# \t\r\n"))
        return "--push takes the server's address, such as https://pyroscope.example.com:4040";
    if (memchr(host, '@', strcspn(host, "/")))
        return "every user can see a password in the URL; use --push-credentials "
               "or " CREDENTIALS_VARIABLE;
    if (options->service && !service_name_is_valid(options->service))
        return "--push-service takes up to 127 letters, digits, dots, dashes and underscores";
    if (options->tenant && (!*options->tenant || strpbrk(options->tenant, "\r\n")))
        return "--push-tenant takes one line of text";
    return NULL;
}

static int load_curl(void)
{
    const struct library_symbol symbols[] = {
        LIBRARY_SYMBOL(lib, curl_easy_init),     LIBRARY_SYMBOL(lib, curl_easy_setopt),
        LIBRARY_SYMBOL(lib, curl_easy_perform),  LIBRARY_SYMBOL(lib, curl_easy_getinfo),
        LIBRARY_SYMBOL(lib, curl_easy_strerror), LIBRARY_SYMBOL(lib, curl_easy_cleanup),
        LIBRARY_SYMBOL(lib, curl_slist_append),  LIBRARY_SYMBOL(lib, curl_slist_free_all),
    };

    return library_load("libcurl.so.4", "libcurl4", symbols, ARRAY_LEN(symbols));
}

static int add_header(struct push_client *client, const char *name, const char *value)
{
    struct out line = OUT_MEMORY;

    out_printf(&line, "%s%s", name, value);

    struct curl_slist *headers =
        line.error ? NULL : lib.curl_slist_append(client->headers, out_string(&line));
    out_free(&line);
    if (!headers)
        return log_no_memory();
    client->headers = headers;
    return 0;
}

static int use_credentials(struct push_client *client, char *text, size_t length,
                           const char *source)
{
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';

    bool is_text = strlen(text) == length;
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, " \t\r\n");
    if (!is_text || !*text || strpbrk(text, "\r\n") || length >= MAX_CREDENTIALS_BYTES - 1) {
        log_error("%s must hold one line of UTF-8: USER:PASSWORD, or a token", source);
        return -EINVAL;
    }
    if (strncasecmp(client->url, "https:", 6) != 0)
        log_warning("the credentials are sent unencrypted; use an https URL");
    if (!strchr(text, ':'))
        return add_header(client, "Authorization: Bearer ", text);
    return lib.curl_easy_setopt(client->curl, CURLOPT_USERPWD, text) ? log_no_memory() : 0;
}

static int read_credentials(struct push_client *client, const char *path)
{
    const char *variable = getenv(CREDENTIALS_VARIABLE);
    char text[MAX_CREDENTIALS_BYTES];
    int error = 0;

    if (path) {
        ssize_t length = file_read_text(path, text, sizeof(text));

        if (length < 0)
            log_error("cannot read %s: %s", path, strerror((int)-length));
        error = length < 0 ? (int)length : use_credentials(client, text, (size_t)length, path);
    } else if (variable && *variable) {
        snprintf(text, sizeof(text), "%s", variable);
        error = use_credentials(client, text, strlen(text), CREDENTIALS_VARIABLE);
    }
    /* CMD must not inherit it. */
    unsetenv(CREDENTIALS_VARIABLE);
    return error;
}

static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
    struct push_client *client = context;
    size_t length = strlen(client->answer);

    *(char *)mempcpy(client->answer + length, data,
                     min_u64(size * count, sizeof(client->answer) - 1 - length)) = '\0';
    return size * count;
}

static int check_abort(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    struct push_client *client = context;

    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return client->should_abort(client->context);
}

static int configure(struct push_client *client, const struct push_options *options)
{
    CURL *curl = client->curl;

    if (options->ca_path && access(options->ca_path, R_OK)) {
        log_error("cannot read %s: %s", options->ca_path, strerror(errno));
        return -EIO;
    }
    if (options->ca_path) {
        lib.curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_path);
        lib.curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (add_header(client, "Content-Type: ", "application/octet-stream") ||
        add_header(client, "Expect:", "") ||
        (options->tenant && add_header(client, "X-Scope-OrgID: ", options->tenant)) ||
        read_credentials(client, options->credentials_path))
        return -EINVAL;
    lib.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    lib.curl_easy_setopt(curl, CURLOPT_USERAGENT, "stacksample/" TRACEKIT_VERSION);
    lib.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    lib.curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    lib.curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
    lib.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
    lib.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    lib.curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    lib.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_abort);
    lib.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    lib.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return 0;
}

struct push_client *client_new(const struct push_options *options,
                               bool (*should_abort)(void *context), void *context)
{
    struct utsname machine = {0};

    if (load_curl())
        return NULL;

    struct push_client *client = malloc(sizeof(*client));
    if (client) {
        *client = (struct push_client){lib.curl_easy_init(), .url = options->url,
                                       .should_abort = should_abort, .context = context};
        uname(&machine);
        service_clean_name(client->host, machine.nodename, strlen(machine.nodename));
    }
    if (!client || !client->curl)
        log_no_memory();
    else if (!configure(client, options))
        return client;
    client_free(client);
    return NULL;
}

void client_free(struct push_client *client)
{
    if (!client)
        return;
    lib.curl_easy_cleanup(client->curl);
    lib.curl_slist_free_all(client->headers);
    free(client);
}

static void write_url(struct out *url, const struct push_client *client, const char *service,
                      const struct unsent_range *range)
{
    size_t length = strlen(client->url);
    const size_t path_length = strlen("/ingest");

    while (client->url[length - 1] == '/')
        length--;
    if (!strncmp(client->url + length - path_length, "/ingest", path_length) &&
        client->url[length - path_length - 1] != '/')
        length -= path_length;
    out_printf(url,
               "%.*s/ingest?format=pprof&spyName=stacksample&name=%s%%7Bhost%%3D%s%%7D"
               "&from=%" PRIu64 "&until=%" PRIu64 "&sampleRate=%u",
               (int)length, client->url, service, client->host,
               (uint64_t)range->from_ns / NS_PER_SEC,
               ((uint64_t)range->to_ns + NS_PER_SEC - 1) / NS_PER_SEC, range->hertz);
}

/*
 * /ingest gives 422 for whatever went wrong behind it, an outage included, and only its message
 * has the real code. Anything not known to be about the profile may pass later.
 */
static enum client_result judge_answer(long status, const char *answer)
{
    static const struct {
        const char *words;
        enum client_result result;
    } messages[] = {
        {"exceeds the size limit", CLIENT_TOO_LARGE},
        {"exceeds the samples count limit", CLIENT_TOO_LARGE},
        {"outside of ingestion window", CLIENT_REJECTED},
        {"invalid_argument:", CLIENT_REJECTED},
        {"parsing IngestInput", CLIENT_REJECTED},
    };

    if (status >= 200 && status < 300)
        return CLIENT_SENT;
    if (status == 413)
        return CLIENT_TOO_LARGE;
    if (status != 400 && status != 422)
        return CLIENT_TRY_LATER;
    for (size_t i = 0; i < ARRAY_LEN(messages); i++)
        if (strstr(answer, messages[i].words))
            return messages[i].result;
    return status == 400 ? CLIENT_REJECTED : CLIENT_TRY_LATER;
}

enum client_result client_send(struct push_client *client, const char *service,
                               const struct unsent_range *range, const struct out *pprof)
{
    struct out url = OUT_MEMORY;
    long status = 0;

    write_url(&url, client, service, range);
    lib.curl_easy_setopt(client->curl, CURLOPT_URL, out_string(&url));
    out_free(&url);
    lib.curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, pprof->data);
    lib.curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)pprof->size_bytes);
    client->answer[0] = client->curl_error[0] = '\0';

    CURLcode code = lib.curl_easy_perform(client->curl);
    if (code != CURLE_OK) {
        snprintf(client->reason, sizeof(client->reason), "%s",
                 code == CURLE_ABORTED_BY_CALLBACK ? "no answer in time"
                 : client->curl_error[0]           ? client->curl_error
                                                   : lib.curl_easy_strerror(code));
        return CLIENT_TRY_LATER;
    }
    lib.curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);

    enum client_result result = judge_answer(status, client->answer);
    client->answer[strcspn(client->answer, "\r\n")] = '\0';
    snprintf(client->reason, sizeof(client->reason), "HTTP %ld%s%.400s", status,
             client->answer[0] ? ": " : "", client->answer);
    return result;
}

const char *client_reason(const struct push_client *client)
{
    return client->reason;
}

#include "http.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "values/cell.h"

static void add_parameter(CURLU *url, const char *name, const char *value)
{
    AUTO_FREE char *parameter = text_new("%s=%s", name, value ? value : "");
    curl_url_set(url, CURLUPART_QUERY, parameter, CURLU_APPENDQUERY | CURLU_URLENCODE);
}

static void add_pairs(CURLU *url, const char *parameter, json_t *pairs)
{
    const char *name;
    json_t *value;
    json_object_foreach (pairs, name, value) {
        AUTO_FREE char *pair = text_new("%s=%s", name, json_string_value(value));
        add_parameter(url, parameter, pair);
    }
}

static CURLU *make_url(const Client *client, const char *path, json_t *query)
{
    CURLU *url = memory_checked(curl_url());
    curl_url_set(url, CURLUPART_URL, "http://localhost", 0);
    curl_url_set(url, CURLUPART_PATH, path, 0);
    if (client->workspace)
        add_parameter(url, "workspace", client->workspace);

    const char *name;
    json_t *value;
    json_object_foreach (query, name, value) {
        AUTO_FREE char *literal = json_dumps(value, JSON_ENCODE_ANY);
        if (json_is_object(value))
            add_pairs(url, name, value);
        else
            add_parameter(url, name, json_is_string(value) ? json_string_value(value) : literal);
    }
    return url;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start, const char *value)
{
    if (!value)
        return headers;
    AUTO_FREE char *header = text_new("%s%s", start, value);
    return memory_checked(curl_slist_append(headers, header));
}

static struct curl_slist *make_headers(const Client *client, const Transfer *transfer, bool has_body)
{
    struct curl_slist *headers = add_header(NULL, "Authorization: Bearer ", client->key);
    headers = add_header(headers, "Accept: ", transfer->accept);
    headers = add_header(headers, "Content-Type: ", has_body || transfer->json ? "application/json" : NULL);
    return add_header(headers, "Idempotency-Key: ", has_body ? client->idempotency_key : NULL);
}

static int explain_failure(const Client *client, CURLcode result, const char *detail, Error *error)
{
    long code = 0;
    curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &code);
    if (result == CURLE_COULDNT_CONNECT && code == EACCES)
        return error_set(error, EACCES, "not permitted to use %s: run as root, or join its group and set DESKD_KEY",
                         client->socket);
    if (result == CURLE_COULDNT_CONNECT && code > 0)
        return error_set(error, ECONNREFUSED,
                         "cannot reach deskd at %s: %s. Start it, or name its socket with --socket", client->socket,
                         strerror((int)code));
    if (result == CURLE_ABORTED_BY_CALLBACK)
        detail = "it has gone silent";
    return error_set(error, EIO, "no whole answer from deskd at %s: %s", client->socket,
                     *detail ? detail : curl_easy_strerror(result));
}

static CURL *prepare(Client *client)
{
    if (!client->curl)
        client->curl = memory_checked(curl_easy_init());
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, client->socket);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    /* Leaves SIGPIPE alone, so that `deskctl exec ... | head` ends quietly. */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "deskctl/" DESKD_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, client->timeout_ms);
    return curl;
}

typedef struct Intake {
    CURL *curl;
    const Transfer *transfer;
    FILE *kept;
    int failure; /* an errno of the transfer's own */
    const Client *client;
    const char *path;
    int64_t heard_at_ms;
    int64_t delay_ms; /* at which on_delay is next called */
} Intake;

/* libcurl calls this about once a second. Its own check is of an average speed, which a heartbeat is too slow for. */
static int is_silent(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    Intake *intake = context;
    const Client *client = intake->client;
    int64_t silent_ms = clock_ms(CLOCK_MONOTONIC) - intake->heard_at_ms;
    if (client->on_delay && silent_ms >= intake->delay_ms) {
        intake->delay_ms = silent_ms + MIN(silent_ms, MINUTE_MS);
        client->on_delay(client, intake->path);
    }
    return client->silence_ms > 0 && silent_ms > client->silence_ms;
}

static size_t take_bytes(char *bytes, size_t one, size_t size, void *context)
{
    Intake *intake = context;
    const char *type = NULL;
    long status = 0;
    curl_easy_getinfo(intake->curl, CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(intake->curl, CURLINFO_RESPONSE_CODE, &status);
    if (!intake->transfer->receive || status != 200 || (type && text_equal(type, "application/json")))
        return fwrite(bytes, 1, size, intake->kept);
    bool is_taken = intake->transfer->receive(intake->transfer->context, bytes, size);
    intake->failure = is_taken ? 0 : errno;
    intake->heard_at_ms = clock_ms(CLOCK_MONOTONIC);
    return is_taken ? size : 0;
}

/* libcurl's own reader takes an error for the end of the file. */
static size_t give_bytes(char *bytes, size_t one, size_t room, void *context)
{
    Intake *intake = context;
    size_t size = fread(bytes, 1, room, intake->transfer->upload);
    if (!ferror(intake->transfer->upload))
        return size;
    intake->failure = errno;
    return CURL_READFUNC_ABORT;
}

/* Empty if the answer has none. */
static const char *header_of(CURL *curl, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

int client_transfer(Client *client, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                    Response *response, Error *error)
{
    transfer = transfer ? transfer : &(const Transfer){0};
    bool has_body = !text_equal(method, "GET") && !text_equal(method, "DELETE") && !transfer->upload && !transfer->json;
    AUTO_FREE char *body = has_body && fields ? memory_checked(json_dumps(fields, JSON_COMPACT)) : NULL;
    CURLU *url = make_url(client, path, has_body ? NULL : fields);
    struct curl_slist *headers = make_headers(client, transfer, has_body);
    char detail[CURL_ERROR_SIZE] = "";

    CURL *curl = prepare(client);
    Intake intake = {curl,
                     transfer,
                     memory_checked(open_memstream(&response->bytes, &response->size)),
                     .client = client,
                     path,
                     .heard_at_ms = clock_ms(CLOCK_MONOTONIC),
                     .delay_ms = SECOND_MS};
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &intake);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, (long)(transfer->upload != NULL));
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_bytes);
    curl_easy_setopt(curl, CURLOPT_READDATA, &intake);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)(client->silence_ms == 0 && !client->on_delay));
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_silent);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &intake);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    if (has_body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body ? body : "{}");
    if (transfer->json) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->json);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)transfer->json_size);
    }

    CURLcode result = curl_easy_perform(curl);
    int outcome = result == CURLE_OK ? 0 : explain_failure(client, result, detail, error);
    if (intake.failure)
        outcome = error_set(error, intake.failure, "cannot %s: %s",
                            transfer->upload ? "read what is to be sent" : "write what came", strerror(intake.failure));
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &response->retry_after);
    response->is_settled = text_equal(header_of(curl, "Deskd-Settled"), "true");
    const char *mode = header_of(curl, "Deskd-Mode");
    response->mode = *mode ? (int)strtol(mode, NULL, 8) : -1;

    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    curl_url_cleanup(url);
    fclose(intake.kept);
    if (outcome == 0 && response->bytes[strspn(response->bytes, " \r\n\t")] == '{')
        response->json = json_loadb(response->bytes, response->size, JSON_ALLOW_NUL, NULL);
    return outcome;
}

bool response_ok(const Response *response)
{
    return response->status >= 200 && response->status < 300;
}

void response_clear(Response *response)
{
    free(response->bytes);
    json_decref(response->json);
    *response = (Response){0};
}

/* libcurl cannot hand over a connection after an upgrade, so this one request is made on a bare socket. */
int client_upgrade(const Client *client, const char *path, json_t *query, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_COPY(address.sun_path, client->socket);
    CURLU *url = make_url(client, path, query);
    AUTO_FREE char *encoded = NULL;
    curl_url_get(url, CURLUPART_QUERY, &encoded, 0);
    curl_url_cleanup(url);
    AUTO_FREE char *key = client->key ? text_new("Authorization: Bearer %s\r\n", client->key) : text_new("%s", "");
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        dprintf(fd, "GET %s?%s HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n%s\r\n", path,
                encoded ? encoded : "", key) < 0)
        return error_from_errno(error, "cannot reach deskd at %s", client->socket);

    /* A byte at a time, since what follows the headers is the caller's. */
    char head[16 * 1024] = "";
    for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
        if (size == sizeof(head) - 1 || read(fd, head + size, 1) != 1)
            return error_set(error, EIO, "no whole answer from deskd at %s", client->socket);
    if (strtol(head + strcspn(head, " "), NULL, 10) == 101)
        return take_fd(&fd);
    json_auto_t *refusal = json_loadfd(fd, JSON_DISABLE_EOF_CHECK, NULL);
    return error_set(error, EIO, "%s", field_text(refusal, "message"));
}

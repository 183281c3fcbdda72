/* Requests through the real handlers, supervisor and store. No request may get a 5xx, give an error without a code and
 * a message, fail a commit, or store what the next start cannot load. The input is lines:
 *
 *   METHOD TARGET [BODY]   a request, which is hung up on if it waits
 *   Name: value            a header of the next request
 *   +SECONDS               time passes
 *   !                      the daemon restarts
 *
 * $d, $s, $r and $k stand for the desktop, state, run and key last seen, $x for a secret and $t for a token.
 *
 * Every input starts from the same world, which `preparation` makes, so a finding replays alone. The target "requests"
 * plays the first two lines of an input, and the much slower "sequences" the first 24. */
#include "fuzz.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "world.h"

#ifndef LINES_MAX
#define LINES_MAX 2
#endif

enum {
    WAIT_SECONDS_MAX = 600,
    VALUE_SIZE = 128,
    ANSWER_SIZE = 256 * 1024,
};

typedef struct Client {
    char values[UINT8_MAX + 1][VALUE_SIZE]; /* by the letter after the '$' */
    char header[2 * VALUE_SIZE];
    bool needs_rewind; /* it may have changed what the daemon keeps only in memory */
} Client;

static const char *const preparation[] = {
    "POST /v1/keys {\"role\":\"owner\"}",
    "POST /v1/runs {\"name\":\"group\"}",
    "POST /v1/desktops {\"ttl\":600,\"labels\":{\"c\":\"d\"}}",
    "POST /v1/desktops/$d/save",
};

static char *expand(const Client *client, const char *line)
{
    size_t size = strlen(line) + 1;
    for (const char *at = line; (at = strchr(at, '$')); at++)
        size += VALUE_SIZE;
    char *text = memory_zeroed(size, 1);
    for (char *end = text; *line; line++) {
        if (*line == '$' && *client->values[(uint8_t)line[1]])
            end = stpcpy(end, client->values[(uint8_t) * ++line]);
        else
            *end++ = *line;
    }
    return text;
}

static void remember(Client *client, const json_t *answer)
{
    const char *id = json_string_value(json_object_get(answer, "id"));
    const char *secret = json_string_value(json_object_get(answer, "secret"));
    const char *token = json_string_value(json_object_get(answer, "token"));
    if (id)
        TEXT_COPY(client->values[(uint8_t)*id], id);
    if (secret)
        TEXT_COPY(client->values['x'], secret);
    if (token)
        TEXT_COPY(client->values['t'], token);
}

static void check_answer(Client *client, const char *answer)
{
    const char *body = strstr(answer, "\r\n\r\n");
    /* What libmicrohttpd refuses by itself does not have this header. */
    if (!body || !strstr(answer, "Cache-Control: no-store"))
        return;
    long status = strtol(answer + strlen("HTTP/1.1"), NULL, 10);
    json_auto_t *json = json_loads(body, JSON_ALLOW_NUL, NULL);
    bool is_whole = body[strlen("\r\n\r\n")] && strlen(answer) < ANSWER_SIZE / 2;
    bool is_explained = json_string_length(json_object_get(json, "code")) > 0 &&
                        json_string_length(json_object_get(json, "message")) > 0;
    bool is_bad = status >= 500 || (is_whole && status >= 400 && !is_explained) ||
                  (is_whole && strstr(answer, "Content-Type: application/json") && !json);
    if (is_bad || getenv("DESKD_FUZZ_SHOW"))
        puts(answer);
    fflush(stdout);
    assert(!is_bad);
    remember(client, json);
}

static void send_request(Client *client, char *line)
{
    static char answer[ANSWER_SIZE];
    const char *method = strsep(&line, " ");
    const char *target = line ? strsep(&line, " ") : "/";
    const char *body = line ? line : "";
    AUTO_FREE char *request = text_new("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n%s\r\n%s", method,
                                       target, strlen(body), client->header, body);

    int fd = world_connect();
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    world_settle();
    ssize_t size = recv(fd, answer, sizeof(answer) - 1, 0);
    answer[size > 0 ? size : 0] = '\0';
    check_answer(client, answer);
    /* A refusal of the operator's request changes nothing. Keys have rates, and a request that waits has begun work. */
    bool is_refused = strncmp(answer, "HTTP/1.1 4", strlen("HTTP/1.1 4")) == 0;
    bool is_read = size > 0 && text_equal(method, "GET");
    client->needs_rewind |= !(is_refused || is_read) || strcasestr(request, "Authorization:");
    *client->header = '\0';
    close(fd);
    world_settle();
}

static void play(Client *client, const char *pattern)
{
    AUTO_FREE char *line = expand(client, pattern);
    int64_t seconds;
    if (*line == '+' && text_to_integer(line + 1, 0, WAIT_SECONDS_MAX, &seconds))
        world_wait(seconds);
    else if (*line == '!')
        world_restart();
    else if (line[strcspn(line, ": ")] == ':')
        TEXT_FORMAT(client->header, "%.200s\r\n", line);
    else if (*line)
        send_request(client, line);
}

static const Client *prepared_client(void)
{
    static Client client;
    if (*client.values['d'])
        return &client;
    signal(SIGPIPE, SIG_IGN);
    world_open();
    for (size_t i = 0; i < ARRAY_LENGTH(preparation); i++)
        play(&client, preparation[i]);
    for (const char *letter = "kxrds"; *letter; letter++)
        assert(*client.values[(uint8_t)*letter]);
    client.needs_rewind = false;
    world_mark();
    return &client;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = memory_checked(strndup((const char *)bytes, size));
    static Client client;
    char *rest = text;
    client = *prepared_client();
    for (int lines = 0; rest && lines < LINES_MAX; lines++)
        play(&client, strsep(&rest, "\n"));
    if (client.needs_rewind || world_has_changed())
        world_rewind();
    return 0;
}

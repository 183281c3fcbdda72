#include <criterion/criterion.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include <deskd/http.h>

enum {
    OWNERS_MAX = 8
};

/* An owner that does nothing until its test does. */
typedef struct Owner {
    HttpRequest *request;
    int cancels, releases, drains;
    HttpPhase phase_at_cancel;
    char body[64];
    bool body_has_ended, holds_back;
} Owner;

static sd_event *event;
static HttpServer *server;
static Owner owners[OWNERS_MAX];
static int begun;
static int64_t per_source = OWNERS_MAX;

static void *begin(void *context, HttpRequest *request, const char *method, const char *path)
{
    owners[begun].request = request;
    return &owners[begun++];
}

static void cancel(void *data)
{
    Owner *owner = data;
    owner->cancels++;
    owner->phase_at_cancel = http_phase(owner->request);
}

static void release(void *data)
{
    ((Owner *)data)->releases++;
}

static void drained(void *data)
{
    ((Owner *)data)->drains++;
}

static bool take_bytes(void *data, const void *bytes, size_t size)
{
    Owner *owner = data;
    strncat(owner->body, bytes, size);
    return !owner->holds_back;
}

static void take_end(void *data)
{
    ((Owner *)data)->body_has_ended = true;
}

static const HttpReceiver receiver = {take_bytes, take_end};

static void settle(void)
{
    while (sd_event_run(event, 1000) > 0)
        continue;
}

static void open_server(void)
{
    HttpSettings settings = {NULL, NULL, 4 * OWNERS_MAX, &per_source, NULL, begin, cancel, release};
    cr_assert_geq(sd_event_new(&event), 0);
    cr_assert_eq(http_server_new(event, &settings, &server, &(Error){0}), 0);
}

static void close_server(void)
{
    settle();
    cr_assert(http_server_is_settled(server));
    http_server_free(server);
    sd_event_unref(event);
    for (int i = 0; i < begun; i++)
        cr_assert_eq(owners[i].releases, 1);
}

TestSuite(http, .init = open_server, .fini = close_server);

static void say(int fd, const char *text)
{
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    settle();
}

/* As AF_INET it is a stranger's connection, and as AF_UNIX an admin's. */
static int connect_as(sa_family_t family, const char *text)
{
    int pair[2];
    struct sockaddr address = {.sa_family = family};
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    http_server_add_connection(server, pair[0], &address, sizeof(address));
    if (*text)
        say(pair[1], text);
    return pair[1];
}

static const char *hear(int fd)
{
    static char text[1024];
    settle();
    ssize_t size = read(fd, text, sizeof(text) - 1);
    text[size > 0 ? size : 0] = '\0';
    return size == 0 ? "(closed)" : text;
}

#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"

Test(http, a_request_outlives_its_client_until_it_is_answered)
{
    close(connect_as(AF_UNIX, GET));
    settle();
    cr_assert_eq(owners[0].cancels, 1);
    cr_assert_eq(owners[0].phase_at_cancel, HTTP_WORKING);
    cr_assert_eq(owners[0].releases, 0);
    cr_assert_not(http_server_is_settled(server));
    http_respond(owners[0].request, 204, NULL, NULL, 0);
    settle();
    cr_assert_eq(owners[0].cancels, 1);
    cr_assert_eq(owners[0].releases, 1);
}

Test(http, a_body_waits_while_its_owner_holds_back)
{
    int fd = connect_as(AF_UNIX, "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nab");
    cr_assert_str_empty(owners[0].body);
    owners[0].holds_back = true;
    http_receive(owners[0].request, &receiver);
    settle();
    say(fd, "cd");
    cr_assert_str_eq(owners[0].body, "ab");
    owners[0].holds_back = false;
    http_receive_more(owners[0].request);
    settle();
    cr_assert_str_eq(owners[0].body, "abcd");
    cr_assert(owners[0].body_has_ended);
    http_respond(owners[0].request, 200, "text/plain", "ok", 2);
    http_add_header(owners[0].request, "Extra", "1");
    cr_assert_not_null(strstr(hear(fd), "Extra: 1\r\n"));
    cr_assert_eq(owners[0].cancels, 0);
}

Test(http, a_client_can_tell_a_whole_stream_from_a_broken_one)
{
    for (int whole = 0; whole <= 1; whole++) {
        int fd = connect_as(AF_UNIX, GET);
        http_stream(owners[whole].request, "text/plain", -1, drained);
        http_push(owners[whole].request, "piece", 5);
        cr_assert_not_null(strstr(hear(fd), "5\r\npiece\r\n"));
        cr_assert_eq(owners[whole].drains, 1);
        http_end(owners[whole].request, whole);
        cr_assert_str_eq(hear(fd), whole ? "0\r\n\r\n" : "(closed)");
    }
}

Test(http, an_upgraded_client_may_end_its_side_and_go_on_reading)
{
    int fd = connect_as(AF_UNIX, GET "early");
    http_upgrade(owners[0].request, "tcp", &receiver, drained);
    cr_assert_not_null(strstr(hear(fd), "Upgrade: tcp\r\n"));
    say(fd, " late");
    shutdown(fd, SHUT_WR);
    settle();
    cr_assert_str_eq(owners[0].body, "early late");
    cr_assert(owners[0].body_has_ended);
    http_push(owners[0].request, "last", 4);
    http_end(owners[0].request, true);
    cr_assert_str_eq(hear(fd), "last");
    cr_assert_str_eq(hear(fd), "(closed)");
    cr_assert_eq(owners[0].cancels, 0);
}

Test(http, a_source_at_its_bound_loses_an_idle_connection_and_never_a_trusted_one)
{
    per_source = 2;
    int working = connect_as(AF_INET, GET);
    http_trust(owners[0].request);
    int idle = connect_as(AF_INET, "GE");
    int next = connect_as(AF_INET, GET);
    cr_assert_str_eq(hear(idle), "(closed)");
    http_trust(owners[1].request);
    cr_assert_str_eq(hear(connect_as(AF_INET, "")), "(closed)");
    for (int i = 0; i < 2; i++) {
        http_respond(owners[i].request, 204, NULL, NULL, 0);
        cr_assert_not_null(strstr(hear(i ? next : working), " 204 "));
    }
}

static int option_of(int fd, int level, int name)
{
    int value = 0;
    cr_assert_eq(getsockopt(fd, level, name, &value, &(socklen_t){sizeof(value)}), 0);
    return value;
}

Test(http, a_dead_tcp_peer_is_given_up_within_two_minutes_whether_idle_or_being_sent_to)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
              connect(client, (struct sockaddr *)&address, size) == 0);
    int fd = accept(listener, NULL, NULL);
    http_server_add_connection(server, fd, (struct sockaddr *)&address, size);
    cr_assert(option_of(fd, SOL_SOCKET, SO_KEEPALIVE));
    cr_assert_lt(option_of(fd, IPPROTO_TCP, TCP_KEEPIDLE) + 3 * option_of(fd, IPPROTO_TCP, TCP_KEEPINTVL), 120);
    cr_assert_eq(option_of(fd, IPPROTO_TCP, TCP_USER_TIMEOUT), 120000);
    close(client);
    close(listener);
}

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"
#include "relay.h"

static Relay *relay;
static int guest;
static int server;

TestSuite(relay, .init = open_board);

static void on_end(void *context)
{
    relay_free(relay);
    relay = NULL;
}

static void begin(SiteReader *site)
{
    int to_guest;
    int to_server;
    connect_pair(&to_guest, &guest);
    connect_pair(&to_server, &server);
    relay = relay_new(to_guest, to_server, site, 0, on_end, NULL);
}

static void reset(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

Test(relay, a_reset_arrives_after_the_bytes_before_it)
{
    begin(NULL);
    send_text(guest, "more");
    send_text(server, "half");
    reset(server);
    cr_assert_str_eq(await_text(guest), "half");
    cr_assert_str_eq(await_text(guest), "(reset)");
}

Test(relay, a_close_that_a_reset_follows_arrives_as_a_close)
{
    board->bytes_limit = 0;
    begin(NULL);
    send_text(server, "whole");
    shutdown(server, SHUT_WR);
    reset(server);
    settle();
    board->bytes_limit = INT64_MAX;
    relay_resume(relay);
    cr_assert_str_eq(await_text(guest), "whole");
    cr_assert_str_eq(await_text(guest), "(end)");
}

static bool allow_any_site(void *context, const char *host, bool readable)
{
    return host != NULL;
}

Test(relay, held_bytes_go_on_as_soon_as_a_websocket_is_accepted)
{
    begin(site_reader_new(allow_any_site, NULL));
    const char *request = "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n";
    send_text(guest, request);
    cr_assert_str_eq(await_text(server), request);
    send_text(guest, "GE");
    settle();
    send_text(server, "HTTP/1.1 101 OK\r\n\r\n");
    cr_assert_str_eq(await_text(server), "GE");
}

Test(relay, it_stops_at_the_limit_of_bytes_and_has_not_delivered_all_until_that_is_raised)
{
    board->bytes_limit = 5;
    begin(NULL);
    cr_assert(relay_has_delivered_all(relay));
    send_text(guest, "ask");
    shutdown(guest, SHUT_WR);
    cr_assert_str_eq(await_text(server), "ask");
    cr_assert_str_eq(await_text(server), "(end)");
    send_text(server, "answer");
    close(server);
    cr_assert_str_eq(await_text(guest), "an");
    cr_assert(relay_is_half_closed(relay) && !relay_has_delivered_all(relay));

    board->bytes_limit = 100;
    relay_resume(relay);
    cr_assert_str_eq(await_text(guest), "swer");
    cr_assert_str_eq(await_text(guest), "(end)");
    cr_assert(board->records[0].bytes_out == 3 && board->records[0].bytes_in == 6 && board->bytes == 9);
}

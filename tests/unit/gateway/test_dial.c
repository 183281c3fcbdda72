#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "dial.h"
#include "fixture.h"
#include "resolver.h"

static Addresses of_the_site;
static Dial *dial;
static int dialled;
static Verdict outcome = VERDICT_COUNT;
static int done[2];

/* The resolver knows every name at once. */
bool resolver_recall(const char *host, Addresses *addresses)
{
    *addresses = text_equal(host, "a.test") ? of_the_site : (Addresses){{address_from_ipv4(0x7f000001)}, 1};
    return true;
}

Lookup *resolver_find(const char *name, LookupDone on_done, void *context)
{
    abort();
}

void resolver_cancel(Lookup *lookup)
{
}

static void prepare(void)
{
    Error error;
    open_board();
    cr_assert(dial_prepare(&error) >= 0 && pipe(done) == 0);
}

TestSuite(dial, .init = prepare);

static void on_dialled(void *context, int fd, Verdict verdict)
{
    dialled = fd;
    outcome = verdict;
    dial_free(dial);
    send_text(done[1], "done");
}

static Verdict await_outcome(void)
{
    await_text(done[0]);
    return outcome;
}

static void begin(uint16_t port, const char *private, const char *const *addresses)
{
    TEXT_FORMAT(board->network.rules, "a.test:%u", port);
    TEXT_COPY(board->settings.private.rules, private);
    board->generation += 2;
    for (of_the_site.count = 0; *addresses; addresses++)
        cr_assert(address_parse(*addresses, &of_the_site.items[of_the_site.count++]));
    dial = dial_new((Target){"a.test", port}, on_dialled, NULL);
    dial_begin(dial);
}

#define ADDRESSES(...) ((const char *const[]){__VA_ARGS__, NULL})

static int start_proxy(const char *host)
{
    TEXT_COPY(board->settings.proxy_host, host);
    return listen_on_any_port(&board->settings.proxy_port);
}

static void answer_as_proxy(int proxy, const char *expected, const char *answer)
{
    AUTO_CLOSE int fd = await_client(proxy);
    const char *request = await_text(fd);
    cr_assert(strncmp(request, expected, strlen(expected)) == 0, "%s", request);
    send_text(fd, answer);
}

Test(dial, only_addresses_that_pass_are_tried_until_one_answers)
{
    uint16_t port;
    AUTO_CLOSE int server = listen_on_any_port(&port);
    begin(port, "127.0.0.2", ADDRESSES("127.0.0.1"));
    cr_assert_eq(await_outcome(), VERDICT_PRIVATE);
    begin(port, "127.0.0.2", ADDRESSES("127.0.0.1", "127.0.0.2"));
    cr_assert_eq(await_outcome(), VERDICT_NOT_LISTENING);
    begin(port, "127.0.0.0/8", ADDRESSES("127.0.0.2", "127.0.0.1"));
    cr_assert_eq(await_outcome(), VERDICT_ALLOWED);

    AUTO_CLOSE int first_client = await_client(server);
    send_text(dialled, "hello");
    cr_assert_str_eq(await_text(first_client), "hello");
}

Test(dial, a_proxy_is_asked_for_each_address_that_passes_in_turn)
{
    AUTO_CLOSE int proxy = start_proxy("127.0.0.1");
    begin(443, "127.0.0.2 127.0.0.4", ADDRESSES("127.0.0.2", "127.0.0.3", "127.0.0.4"));
    answer_as_proxy(proxy, "CONNECT 127.0.0.2:443 ", "HTTP/1.1 503 No\r\n\r\n");
    answer_as_proxy(proxy, "CONNECT 127.0.0.4:443 ", "HTTP/1.1 200 OK\r\n\r\nhello");
    cr_assert_eq(await_outcome(), VERDICT_ALLOWED);
    cr_assert_str_eq(await_text(dialled), "hello");

    begin(443, "127.0.0.2", ADDRESSES("127.0.0.2"));
    answer_as_proxy(proxy, "CONNECT 127.0.0.2:443 ", "HTTP/1.1 503 No\r\n\r\n");
    cr_assert_eq(await_outcome(), VERDICT_PROXY_FAILED);
}

Test(dial, a_loopback_address_lets_no_other_of_the_name_go_round_the_proxy)
{
    uint16_t port;
    AUTO_CLOSE int proxy = start_proxy("proxy.test");
    AUTO_CLOSE int server = listen_on_any_port(&port);
    begin(port, "127.0.0.2 192.0.2.1", ADDRESSES("127.0.0.2", "192.0.2.1"));
    cr_assert_eq(await_outcome(), VERDICT_NOT_LISTENING);
}

Test(dial, after_a_burst_dials_wait_their_turn_and_none_is_refused_for_it)
{
    int64_t began_at_ms = clock_ms(CLOCK_MONOTONIC);
    for (int i = 0; i < 2000 + 20; i++) {
        begin(443, "", ADDRESSES("127.0.0.1"));
        cr_assert(i >= 2000 || outcome == VERDICT_PRIVATE, "dial %d waited", i);
        cr_assert_eq(await_outcome(), VERDICT_PRIVATE);
        outcome = VERDICT_COUNT;
    }
    cr_assert_geq(clock_ms(CLOCK_MONOTONIC) - began_at_ms, 190);
}

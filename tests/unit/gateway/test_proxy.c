#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "proxy.h"
#include "support.h"

enum {
    GATEWAY,
    PROXY
};

static int ends[2];

static void connect_ends(void)
{
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
}

static void answer(const char *bytes, size_t size)
{
    cr_assert_eq(write(ends[PROXY], bytes, size), (ssize_t)size);
}

static const char *unread_at(int end)
{
    static char text[16 << 10];
    ssize_t size = read(ends[end], text, sizeof(text) - 1);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

TestSuite(proxy, .init = connect_ends);

Test(proxy, a_request_names_the_target_and_any_credentials)
{
    proxy_ask(ends[GATEWAY], (Target){"a.test", 443}, "");
    cr_assert_str_eq(unread_at(PROXY), "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n");
    proxy_ask(ends[GATEWAY], (Target){"fd::1", 22}, "dTpw");
    cr_assert_str_eq(unread_at(PROXY),
                     "CONNECT [fd::1]:22 HTTP/1.1\r\nHost: [fd::1]:22\r\nProxy-Authorization: Basic dTpw\r\n\r\n");
}

Test(proxy, the_servers_first_bytes_are_left_wherever_the_answer_is_cut)
{
    static const char *const heads[] = {
        "HTTP/1.0 200 Connection established\r\n\r\n",
        "HTTP/1.1 200\n\n",
        "HTTP/1.1 204 OK\r\nContent-Length: 5\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(heads); i++) {
        AUTO_FREE char *stream = text_new("%s\r\nSSH-2.0\r\n", heads[i]);
        for (size_t cut = 0; cut < strlen(heads[i]); cut++) {
            answer(stream, cut);
            cr_assert_eq(proxy_read_answer(ends[GATEWAY], false), PROXY_UNFINISHED, "%zu of %s", cut, heads[i]);
            answer(stream + cut, strlen(stream + cut));
            cr_assert_eq(proxy_read_answer(ends[GATEWAY], true), PROXY_CONNECTED, "%zu of %s", cut, heads[i]);
            cr_assert_str_eq(unread_at(GATEWAY), "\r\nSSH-2.0\r\n");
        }
    }
}

Test(proxy, a_refusal_another_protocol_an_endless_head_or_an_early_end_fails)
{
    AUTO_FREE char *endless = text_new("HTTP/1.1 200 OK\r\nX: %09000d", 0);
    const char *const answers[] = {"HTTP/1.1 407 Who are you?\r\n\r\n", "HTTP/1.1 302 Found\r\n\r\n", "SSH-2.0",
                                   endless};
    for (size_t i = 0; i < ARRAY_LENGTH(answers); i++) {
        answer(answers[i], strlen(answers[i]));
        cr_assert_eq(proxy_read_answer(ends[GATEWAY], false), PROXY_FAILED, "answer %zu", i);
        unread_at(GATEWAY);
    }
    answer(endless, 20);
    close(ends[PROXY]);
    cr_assert_eq(proxy_read_answer(ends[GATEWAY], true), PROXY_FAILED);
}

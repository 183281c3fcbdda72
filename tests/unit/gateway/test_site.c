#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "site.h"
#include "support.h"

#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define UPGRADE(protocol) "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: " protocol "\r\n\r\n"
#define SIZED(status, size) "HTTP/1.1 " status "\r\nContent-Length: " size "\r\n\r\n"
#define SWITCHING "HTTP/1.1 101 Switching Protocols\r\n\r\n"

/* The judge notes each name, "-" for none and "?" for unreadable bytes. It refuses b.test, and "?" unless lenient. */
typedef struct Trial {
    bool is_lenient;
    char heard[512];
    bool has_passed;
    size_t held;
} Trial;

static bool judge(void *context, const char *host, bool readable)
{
    Trial *trial = context;
    size_t length = strlen(trial->heard);
    text_format(trial->heard + length, sizeof(trial->heard) - length, "%s%s", length ? " " : "",
                host       ? host
                : readable ? "-"
                           : "?");
    return host ? !text_equal(host, "b.test") : readable || trial->is_lenient;
}

static Trial feed_in_pieces(const char *bytes, size_t size, bool is_lenient, size_t piece_max)
{
    Trial trial = {.is_lenient = is_lenient};
    SiteReader *reader = site_reader_new(judge, &trial);
    uint64_t seed = piece_max;
    for (size_t fed = 0, piece; fed < size; fed += piece) {
        piece = piece_max < size ? (size_t)pick(&seed, 1, (int64_t)MIN(piece_max, size - fed)) : size;
        trial.has_passed = site_reader_feed(reader, bytes + fed, piece);
        trial.held = site_reader_held(reader);
        if ((!*trial.heard && trial.held != fed + piece) || (trial.has_passed && trial.held >= SITE_HEAD_MAX))
            cr_assert_fail("%zu of %zu bytes are held", trial.held, fed + piece);
    }
    site_reader_free(reader);
    return trial;
}

/* Fails unless the outcome is the same however the bytes are split. */
static Trial feed(const void *bytes, size_t size, bool is_lenient)
{
    Trial whole = feed_in_pieces(bytes, size, is_lenient, size);
    for (size_t piece_max = 1; piece_max < size; piece_max += 1 + piece_max / 2) {
        Trial split = feed_in_pieces(bytes, size, is_lenient, piece_max);
        cr_assert(text_equal(split.heard, whole.heard) && split.has_passed == whole.has_passed &&
                      split.held == whole.held,
                  "\"%s\" in pieces of up to %zu, but \"%s\" whole", split.heard, piece_max, whole.heard);
    }
    return whole;
}

static void check_heard(const void *bytes, size_t size, const char *heard)
{
    Trial trial = feed(bytes, size, false);
    cr_assert_str_eq(trial.heard, heard, "\"%s\" of: %.*s", trial.heard, (int)MIN(size, 200), (const char *)bytes);
    cr_assert_eq(trial.has_passed, !strchr(heard, '?') && !strstr(heard, "b.test"));
    cr_assert_eq(trial.held == 0, trial.has_passed);
}

Test(site, every_request_is_judged_by_its_clean_host)
{
    static const char *const streams[][2] = {
        {GET("A.TEST.:8080") GET("[::FFFF:10.0.0.1]") GET("\t[2001:DB8::1]:80 \t"), "a.test 10.0.0.1 2001:db8::1"},
        {"OPTIONS * HTTP/1.1\nX-Host: b.test\nEmpty:\nhOsT:a.test\nHosts: b.test\n\n", "a.test"},
        {"GET /é HTTP/1.0\r\nName: é\r\n\r\n" GET("b.test"), "- b.test"},
        {"GET http://B.test:80/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test b.test"},
        {"GET http://a.test?b.test HTTP/1.0\r\n\r\n", "a.test"},
        {POST "Connection: close\r\n\r\n\r\n" GET("b.test"), "a.test b.test"},
        {POST "Content-Length: 32\r\n\r\n" GET("b.test") GET("c.test"), "a.test c.test"},
        {POST "Content-Length: 0\r\n\r\n" GET("b.test"), "a.test b.test"},
        {POST "Content-Length: 99999999999\r\n\r\nso far", "a.test"},
        {CHUNKED "20;x=y\r\n" GET("b.test") "\r\n1\r\n\r\r\n0\r\nHost: b.test\r\n\r\n" GET("c.test"), "a.test c.test"},
        {UPGRADE("websocket") GET("b.test"), "a.test b.test"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(streams); i++)
        check_heard(streams[i][0], strlen(streams[i][0]), streams[i][1]);
}

Test(site, a_refused_or_unfinished_request_is_held_from_its_first_byte)
{
    static const char *const tails[] = {GET("b.test") GET("a.test"), "GET / HTTP/1.1\r\nHost: a.test\r\n\r"};
    for (size_t i = 0; i < ARRAY_LENGTH(tails); i++) {
        AUTO_FREE char *stream = text_new(POST "Content-Length: 2\r\n\r\nhi%s", tails[i]);
        cr_assert_eq(feed(stream, strlen(stream), false).held, strlen(tails[i]));
    }
}

Test(site, a_head_that_servers_could_read_otherwise_is_unreadable)
{
    static const char *const heads[] = {
        "SS",
        "\x80",
        "PRI * HTTP/2.0\r\n",
        "GET /\r\n",
        "CONNECT a.test:443 HTTP/1.1\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\n",
        GET(""),
        GET("a.test, b.test"),
        GET("a.test:80@b.test"),
        GET("0x7f.1"),
        GET("a.test\r\nHost: a.test"),
        GET("a.test\r\n .b.test"),
        GET("\r\n a.test"),
        POST "Host : b.test\r\n\r\n",
        POST "X: y\rHost: b.test\r\n\r\n",
        POST "X: \x01\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n\r\n",
        POST "Transfer-Encoding: x, chunked\r\n\r\n",
        "POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(heads); i++)
        check_heard(heads[i], strlen(heads[i]), "?");

    AUTO_FREE char *padded = text_new(GET("a.test%1000s"), "b.test");
    check_heard(padded, strlen(padded), "?");
}

Test(site, chunks_that_servers_could_read_otherwise_are_unreadable)
{
    static const char *const streams[] = {
        CHUNKED "1\r\nabc0\r\n\r\n", CHUNKED "1\r\na\n0\r\n\r\n", CHUNKED "1;\nb\r\na\r\n",
        CHUNKED "1\rba\r\n",         CHUNKED "0x1\r\na\r\n",      CHUNKED "10000000000000001\r\na\r\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(streams); i++)
        check_heard(streams[i], strlen(streams[i]), "a.test ?");
}

Test(site, all_that_follows_allowed_unreadable_bytes_is_cleared)
{
    const char *stream = "SSH-2.0-x\r\n" GET("b.test");
    Trial trial = feed(stream, strlen(stream), true);
    cr_assert(text_equal(trial.heard, "?") && trial.has_passed && trial.held == 0);
}

Test(site, a_head_may_fill_its_limit_and_a_body_has_none)
{
    const int room = SITE_HEAD_MAX - (int)strlen(POST "Cookie: \r\n\r\n");
    AUTO_FREE char *full = text_new(POST "Cookie: %0*d\r\n\r\n", room, 0);
    AUTO_FREE char *over = text_new(POST "Cookie: %0*d\r\n\r\n", room + 1, 0);
    AUTO_FREE char *upload = text_new(CHUNKED "30000\r\n%0*d\r\n0\r\n\r\n" GET("c.test"), 0x30000, 0);
    check_heard(full, strlen(full), "a.test");
    check_heard(over, strlen(over), "?");
    check_heard(upload, strlen(upload), "a.test c.test");
}

Test(site, only_an_accepted_request_for_a_websocket_ends_the_checking)
{
    static const struct {
        const char *requests, *answer;
        bool is_open;
    } cases[] = {
        {UPGRADE("WebSocket"), SWITCHING, true},
        {UPGRADE("websocket"), "HTTP/1.1 10", false},
        {UPGRADE("websocket"), "HTTP/1.1 200 OK\r\n\r\n" SWITCHING, false},
        {UPGRADE("h2c"), SWITCHING, false},
        {UPGRADE("websocket, h2c"), SWITCHING, false},
        {UPGRADE("h2c\r\nUpgrade: websocket"), SWITCHING, false},
        {GET("a.test") UPGRADE("websocket"), SWITCHING, false},
        {GET("a.test") UPGRADE("websocket"), SIZED("200 OK", "2") "hi" SWITCHING, true},
        {GET("a.test") UPGRADE("websocket"), SIZED("200 OK", "36") SWITCHING, false},
        {GET("a.test") UPGRADE("websocket"), SIZED("304 Not Modified", "36") SWITCHING, true},
        {GET("a.test") UPGRADE("websocket"), "HTTP/1.1 100 Continue\r\n\r\n" SWITCHING, false},
        {"HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n" UPGRADE("websocket"), SIZED("200 OK", "36") SWITCHING, true},
        {UPGRADE("websocket") UPGRADE("websocket"), SIZED("401 Unauthorized", "0") SWITCHING, true},
        {UPGRADE("websocket") GET("a.test"), SIZED("400 Bad Request", "0") SWITCHING, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Trial trial = {0};
        SiteReader *reader = site_reader_new(judge, &trial);
        cr_assert(site_reader_feed(reader, cases[i].requests, strlen(cases[i].requests)));
        for (const char *byte = cases[i].answer; *byte; byte++)
            site_reader_see_answer(reader, byte, 1);
        cr_assert_eq(site_reader_feed(reader, GET("b.test"), strlen(GET("b.test"))), cases[i].is_open, "case %zu", i);
        site_reader_free(reader);
    }
}

typedef struct Bytes {
    uint8_t data[2 * SITE_HEAD_MAX];
    size_t size;
} Bytes;

/* `bytes` may be NULL for zeros. */
static void put(Bytes *to, const void *bytes, size_t size)
{
    if (bytes)
        memcpy(to->data + to->size, bytes, size);
    to->size += size;
}

static void put_length(Bytes *to, size_t length)
{
    put(to, (uint8_t[]){length >> 8, length & 0xff}, 2);
}

#define TEXT(literal) literal, sizeof(literal) - 1
#define SERVER_NAME(six_letters) "\0\0\0\13\0\11\0\0\6" six_letters

/* A ClientHello whose extensions follow one of padding, in records of `record_size`. */
static Bytes *hello_new(const char *extensions, size_t size, size_t padding, size_t record_size)
{
    AUTO_FREE Bytes *message = NEW(Bytes);
    put(message, TEXT("\1\0"));
    put_length(message, 47 + padding + size);
    put(message, TEXT("\3\3"));
    put(message, NULL, 32);
    put(message, TEXT("\0\0\2\x13\1\1\0"));
    put_length(message, 4 + padding + size);
    put(message, TEXT("\0\25"));
    put_length(message, padding);
    put(message, NULL, padding);
    put(message, extensions, size);

    Bytes *records = NEW(Bytes);
    for (size_t done = 0; done < message->size; done += record_size) {
        put(records, TEXT("\26\3\1"));
        put_length(records, MIN(record_size, message->size - done));
        put(records, message->data + done, MIN(record_size, message->size - done));
    }
    return records;
}

Test(site, a_hello_names_one_site_in_records_of_any_size)
{
    static const struct {
        const char *extensions;
        size_t size;
        const char *heard;
    } cases[] = {
        {TEXT(SERVER_NAME("A.Test")), "a.test"},
        {TEXT(SERVER_NAME("b.test")), "b.test"},
        {TEXT(SERVER_NAME("FD::01")), "fd::1"},
        {TEXT(""), "-"},
        {TEXT(SERVER_NAME("a.te\0t")), "?"},
        {TEXT(SERVER_NAME("a.t:80")), "?"},
        {TEXT(SERVER_NAME("a.tes")), "?"},
        {TEXT(SERVER_NAME("a.test") "\1"), "?"},
        {TEXT(SERVER_NAME("a.test") SERVER_NAME("b.test")), "?"},
        {TEXT("\0\0\0\24\0\22\0\0\6a.test\0\0\6b.test"), "?"},
        {TEXT("\0\0\0\13\0\11\1\0\6a.test"), "?"},
        {TEXT("\0\0\0\0"), "?"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        for (size_t record_size = 1; record_size < 500; record_size *= 3) {
            AUTO_FREE Bytes *stream = hello_new(cases[i].extensions, cases[i].size, 100, record_size);
            put(stream, TEXT("\27\3\3\0\1x"));
            check_heard(stream->data, stream->size, cases[i].heard);
        }
    }
}

Test(site, a_hello_may_fill_its_limit)
{
    const size_t room = SITE_HEAD_MAX - 4 * 5 - 51 - (sizeof(SERVER_NAME("a.test")) - 1);
    AUTO_FREE Bytes *full = hello_new(TEXT(SERVER_NAME("a.test")), room, 16384);
    AUTO_FREE Bytes *over = hello_new(TEXT(SERVER_NAME("a.test")), room + 1, 16384);
    cr_assert_eq(full->size, SITE_HEAD_MAX);
    check_heard(full->data, full->size, "a.test");
    check_heard(over->data, over->size, "?");
}

Test(site, what_cannot_become_a_hello_is_unreadable_at_once)
{
    check_heard(TEXT("\26\2"), "?");
    check_heard(TEXT("\26\3\1\0\0"), "?");
    check_heard(TEXT("\26\3\1\x40\1"), "?");
    check_heard(TEXT("\26\3\1\0\4\2"), "?");
    check_heard(TEXT("\26\3\1\0\4\1\1\0\1"), "?");
    check_heard(TEXT("\26\3\1\0\1\1\27"), "?");
    check_heard(TEXT("\26\3\1\0\5\1\0\0\1\3"), "?");
}

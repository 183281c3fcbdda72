#include "proxy.h"

#include <errno.h>
#include <http_parser.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    ANSWER_MAX = 8192
};

void proxy_ask(int fd, Target target, const char *credentials)
{
    AUTO_FREE char *authority = strchr(target.host, ':') ? text_new("[%s]:%u", target.host, target.port)
                                                         : text_new("%s:%u", target.host, target.port);
    AUTO_FREE char *request = text_new("CONNECT %s HTTP/1.1\r\nHost: %s%s%s\r\n\r\n", authority, authority,
                                       *credentials ? "\r\nProxy-Authorization: Basic " : "", credentials);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
}

static int stop_after_head(http_parser *parser)
{
    return 2; /* what follows is no body, but another protocol */
}

ProxyAnswer proxy_read_answer(int fd, bool has_ended)
{
    static const http_parser_settings settings = {.on_headers_complete = stop_after_head};
    char bytes[ANSWER_MAX];
    ssize_t size = recv(fd, bytes, sizeof(bytes), MSG_PEEK);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? PROXY_UNFINISHED : PROXY_FAILED;
    http_parser parser;
    http_parser_init(&parser, HTTP_RESPONSE);
    size_t used = http_parser_execute(&parser, &settings, bytes, (size_t)size);
    if (!parser.upgrade)
        return parser.http_errno || has_ended || size == sizeof(bytes) ? PROXY_FAILED : PROXY_UNFINISHED;
    return parser.status_code / 100 == 2 && recv(fd, bytes, used, 0) > 0 ? PROXY_CONNECTED : PROXY_FAILED;
}

/* Follows a server's HTTP/1 answers, only to tell whether one accepts a request for a WebSocket. If it loses its place,
 * none does. */
#include "site_protocols.h"

enum {
    AWAITED_MAX = 64, /* the bits of a mask */
    HAS_NO_BODY = 1,  /* to libhttp-parser */
};

void answer_reader_await(AnswerReader *reader, const RequestReader *request)
{
    if (reader->awaited == AWAITED_MAX) {
        reader->is_lost = true;
        return;
    }
    bool is_for_websocket = request->asks_for_websocket && !request->asks_for_other_protocol;
    reader->for_websocket |= (uint64_t)is_for_websocket << reader->awaited;
    reader->for_head |= (uint64_t)(request->parser.method == HTTP_HEAD) << reader->awaited;
    reader->awaited++;
}

static int on_headers_complete(http_parser *parser)
{
    AnswerReader *reader = parser->data;
    unsigned status = parser->status_code;
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS || !reader->awaited) {
        reader->has_switched = reader->for_websocket & 1;
        return -1;
    }
    if (status < HTTP_STATUS_OK)
        return HAS_NO_BODY;
    bool is_for_head = reader->for_head & 1;
    reader->for_websocket >>= 1;
    reader->for_head >>= 1;
    reader->awaited--;
    return is_for_head || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED ? HAS_NO_BODY : 0;
}

bool answer_reader_feed(AnswerReader *reader, const uint8_t *bytes, size_t size)
{
    static const http_parser_settings callbacks = {.on_headers_complete = on_headers_complete};
    if (!reader->parser.data) {
        reader->parser.data = reader;
        http_parser_init(&reader->parser, HTTP_RESPONSE);
    }
    if (!reader->is_lost && size > 0)
        reader->is_lost = http_parser_execute(&reader->parser, &callbacks, (const char *)bytes, size) != size;
    return reader->has_switched;
}

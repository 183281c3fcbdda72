/* The sites of HTTP/1 requests.
 *
 * A guest could hide a request in the body of another if this and the server disagreed on where that ends. So what
 * servers read in different ways is unreadable here, also where libhttp-parser would take it. The parser gets all but
 * content a byte at a time, since what it accepts otherwise depends on where its input is cut. */
#include "site_protocols.h"

#include <string.h>
#include <sys/param.h>

static int append(HttpText *text, const char *bytes, size_t size)
{
    size = MIN(size, sizeof(text->text) - 1 - text->length);
    memcpy(text->text + text->length, bytes, size);
    text->length += size;
    text->text[text->length] = '\0';
    return 0;
}

static int on_url(http_parser *parser, const char *bytes, size_t size)
{
    RequestReader *reader = parser->data;
    return append(&reader->target, bytes, size);
}

static int on_header_field(http_parser *parser, const char *bytes, size_t size)
{
    RequestReader *reader = parser->data;
    return memchr(bytes, ' ', size) ? -1 : append(&reader->field, bytes, size);
}

static int on_header_value(http_parser *parser, const char *bytes, size_t size)
{
    RequestReader *reader = parser->data;
    return append(&reader->value, bytes, size);
}

static int on_headers_complete(http_parser *parser)
{
    RequestReader *reader = parser->data;
    reader->part = REQUEST_BODY;
    reader->content_left = parser->flags & F_CONTENTLENGTH ? parser->content_length : 0;
    return reader->is_chunked == ((parser->flags & F_CHUNKED) != 0) ? 0 : -1;
}

static int on_chunk_header(http_parser *parser)
{
    RequestReader *reader = parser->data;
    reader->content_left = parser->content_length;
    return 0;
}

static int on_message_complete(http_parser *parser)
{
    RequestReader *reader = parser->data;
    reader->part = REQUEST_ENDED;
    return 0;
}

static bool parse(RequestReader *reader, const uint8_t *bytes, size_t size)
{
    static const http_parser_settings callbacks = {
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_chunk_header = on_chunk_header,
        .on_message_complete = on_message_complete,
    };
    return http_parser_execute(&reader->parser, &callbacks, (const char *)bytes, size) == size &&
           HTTP_PARSER_ERRNO(&reader->parser) == HPE_OK;
}

static bool end_first_line(RequestReader *reader)
{
    reader->part = REQUEST_HEADERS;
    char *target = reader->target.text;
    if (reader->parser.method == HTTP_CONNECT || reader->parser.http_major != 1)
        return false;
    if (*target == '/' || *target == '*')
        return *target == '/' || !target[1];

    char *authority = strstr(target, "://");
    if (!authority || authority - target > (ptrdiff_t)strlen("https"))
        return false;
    authority += strlen("://");
    authority[strcspn(authority, "/?")] = '\0';
    uint16_t port;
    return host_port_parse(authority, reader->target_host, &port);
}

static bool end_header(RequestReader *reader)
{
    const char *field = reader->field.text;
    char *value = reader->value.text;
    size_t length = reader->value.length;
    bool is_whole = length < sizeof(reader->value.text) - 1;
    while (is_whole && length > 0 && (value[length - 1] == ' ' || value[length - 1] == '\t'))
        value[--length] = '\0';

    bool is_readable = true;
    uint16_t port;
    if (strcasecmp(field, "Host") == 0) {
        is_readable = !*reader->host && host_port_parse(value, reader->host, &port);
    } else if (strcasecmp(field, "Transfer-Encoding") == 0) {
        is_readable = !reader->is_chunked && reader->parser.http_minor > 0 && strcasecmp(value, "chunked") == 0;
        reader->is_chunked = true;
    } else if (strcasecmp(field, "Upgrade") == 0) {
        *(strcasecmp(value, "websocket") == 0 ? &reader->asks_for_websocket : &reader->asks_for_other_protocol) = true;
    }
    reader->field = reader->value = (HttpText){0};
    return is_readable;
}

/* For a byte that is not content. A line of the head may end with LF alone, as one typed into netcat does. */
static bool may_come_next(const RequestReader *reader, uint8_t byte)
{
    if (reader->follows_chunk)
        return byte == '\r';
    if (reader->previous == '\r')
        return byte == '\n';
    if (byte == '\n')
        return reader->part != REQUEST_BODY;
    if (byte == ' ' || byte == '\t')
        return reader->previous != '\n';
    return byte == '\r' || (byte > ' ' && byte != 0x7f);
}

static Finding take_byte(RequestReader *reader, uint8_t byte)
{
    bool was_in_body = reader->part == REQUEST_BODY;
    if (!may_come_next(reader, byte) || !parse(reader, &byte, 1))
        return FINDING_UNREADABLE;
    reader->previous = byte;
    reader->follows_chunk = false;
    if (was_in_body)
        return FINDING_BODY;
    if (reader->part >= REQUEST_BODY)
        return FINDING_SITE;
    if (byte != '\n' || reader->target.length == 0)
        return FINDING_NOT_YET;
    bool is_readable = reader->part == REQUEST_FIRST_LINE ? end_first_line(reader) : end_header(reader);
    return is_readable ? FINDING_NOT_YET : FINDING_UNREADABLE;
}

Step request_reader_step(RequestReader *reader, const uint8_t *bytes, size_t size)
{
    if (reader->part == REQUEST_NEW || reader->part == REQUEST_ENDED) {
        *reader = (RequestReader){.part = REQUEST_FIRST_LINE, .parser.data = reader};
        http_parser_init(&reader->parser, HTTP_REQUEST);
    }
    if (reader->content_left == 0) {
        Finding finding = take_byte(reader, *bytes);
        return (Step){
            1, finding, {*reader->host ? reader->host : NULL, *reader->target_host ? reader->target_host : NULL}};
    }
    size = MIN(size, reader->content_left);
    reader->content_left -= size;
    reader->follows_chunk = reader->is_chunked;
    return (Step){.taken = size, .finding = parse(reader, bytes, size) ? FINDING_BODY : FINDING_UNREADABLE};
}

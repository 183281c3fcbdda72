/* The server name of a TLS ClientHello (RFC 8446, 4.1.2 and 5.1; RFC 6066, 3), which may span several records. */
#include "site_protocols.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "site.h"

enum {
    TLS_MAJOR_VERSION = 3,
    RECORD_SIZE_MAX = 16384,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

/* Bytes yet to be read. Taking more than there are spoils it, and it then gives nothing. */
typedef struct Span {
    const uint8_t *bytes;
    size_t size;
    bool is_spoiled;
} Span;

static Span take(Span *from, size_t size)
{
    if (from->is_spoiled || size > from->size)
        return *from = (Span){.is_spoiled = true};
    from->bytes += size;
    from->size -= size;
    return (Span){.bytes = from->bytes - size, .size = size};
}

static size_t number_at(const uint8_t *bytes, size_t size)
{
    size_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static size_t take_number(Span *from, size_t size)
{
    Span digits = take(from, size);
    return number_at(digits.bytes, digits.size);
}

/* Takes a length, and then that many bytes. */
static Span take_vector(Span *from, size_t length_size)
{
    return take(from, take_number(from, length_size));
}

static bool read_server_name(Span extension, char host[HOST_NAME_SIZE])
{
    char text[HOST_NAME_SIZE] = "";
    Span list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    Span name = take_vector(&list, 2);
    if (name.is_spoiled || extension.size > 0 || list.size > 0 || type != NAME_TYPE_HOST || name.size >= sizeof(text))
        return false;
    memcpy(text, name.bytes, name.size);
    if (strlen(text) != name.size)
        return false;

    /* The standard allows no address here, but some clients send one. */
    Address address;
    if (!address_parse(text, &address))
        return host_name_clean(text, host);
    address_format(&address, host);
    return true;
}

/* Leaves `host` empty if the hello names none. */
static bool read_hello(Span hello, char host[HOST_NAME_SIZE])
{
    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* the session's id */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    if (hello.size == 0)
        return !hello.is_spoiled;

    Span extensions = take_vector(&hello, 2);
    while (extensions.size > 0) {
        size_t type = take_number(&extensions, 2);
        Span extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && (*host || !read_server_name(extension, host)))
            return false;
    }
    return !extensions.is_spoiled && hello.size == 0;
}

static bool take_record_header_byte(HelloReader *reader, uint8_t byte)
{
    uint8_t *header = reader->record_header;
    header[reader->record_header_filled++] = byte;
    if (header[0] != TLS_HANDSHAKE || (reader->record_header_filled > 1 && header[1] != TLS_MAJOR_VERSION))
        return false;
    if (reader->record_header_filled < TLS_RECORD_HEADER_SIZE)
        return true;
    reader->record_header_filled = 0;
    reader->record_left = number_at(header + 3, 2);
    return reader->record_left > 0 && reader->record_left <= RECORD_SIZE_MAX;
}

static bool take_message_header_byte(HelloReader *reader, uint8_t byte)
{
    reader->record_left--;
    reader->message_header[reader->message_header_filled++] = byte;
    if (reader->message_header_filled < TLS_MESSAGE_HEADER_SIZE)
        return reader->message_header[0] == CLIENT_HELLO;
    reader->body_size = number_at(reader->message_header + 1, 3);
    if (reader->body_size == 0 || reader->body_size > SITE_HEAD_MAX)
        return false;
    reader->body = memory_zeroed(reader->body_size, 1);
    return true;
}

Step hello_reader_step(HelloReader *reader, const uint8_t *bytes, size_t size)
{
    if (reader->record_left == 0 || !reader->body) {
        bool is_readable = reader->record_left == 0 ? take_record_header_byte(reader, *bytes)
                                                    : take_message_header_byte(reader, *bytes);
        return (Step){.taken = 1, .finding = is_readable ? FINDING_NOT_YET : FINDING_UNREADABLE};
    }
    size = MIN(size, reader->record_left);
    size = MIN(size, reader->body_size - reader->body_filled);
    memcpy(reader->body + reader->body_filled, bytes, size);
    reader->body_filled += size;
    reader->record_left -= size;
    if (reader->body_filled < reader->body_size)
        return (Step){.taken = size, .finding = FINDING_NOT_YET};

    bool is_readable = read_hello((Span){.bytes = reader->body, .size = reader->body_size}, reader->host);
    hello_reader_clear(reader);
    return (Step){size, is_readable ? FINDING_SITE : FINDING_UNREADABLE, {*reader->host ? reader->host : NULL}};
}

void hello_reader_clear(HelloReader *reader)
{
    free(reader->body);
    reader->body = NULL;
}

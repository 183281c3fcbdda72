#include <deskd/wire.h>

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include <deskd/memory.h>

/* Little-endian. */
typedef struct __attribute__((packed)) Header {
    uint64_t session;
    uint32_t call;
    uint8_t type;
    uint8_t stream;
    uint32_t size;
} Header;
_Static_assert(sizeof(Header) == WIRE_HEADER_SIZE, "a header has no padding");

enum {
    ESCAPE_FLIP = 0x20
};

static uint8_t *escape(uint8_t *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        if (byte == WIRE_MARK || byte == WIRE_ESCAPE) {
            *out++ = WIRE_ESCAPE;
            byte ^= ESCAPE_FLIP;
        }
        *out++ = byte;
    }
    return out;
}

void wire_put(ByteQueue *queue, Frame frame)
{
    const Header header = {htole64(frame.session), htole32(frame.call), frame.type, frame.stream,
                           htole32((uint32_t)frame.size)};
    uint8_t header_bytes[sizeof(header)];
    memcpy(header_bytes, &header, sizeof(header));
    uint8_t *start = byte_queue_reserve(queue, 1 + 2 * (sizeof(header) + frame.size));
    *start = WIRE_MARK;
    uint8_t *end = escape(escape(start + 1, header_bytes, sizeof(header)), frame.payload, frame.size);
    queue->size += (size_t)(end - start);
}

void wire_put_json(ByteQueue *queue, Frame frame, const json_t *object)
{
    AUTO_FREE char *text = memory_checked(json_dumps(object, JSON_COMPACT));
    frame.payload = text;
    frame.size = strlen(text);
    wire_put(queue, frame);
}

void wire_put_credit(ByteQueue *queue, Frame frame, uint32_t credit)
{
    frame.payload = &(uint32_t){htole32(credit)};
    frame.size = sizeof(credit);
    wire_put(queue, frame);
}

json_t *wire_json(const Frame *frame)
{
    json_t *value = json_loadb(frame->payload, frame->size, 0, NULL);
    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

uint32_t wire_credit(const Frame *frame)
{
    uint32_t credit = 0;
    if (frame->size == sizeof(credit))
        memcpy(&credit, frame->payload, sizeof(credit));
    return le32toh(credit);
}

static void want(WireParser *parser, size_t size)
{
    parser->wanted = size;
    if (size > parser->capacity) {
        parser->bytes = memory_resize(parser->bytes, size, 1);
        parser->capacity = size;
    }
}

/* Unescapes until the parser has what it wants, the input ends or a mark is next. Returns where it stopped. */
static const uint8_t *fill(WireParser *parser, const uint8_t *in, const uint8_t *end)
{
    uint8_t *out = parser->bytes + parser->filled;
    const uint8_t *full = parser->bytes + parser->wanted;
    bool escaped = parser->escaped;
    for (; in < end && out < full && *in != WIRE_MARK; in++) {
        if (*in != WIRE_ESCAPE)
            *out++ = escaped ? *in ^ ESCAPE_FLIP : *in;
        escaped = *in == WIRE_ESCAPE;
    }
    parser->filled = (size_t)(out - parser->bytes);
    parser->escaped = escaped;
    return in;
}

bool wire_parse(WireParser *parser, const uint8_t **cursor, const uint8_t *end, Frame *frame)
{
    while (*cursor < end) {
        if (parser->wanted == 0 || **cursor == WIRE_MARK) {
            const uint8_t *mark = memchr(*cursor, WIRE_MARK, (size_t)(end - *cursor));
            *cursor = mark ? mark + 1 : end;
            parser->filled = 0;
            parser->escaped = false;
            want(parser, mark ? WIRE_HEADER_SIZE : 0);
            continue;
        }

        *cursor = fill(parser, *cursor, end);
        if (parser->filled < parser->wanted)
            continue;
        const Header *header = (const Header *)parser->bytes;
        size_t size = le32toh(header->size);
        if (parser->filled < WIRE_HEADER_SIZE + size) {
            want(parser, size <= parser->payload_max ? WIRE_HEADER_SIZE + size : 0);
            continue;
        }

        *frame =
            (Frame){le64toh(header->session), le32toh(header->call), header->type, header->stream, header + 1, size};
        parser->wanted = 0;
        return true;
    }
    return false;
}

void wire_parser_clear(WireParser *parser)
{
    free(parser->bytes);
    *parser = (WireParser){.payload_max = parser->payload_max};
}

void wire_digest(const void *program, size_t size, char digest[WIRE_DIGEST_SIZE])
{
    snprintf(digest, WIRE_DIGEST_SIZE, "%016" PRIx64, XXH3_64bits(program, size));
}

#include <deskd/wire.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include <deskd/memory.h>

/* The header's fields, all little-endian. */
enum {
    AT_SESSION = 0,
    AT_CALL = 8,
    AT_TYPE = 12,
    AT_STREAM = 13,
    AT_SIZE = 14,
};

enum {
    ESCAPE_FLIP = 0x20
};

static void store_number(uint8_t *bytes, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
}

static uint64_t load_number(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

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
    uint8_t header[WIRE_HEADER_SIZE] = {[AT_TYPE] = frame.type, [AT_STREAM] = frame.stream};
    store_number(header + AT_SESSION, sizeof(uint64_t), frame.session);
    store_number(header + AT_CALL, sizeof(uint32_t), frame.call);
    store_number(header + AT_SIZE, sizeof(uint32_t), frame.size);

    uint8_t *start = byte_queue_reserve(queue, 1 + 2 * (sizeof(header) + frame.size));
    *start = WIRE_MARK;
    uint8_t *end = escape(escape(start + 1, header, sizeof(header)), frame.payload, frame.size);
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
    uint8_t payload[sizeof(credit)];
    store_number(payload, sizeof(payload), credit);
    frame.payload = payload;
    frame.size = sizeof(payload);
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
    return frame->size == sizeof(uint32_t) ? (uint32_t)load_number(frame->payload, frame->size) : 0;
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
        size_t size = load_number(parser->bytes + AT_SIZE, sizeof(uint32_t));
        if (parser->filled < WIRE_HEADER_SIZE + size) {
            want(parser, size <= parser->payload_max ? WIRE_HEADER_SIZE + size : 0);
            continue;
        }

        *frame = (Frame){
            .session = load_number(parser->bytes + AT_SESSION, sizeof(uint64_t)),
            .call = (uint32_t)load_number(parser->bytes + AT_CALL, sizeof(uint32_t)),
            .type = parser->bytes[AT_TYPE],
            .stream = parser->bytes[AT_STREAM],
            .payload = parser->bytes + WIRE_HEADER_SIZE,
            .size = size,
        };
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

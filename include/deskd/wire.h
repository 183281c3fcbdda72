/* The frames that pass between the host and the agent; docs/agent.md describes the conversation. No I/O happens here.
 *
 * A frame is a mark byte, then a header and a payload in which that byte is escaped. So no payload can imitate the
 * start of a frame, and a reader that joins anywhere, or whose stream is cut anywhere, is right from the next mark on.
 * Agents live on in saved states: the framing and the numbers below never change. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <deskd/byte_queue.h>

enum {
    WIRE_VERSION = 1,
    WIRE_MARK = 0xf8,
    WIRE_ESCAPE = 0xf9,
    WIRE_HEADER_SIZE = 18,
    WIRE_PAYLOAD_MAX = 32 * 1024,
    WIRE_REQUEST_MAX = 4 * 1024 * 1024, /* for FRAME_CALL alone, which may hold a long command line */
    WIRE_WINDOW = 256 * 1024,           /* the credit that a call starts with, each way */
    WIRE_DIGEST_SIZE = 17,
    /* Once a wait for the desktop to come to rest has run out, as over a video, later ones before input take at most
     * this. The agent applies that within a call, and the host across the calls of a batch. */
    WIRE_BRIEF_SETTLE_MS = 1000,
};

/* What the verb inspect can find. */
#define WIRE_DAMAGE_MEMORY "memory"
#define WIRE_DAMAGE_PROCESSES "processes"
#define WIRE_DAMAGE_DISPLAY "display"

/* The files that go from a desktop to its clean copy, with the verbs pack and unpack. */
#ifndef WIRE_BUNDLE_PATH
#define WIRE_BUNDLE_PATH "/var/lib/deskd-bundle"
#endif
enum {
    WIRE_BUNDLE_BYTES_MAX = 512 << 20, /* in their contents */
    WIRE_BUNDLE_ENTRIES_MAX = 50000,
    WIRE_EXIT_BAD_PATH = 2, /* the status of either, when the request is at fault and not the desktop */
};

enum {
    /* Of what write-folder sends back: "PATH: REASON" and a NUL for each thing that it left out. */
    WIRE_LEFT_OUT_BYTES_MAX = 128 * 1024
};

/* What the verb accessibility sends: a line of JSON for each node, the root first and each after its parent, and then a
 * line with whether anything was cut off. A node is [its parent's line from 0, role, name, value or null, the bits of
 * its states, [x, y, width, height] or null, attributes or null]. */
enum {
    WIRE_TREE_BYTES_MAX = 1 << 20,
    WIRE_TREE_NODES_MAX = 5000,
    WIRE_TREE_DEPTH_MAX = 64,
    WIRE_TREE_ATTRIBUTES_MAX = 32,
    WIRE_TREE_GRACE_MS = 30 * 1000, /* past the time for reading it */
};

typedef enum FrameType {
    FRAME_HELLO = 1,   /* host: {version}; opens a session */
    FRAME_WELCOME = 2, /* agent: {version, features, digest} */
    FRAME_RESET = 3,   /* agent, outside any session: it has just started or is about to stop */
    FRAME_PING = 4,    /* host */
    FRAME_PONG = 5,    /* agent */
    FRAME_CALL = 6,    /* host: {verb, sent_at_ms, ...} */
    FRAME_DATA = 7,    /* either: bytes of one stream, which use up credit */
    FRAME_CREDIT = 8,  /* either: how many more bytes it will take. 0 pauses a command's timeout */
    FRAME_CANCEL = 9,  /* host */
    FRAME_END = 10,    /* agent: the result, or {error, refused, errno} */
    FRAME_BEGIN = 11,  /* agent: {...}; the call is accepted, and this is what its data will be */
    FRAME_EOF = 12,    /* host: it has no more data for the call */
} FrameType;

typedef struct Frame {
    uint64_t session;
    uint32_t call;
    uint8_t type;
    uint8_t stream;
    const void *payload;
    size_t size;
} Frame;

/* Each appends one frame. The last two supply its payload. */
void wire_put(ByteQueue *queue, Frame frame);
void wire_put_json(ByteQueue *queue, Frame frame, const json_t *object);
void wire_put_credit(ByteQueue *queue, Frame frame, uint32_t credit);

/* A payload as a new JSON object, or NULL. */
json_t *wire_json(const Frame *frame);
/* The amount in a FRAME_CREDIT, or 0 if it is malformed. */
uint32_t wire_credit(const Frame *frame);

/* What an agent gives as its `digest`: the XXH3-64 of its program, in hex. */
void wire_digest(const void *program, size_t size, char digest[WIRE_DIGEST_SIZE]);

/* Start with all zeros but `payload_max`. Longer frames are skipped, so it never holds more than that. */
typedef struct WireParser {
    size_t payload_max;
    uint8_t *bytes;
    size_t capacity;
    size_t filled;
    size_t wanted; /* 0 between frames */
    bool escaped;
} WireParser;

/* Consumes from `*cursor` up to the end of the next whole frame and returns true, or up to `end` and returns false.
 * The payload is valid until the parser is next used. */
bool wire_parse(WireParser *parser, const uint8_t **cursor, const uint8_t *end, Frame *frame);
void wire_parser_clear(WireParser *parser);

/* The two protocols that a SiteReader follows. Each reads a connection in steps, and leaves the judging to it. */
#pragma once

#include <http_parser.h>

#include <deskd/network.h>

typedef enum Finding {
    FINDING_NOT_YET,    /* the bytes belong to a head or a hello that has not ended */
    FINDING_SITE,       /* they end one */
    FINDING_BODY,       /* they follow one */
    FINDING_UNREADABLE, /* no further step may be taken */
} Finding;

typedef struct Step {
    size_t taken; /* at least one byte */
    Finding finding;
    const char *hosts[2]; /* of FINDING_SITE; either or both may be NULL */
} Step;

enum {
    TLS_HANDSHAKE = 22, /* the first byte of a connection */
    TLS_RECORD_HEADER_SIZE = 5,
    TLS_MESSAGE_HEADER_SIZE = 4,
    HTTP_TEXT_SIZE = 288, /* more than any scheme, host and port */
};

/* Starts zeroed. */
typedef struct HelloReader {
    uint8_t record_header[TLS_RECORD_HEADER_SIZE];
    size_t record_header_filled;
    size_t record_left;
    uint8_t message_header[TLS_MESSAGE_HEADER_SIZE];
    size_t message_header_filled;
    uint8_t *body;
    size_t body_size;
    size_t body_filled;
    char host[HOST_NAME_SIZE];
} HelloReader;

/* No step may follow the one that finds the site. */
Step hello_reader_step(HelloReader *reader, const uint8_t *bytes, size_t size);
void hello_reader_clear(HelloReader *reader);

/* The start of a text. One that fills it is never valid. */
typedef struct HttpText {
    char text[HTTP_TEXT_SIZE];
    size_t length;
} HttpText;

/* Starts zeroed, and is so again for each request. */
typedef struct RequestReader {
    http_parser parser;
    enum {
        REQUEST_NEW,
        REQUEST_FIRST_LINE,
        REQUEST_HEADERS,
        REQUEST_BODY,
        REQUEST_ENDED
    } part;
    uint8_t previous;   /* the last byte that was not content */
    bool follows_chunk; /* content came after that byte */
    uint64_t content_left;
    HttpText target, field, value;
    char host[HOST_NAME_SIZE];
    char target_host[HOST_NAME_SIZE];
    bool is_chunked;
    bool asks_for_websocket;
    bool asks_for_other_protocol;
} RequestReader;

Step request_reader_step(RequestReader *reader, const uint8_t *bytes, size_t size);

/* Starts zeroed. */
typedef struct AnswerReader {
    http_parser parser;
    unsigned awaited;                 /* requests that have no answer yet */
    uint64_t for_websocket, for_head; /* a bit for each of them, the oldest lowest */
    bool is_lost;
    bool has_switched;
} AnswerReader;

/* For the request whose site was just found. */
void answer_reader_await(AnswerReader *reader, const RequestReader *request);
/* Takes the server's next bytes. Returns whether it has accepted a WebSocket. */
bool answer_reader_feed(AnswerReader *reader, const uint8_t *bytes, size_t size);

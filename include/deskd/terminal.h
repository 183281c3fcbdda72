/* What passes between a terminal's client and the agent, which the daemon only carries: messages of a kind byte, the
 * payload's size in two bytes, high first, and the payload. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

enum {
    TERMINAL_PAYLOAD_MAX = UINT16_MAX,
    TERMINAL_HEADER_SIZE = 3,
};

typedef enum TerminalKind {
    TERMINAL_DATA = 0,   /* either way: keys, or output */
    TERMINAL_RESIZE = 1, /* to the desktop: rows and columns, each in two bytes, high first */
    TERMINAL_EXIT = 2,   /* from it, and the last: the status in one byte */
} TerminalKind;

typedef struct TerminalMessage {
    TerminalKind kind;
    size_t size;
    uint8_t payload[TERMINAL_PAYLOAD_MAX];
} TerminalMessage;

/* Both wait for the whole message, and return false if the socket has ended. */

static inline bool terminal_send(int fd, TerminalKind kind, const void *payload, size_t size)
{
    uint8_t bytes[TERMINAL_HEADER_SIZE + TERMINAL_PAYLOAD_MAX];
    memcpy(bytes, (uint8_t[]){(uint8_t)kind, (uint8_t)(size >> 8), (uint8_t)size}, TERMINAL_HEADER_SIZE);
    memcpy(bytes + TERMINAL_HEADER_SIZE, payload, size);
    return send(fd, bytes, TERMINAL_HEADER_SIZE + size, MSG_NOSIGNAL) == (ssize_t)(TERMINAL_HEADER_SIZE + size);
}

static inline bool terminal_receive(int fd, TerminalMessage *message)
{
    uint8_t header[TERMINAL_HEADER_SIZE];
    if (recv(fd, header, sizeof(header), MSG_WAITALL) != sizeof(header))
        return false;
    message->kind = header[0];
    message->size = (size_t)header[1] << 8 | header[2];
    return message->size == 0 || recv(fd, message->payload, message->size, MSG_WAITALL) == (ssize_t)message->size;
}

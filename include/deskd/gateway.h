/* What deskd and deskd-gateway (src/gateway) agree on. Each machine with a network device has a gateway of its own.
 *
 * The two share one piece of memory, the board. It lasts while either of them does, so a new gateway goes on from the
 * old one's, and a new deskd gets it back from the gateway. The gateway listens on a socket, the gate, where it greets
 * deskd with the board. After that each side only rings the other, to have it look at the board again.
 *
 * deskd trusts nothing on the board to be well formed. */
#pragma once

#include <sys/types.h>

#include <deskd/network.h>

/* Every guest is on a link of its own, with the same addresses. Images hold them, so they never change. */
#define GUEST_MAC "52:54:00:de:5c:02"
#define ROUTER_MAC "52:54:00:de:5c:01"
#define GUEST_ADDRESS UINT32_C(0xc6120002)  /* 198.18.0.2 */
#define ROUTER_ADDRESS UINT32_C(0xc6120001) /* 198.18.0.1 */
#define LINK_MTU 65520

/* Where the service takes requests. */
#define GATEWAY_SOCKET_FOLDER "/run"
#define GATEWAY_SOCKET "deskd-gateway.sock"

enum {
    GATEWAY_VERSION = 1,   /* of the structs here. deskd replaces a gateway that has another */
    CONNECTIONS_MAX = 256, /* of one machine, at once */
    BOARD_RECORDS = CONNECTIONS_KEPT + 12,
    BOARD_ALIASES = 1024,
    BOARD_TRACES = 768, /* a frame for each must fit in the tap's queue of 1,000 */
};

/* The bytes that ring at the gate. */
#define RING_LOOK "l"
#define RING_QUIT "q"

/* The descriptors that come with a request, in order. */
typedef enum GatewayFd {
    GATEWAY_FD_GATE, /* listening, with deskd's connection waiting */
    GATEWAY_FD_LINK, /* a datagram socket: each message is a frame to or from QEMU */
    GATEWAY_FD_BOARD,
    GATEWAY_FD_QEMU, /* a pidfd; the gateway ends with it */
    GATEWAY_FD_COUNT,
} GatewayFd;

typedef struct GatewayRequest {
    uint32_t version;
    uint32_t term;
    uid_t uid; /* to become, if it was started as root */
} GatewayRequest;

/* Comes with the board's descriptor, unless the gateway could not start. With both that and an error, the host has not
 * let it make a tap, and it runs only to refuse the guest's traffic at once. */
typedef struct Greeting {
    uint32_t version;
    Error error;
} Greeting;

/* A TCP connection as the guest sees it, in the host's byte order. */
typedef struct Ends {
    uint32_t address;
    uint16_t port;
    uint16_t guest_port;
} Ends;

/* A connection that the guest may hold. A gateway begins by resetting those that have not ended. */
typedef struct Trace {
    Ends ends;
    int64_t ended_at_ms; /* by CLOCK_BOOTTIME; 0 if it has not */
} Trace;

/* An address that a guest was given for a name. */
typedef struct Alias {
    uint32_t address;
    char name[HOST_NAME_SIZE];
} Alias;

typedef struct Board {
    /* Written by deskd. */
    _Atomic uint32_t term;       /* a gateway whose request had another has been replaced, and exits */
    _Atomic bool released;       /* until then the guest's frames wait, and deskd may write the last two tables */
    _Atomic int64_t bytes_limit; /* for `bytes`; 0 if the workspace has none left */
    int64_t bytes_taken;
    _Atomic uint32_t generation; /* of the next two; odd while they are being written */
    Network network;
    NetworkSettings settings;

    /* Written by the gateway. Each table is a ring, in which entry N is at N modulo its length. */
    _Atomic int64_t bytes;
    _Atomic uint64_t record_count;
    _Atomic uint64_t alias_count;
    _Atomic uint64_t trace_count;
    ConnectionRecord records[BOARD_RECORDS];
    Alias aliases[BOARD_ALIASES];
    Trace traces[BOARD_TRACES];
} Board;

/* The oldest entry that a ring still has. */
static inline uint64_t ring_start(uint64_t count, uint64_t length)
{
    return count > length ? count - length : 0;
}

/* Sorts the guest's Ethernet frames by their headers. The kernel does all else, and a frame that is sorted wrongly
 * opens nothing: only a connection that the gateway has dialled leads anywhere. Does no I/O. */
#pragma once

#include <deskd/gateway.h>

enum {
    FRAME_MAX = 14 + LINK_MTU,
    FRAME_SYN_MAX = 256,
    FRAME_REFUSAL_SIZE = 14 + 20 + 8 + 20 + 8,
};

typedef enum FrameKind {
    FRAME_DROPPED,     /* malformed, not from the guest's address, or owed no answer */
    FRAME_FOR_KERNEL,  /* ARP, a DNS query, or TCP that opens nothing */
    FRAME_SYN,         /* of at most FRAME_SYN_MAX bytes */
    FRAME_NOT_CARRIED, /* any other IPv4 */
} FrameKind;

typedef struct Frame {
    FrameKind kind;
    Ends ends;         /* of IPv4; the ports are 0 unless it is TCP or UDP */
    uint32_t sequence; /* of a SYN */
} Frame;

Frame frame_read(const uint8_t *bytes, size_t size);
/* The ICMP error that answers an IPv4 frame which is not to be dropped. The kernel would send only a few a second. */
void frame_write_refusal(const uint8_t *frame, uint8_t refusal[FRAME_REFUSAL_SIZE]);
/* Whether a frame of the kernel's is for the guest, which has no use for its IPv6 announcements. */
bool frame_is_for_guest(const uint8_t *bytes, size_t size);

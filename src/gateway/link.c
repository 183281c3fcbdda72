#include "link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "board.h"
#include "connections.h"
#include "loop.h"

/* Frames in one direction, before the loop looks at anything else. */
enum {
    BATCH = 32
};

static int link_fd;
static int tap_fd;
static Watch *link_watch;
static Watch *tap_watch;

/* The kernel's next frame, for which QEMU may have no room yet. */
static uint8_t outgoing[FRAME_MAX];
static size_t outgoing_size;

static void pass_to_guest(void)
{
    bool was_full = outgoing_size > 0;
    for (int i = 0; i < BATCH; i++) {
        ssize_t size = outgoing_size ? (ssize_t)outgoing_size : read(tap_fd, outgoing, sizeof(outgoing));
        if (size <= 0)
            break;
        outgoing_size = (size_t)size;
        if (frame_is_for_guest(outgoing, outgoing_size) && send(link_fd, outgoing, outgoing_size, 0) < 0 &&
            errno == EAGAIN)
            break;
        outgoing_size = 0;
    }
    if (was_full == (outgoing_size > 0))
        return;
    sd_event_source_set_io_events(link_watch, outgoing_size ? EPOLLIN | EPOLLOUT : EPOLLIN);
    sd_event_source_set_enabled(tap_watch, outgoing_size ? SD_EVENT_OFF : SD_EVENT_ON);
}

static void refuse_frame(const Frame *frame, const uint8_t *bytes)
{
    char host[HOST_NAME_SIZE];
    connections_name_host(frame->ends.address, host);
    board_list_once((Target){host, frame->ends.port}, tap_fd < 0 ? VERDICT_NO_NETWORK : VERDICT_NOT_CARRIED);
    uint8_t refusal[FRAME_REFUSAL_SIZE];
    frame_write_refusal(bytes, refusal);
    send(link_fd, refusal, sizeof(refusal), 0);
}

static void take_from_guest(void)
{
    static uint8_t bytes[FRAME_MAX];
    ssize_t size;
    for (int i = 0; i < BATCH && (size = recv(link_fd, bytes, sizeof(bytes), 0)) >= 0; i++) {
        Frame frame = frame_read(bytes, (size_t)size);
        if (tap_fd < 0 && frame.kind != FRAME_DROPPED)
            frame.kind = frame.ends.address ? FRAME_NOT_CARRIED : FRAME_DROPPED;
        if (frame.kind == FRAME_FOR_KERNEL)
            (void)!write(tap_fd, bytes, (size_t)size);
        else if (frame.kind == FRAME_SYN)
            connections_take_syn(&frame, bytes, (size_t)size);
        else if (frame.kind == FRAME_NOT_CARRIED)
            refuse_frame(&frame, bytes);
    }
}

static int on_link(Watch *watch, int fd, uint32_t events, void *context)
{
    if (events & ~EPOLLOUT)
        take_from_guest();
    if (events & EPOLLOUT)
        pass_to_guest();
    return 0;
}

static int on_tap(Watch *watch, int fd, uint32_t events, void *context)
{
    pass_to_guest();
    return 0;
}

void link_serve(int qemu_fd, int tap)
{
    link_fd = qemu_fd;
    tap_fd = tap;
    link_watch = loop_watch(link_fd, EPOLLIN, on_link, NULL);
    if (tap_fd >= 0)
        tap_watch = loop_watch(tap_fd, EPOLLIN, on_tap, NULL);
}

/* The host's side of the agent channel, against a guest that says anything. One call of each kind is open.
 *
 * The input is a list of records: a frame type, a call, a length and that many bytes. Type 0 stands for raw bytes, and
 * a length of 255 for a full frame of filler, which is how a window gets overrun. */
#include "fuzz.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <deskd/embedded.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "../../src/guest/call.h"

enum {
    CALLS = 6,
    RECORD_HEADER_SIZE = 3,
    SESSION = 1,
    FULL_FRAMES_MAX = WIRE_WINDOW / WIRE_PAYLOAD_MAX + 2, /* they are slow, and more would find nothing new */
};

#define FULL_WELCOME "{\"version\":1,\"features\":[\"exec\",\"read\",\"write\",\"connect\",\"input\",\"set-clock\"]}"

static const char stand_in[] = "agent";
const Embedded current_agent[] = {{"agent", stand_in, stand_in + sizeof(stand_in)}, {0}};

typedef struct Watched {
    GuestCall *call;
    int openings;
    int endings;
    int64_t promised;
    int64_t received;
    bool hoards;
    GuestExit exit;
    GuestDisplay display;
} Watched;

static void on_opened(void *context, const GuestOpening *opening)
{
    Watched *watched = context;
    watched->promised = opening->size;
    watched->openings++;
    assert(watched->openings == 1 && watched->endings == 0);
}

static void take(Watched *watched, const void *bytes, size_t size)
{
    free(memory_duplicate(bytes, size));
    watched->received += (int64_t)size;
    assert(watched->endings == 0 && (!watched->hoards || watched->received <= WIRE_WINDOW));
    if (!watched->hoards)
        guest_acknowledge(watched->call, size);
}

static void on_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Watched *watched = context;
    take(watched, bytes, size);
    assert(watched->openings == 1 && (watched->promised < 0 || watched->received <= watched->promised));
}

static void on_drained(void *context)
{
    assert(((Watched *)context)->endings == 0);
}

static void on_done(void *context, const Error *error)
{
    ((Watched *)context)->endings++;
    assert(!error || (error->code > 0 && strlen(error->message) < sizeof(error->message)));
}

static void on_flow_done(void *context, const Error *error)
{
    const Watched *watched = context;
    assert(error || (watched->openings == 1 && (watched->promised < 0 || watched->received == watched->promised)));
    on_done(context, error);
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    assert(stream == GUEST_STDOUT || stream == GUEST_STDERR);
    take(context, bytes, size);
}

static void on_exit_status(void *context, const Error *error)
{
    const GuestExit *exit = &((Watched *)context)->exit;
    assert(error || (exit->code >= 0 && exit->code <= UINT8_MAX && exit->pid > 0));
    on_done(context, error);
}

static void on_input(void *context, const Error *error)
{
    const GuestDisplay *display = &((Watched *)context)->display;
    assert(display->x >= 0 && display->x <= INT16_MAX && display->y >= 0 && display->y <= INT16_MAX);
    on_done(context, error);
}

static void open_calls(Guest *guest, Watched calls[CALLS])
{
    const GuestFile file = {.path = "file"};
    const GuestCommand command = {.argv = (const char *const[]){"true", NULL}, .timeout_ms = HOUR_MS};
    const GuestHandlers both_ways = {on_opened, on_data, on_drained, on_flow_done};
    calls[0].hoards = true;
    calls[0].call = guest_exec(guest, &command, &calls[0].exit,
                               &(GuestHandlers){.data = on_output, .done = on_exit_status}, &calls[0]);
    calls[1].call = guest_read_file(guest, &file, &both_ways, &calls[1]);
    calls[2].call =
        guest_write_file(guest, &file, &(GuestHandlers){on_opened, NULL, on_drained, on_flow_done}, &calls[2]);
    calls[3].call = guest_connect(guest, 1, &both_ways, &calls[3]);
    calls[4].call = guest_input(guest, NULL, 0, &calls[4].display, on_input, &calls[4]);
    calls[5].call = guest_set_clock(guest, on_done, &calls[5]);
    guest_send(calls[2].call, stand_in, sizeof(stand_in));
    guest_send_end(calls[2].call);
}

static void say(Guest *guest, int fd, Frame frame)
{
    ByteQueue queue = {0};
    /* The real one is random, and no fuzzer would guess it. */
    guest->session = frame.session = SESSION;
    if (frame.type)
        wire_put(&queue, frame);
    else
        byte_queue_append(&queue, frame.payload, frame.size);
    send(fd, byte_queue_front(&queue), queue.size, MSG_DONTWAIT);
    byte_queue_clear(&queue);
    while (sd_event_run(guest->event, 0) > 0)
        continue;
    assert(guest->parser.capacity <= WIRE_HEADER_SIZE + WIRE_PAYLOAD_MAX && guest->output.size <= WIRE_WINDOW);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const uint8_t filler[WIRE_PAYLOAD_MAX];
    sd_event *event = NULL;
    Guest *guest = NULL;
    Error error;
    int pair[2];
    if (sodium_init() < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 || sd_event_new(&event) < 0 ||
        guest_new(event, pair[0], &guest, &error) < 0)
        abort();
    Watched calls[CALLS] = {0};
    open_calls(guest, calls);

    if (size == 0 || bytes[0] != FRAME_WELCOME)
        say(guest, pair[1], (Frame){.type = FRAME_WELCOME, .payload = FULL_WELCOME, .size = strlen(FULL_WELCOME)});
    for (size_t at = 0, full_frames = 0; at + RECORD_HEADER_SIZE <= size;) {
        Frame frame = {.type = bytes[at] & 0xf, .stream = bytes[at] >> 4, .call = bytes[at + 1] & 0x7};
        bool is_full = bytes[at + 2] == UINT8_MAX && full_frames++ < FULL_FRAMES_MAX;
        size_t length = is_full ? 0 : MIN(bytes[at + 2], size - at - RECORD_HEADER_SIZE);
        frame.payload = is_full ? filler : bytes + at + RECORD_HEADER_SIZE;
        frame.size = is_full ? sizeof(filler) : length;
        say(guest, pair[1], frame);
        at += RECORD_HEADER_SIZE + length;
    }

    guest_free(guest);
    for (size_t i = 0; i < CALLS; i++)
        assert(calls[i].endings == 1);
    close(pair[1]);
    sd_event_unref(event);
    return 0;
}

#include "call.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

enum {
    HANG_UP_GRACE_MS = 2000,
    OUTPUT_ROOM = 64 * 1024,
};

int64_t channel_now_ms(const Guest *guest)
{
    if (guest->frozen)
        return guest->frozen_at_ms;
    return clock_ms(CLOCK_MONOTONIC) - guest->frozen_ms;
}

bool guest_set_frozen(Guest *guest, bool frozen)
{
    if (guest->frozen == frozen)
        return false;
    guest->frozen_at_ms = channel_now_ms(guest);
    guest->frozen = frozen;
    guest->frozen_ms += channel_now_ms(guest) - guest->frozen_at_ms;
    channel_wake(guest);
    return true;
}

void guest_fail_if_frozen(GuestCall *call)
{
    call->fails_if_frozen = true;
}

void channel_wake(Guest *guest)
{
    sd_event_source_set_enabled(guest->work, SD_EVENT_ONESHOT);
}

bool channel_has_room(const Guest *guest)
{
    return guest->output.size < OUTPUT_ROOM;
}

static Frame frame_of(const GuestCall *call, FrameType type)
{
    return (Frame){.type = type, .session = call->guest->session, .call = call->id};
}

GuestCall *call_start(Guest *guest, const CallSpec *spec, void *context)
{
    GuestCall *call = NEW(GuestCall);
    *call = (GuestCall){.guest = guest, .spec = *spec, .context = context, .id = ++guest->last_call_id};
    call->created_at_ms = channel_now_ms(guest);
    call->due_at_ms = call->created_at_ms + MIN(spec->timeout_ms, NEVER_MS / 2);
    call->input_credit = WIRE_WINDOW;
    if (!spec->request)
        error_set(&call->failure, EINVAL, "the request holds text that is not valid UTF-8");

    TAILQ_INSERT_TAIL(&guest->calls, call, link);
    channel_wake(guest);
    return call;
}

bool guest_send(GuestCall *call, const void *bytes, size_t size)
{
    byte_queue_append(&call->input, bytes, size);
    channel_wake(call->guest);
    return call->input.size < WIRE_WINDOW;
}

void guest_send_end(GuestCall *call)
{
    call->owes_eof = true;
    channel_wake(call->guest);
}

static void reject(GuestCall *call, const char *what)
{
    error_set(&call->failure, EPROTO, "the desktop's agent sent %s", what);
}

void guest_acknowledge(GuestCall *call, size_t size)
{
    size = MIN(size, call->unacknowledged);
    call->unacknowledged -= size;
    call->acknowledged += size;
    if (call->is_paused && size > 0) {
        call->due_at_ms += channel_now_ms(call->guest) - call->paused_at_ms;
        call->is_paused = false;
    }
    /* A slow reader holds the end back, and that is not the guest's fault. */
    call->due_at_ms = MAX(call->due_at_ms, channel_now_ms(call->guest));
    channel_wake(call->guest);
}

void guest_pause_timeout(GuestCall *call)
{
    call->is_paused = call->owes_pause = true;
    call->paused_at_ms = channel_now_ms(call->guest);
    channel_wake(call->guest);
}

static void withdraw(GuestCall *call)
{
    if (call->started) {
        wire_put(&call->guest->output, frame_of(call, FRAME_CANCEL));
        channel_wake(call->guest);
    }
    TAILQ_REMOVE(&call->guest->calls, call, link);
}

static void call_free(GuestCall *call)
{
    json_decref(call->spec.request);
    byte_queue_clear(&call->input);
    free(call);
}

void guest_cancel(GuestCall *call)
{
    if (!call || call->ending)
        return;
    withdraw(call);
    call_free(call);
}

static void finish(GuestCall *call, const Error *error)
{
    withdraw(call);
    call->ending = true;
    call->spec.handlers.done(call->context, error);
    call_free(call);
}

static int code_of_failure(const GuestCall *call, const json_t *result)
{
    json_int_t cause = call->spec.is_transfer ? json_integer_value(json_object_get(result, "errno")) : 0;
    if (cause == ENOENT || cause == EACCES || cause == ENOSPC || cause == ECONNREFUSED)
        return (int)cause;
    return json_is_true(json_object_get(result, "refused")) ? EINVAL : EIO;
}

static void receive_begin(GuestCall *call, const Frame *frame)
{
    json_auto_t *opening = wire_json(frame);
    if (!opening || call->has_begun) {
        reject(call, "a malformed opening");
        return;
    }
    call->has_begun = true;
    json_int_t size = json_integer_value(json_object_get(opening, "size"));
    call->promised = size > 0 ? size : -1;
    const json_t *mode = json_object_get(opening, "mode");
    const GuestOpening opened = {json_is_true(json_object_get(opening, "folder")), call->promised,
                                 json_is_integer(mode) ? (int)(json_integer_value(mode) & ACCESSPERMS) : -1};
    if (call->spec.handlers.opened)
        call->spec.handlers.opened(call->context, &opened);
}

static void receive_end(GuestCall *call, const Frame *frame)
{
    call->started = false;
    json_auto_t *result = wire_json(frame);
    const char *message = json_string_value(json_object_get(result, "error"));
    const char *flaw = result ? NULL : "a malformed result";
    if (result && !message && call->spec.read_result)
        flaw = call->spec.read_result(result, call->spec.result);
    if (flaw) {
        reject(call, flaw);
    } else if (message) {
        error_set(&call->failure, code_of_failure(call, result), "%s", message);
    } else if (call->spec.is_transfer && (!call->has_begun || call->received < call->promised)) {
        error_set(&call->failure, EPROTO, "the desktop's agent ended the transfer early");
    } else {
        call->guest->agent_has_left = call->spec.ends_session;
        finish(call, NULL);
    }
}

static void receive_data(GuestCall *call, const Frame *frame)
{
    call->received += (int64_t)frame->size;
    bool is_announced = call->has_begun && (call->promised < 0 || call->received <= call->promised);
    if (!call->spec.handlers.data || call->unacknowledged + call->acknowledged + frame->size > WIRE_WINDOW) {
        reject(call, "more than it was allowed to");
    } else if (frame->size > 0 && call->spec.is_transfer && !is_announced) {
        reject(call, "data that it had not announced");
    } else if (frame->size > 0) {
        call->unacknowledged += frame->size;
        call->spec.handlers.data(call->context, frame->stream ? GUEST_STDERR : GUEST_STDOUT, frame->payload,
                                 frame->size);
    }
}

/* Callbacks may cancel any call, so no place in the list is kept across one: each search starts afresh. */
static GuestCall *find(Guest *guest, bool (*matches)(const GuestCall *call))
{
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (matches(call))
            return call;
    return NULL;
}

void calls_receive(Guest *guest, const Frame *frame)
{
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (call->id == frame->call)
            break;
    if (!call || !call->started || call->failure.code)
        return;

    if (frame->type == FRAME_DATA)
        receive_data(call, frame);
    else if (frame->type == FRAME_CREDIT)
        call->input_credit += wire_credit(frame);
    else if (frame->type == FRAME_BEGIN)
        receive_begin(call, frame);
    else if (frame->type == FRAME_END)
        receive_end(call, frame);
}

static void transmit_request(GuestCall *call)
{
    /* Stamped now, because the call may have waited long for the handshake. */
    json_t *request = call->spec.request;
    json_object_set_new(request, "sent_at_ms", json_integer(clock_ms(CLOCK_REALTIME)));
    json_object_set_new(request, "verb", json_string(call->spec.verb));
    size_t size = json_dumpb(request, NULL, 0, JSON_COMPACT);
    if (size > WIRE_REQUEST_MAX) {
        error_set(&call->failure, EINVAL, "the request takes %zu bytes and the limit is %d", size, WIRE_REQUEST_MAX);
        return;
    }
    wire_put_json(&call->guest->output, frame_of(call, FRAME_CALL), request);
    call->started = true;
}

static void transmit_input(GuestCall *call)
{
    Frame frame = frame_of(call, FRAME_DATA);
    frame.payload = byte_queue_front(&call->input);
    frame.size = MIN(MIN(call->input.size, call->input_credit), WIRE_PAYLOAD_MAX);
    wire_put(&call->guest->output, frame);
    byte_queue_drop(&call->input, frame.size);
    call->input_credit -= frame.size;

    /* To the back of the line, so that an upload holds up no other call. */
    TAILQ_REMOVE(&call->guest->calls, call, link);
    TAILQ_INSERT_TAIL(&call->guest->calls, call, link);
    if (call->input.size == 0 && call->spec.handlers.drained)
        call->spec.handlers.drained(call->context);
}

static bool can_transmit(const GuestCall *call)
{
    if (call->failure.code || call->guest->frozen)
        return false;
    if (!call->started)
        return !call->guest->upgrade || call->guest->upgrade == call;
    return call->acknowledged > 0 || call->owes_pause ||
           (call->input.size > 0 ? call->input_credit > 0 : call->owes_eof);
}

void calls_transmit(Guest *guest)
{
    GuestCall *call;
    while (channel_has_room(guest) && (call = find(guest, can_transmit))) {
        if (!call->started) {
            transmit_request(call);
        } else if (call->acknowledged > 0 || call->owes_pause) {
            wire_put_credit(&guest->output, frame_of(call, FRAME_CREDIT), (uint32_t)call->acknowledged);
            call->acknowledged = 0;
            call->owes_pause = false;
        } else if (call->input.size > 0) {
            transmit_input(call);
        } else {
            wire_put(&guest->output, frame_of(call, FRAME_EOF));
            call->owes_eof = false;
        }
    }
}

void calls_fail_started(Guest *guest, const Error *error)
{
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link) {
        if (call->started && !call->failure.code)
            call->failure = *error;
        call->started = false;
    }
}

static void fail_if_overdue(GuestCall *call, int64_t now_ms)
{
    const Guest *guest = call->guest;
    long long age_s = (now_ms - call->created_at_ms) / SECOND_MS;
    int64_t silence_ms = now_ms - MAX(guest->heard_at_ms, call->created_at_ms);
    if (call->spec.is_punctual) {
        if (now_ms > call->due_at_ms)
            error_set(&call->failure, ETIMEDOUT, "the guest's %s did not come up within %lld s",
                      call->started ? "desktop" : "agent", age_s);
    } else if (silence_ms > guest->patience_ms) {
        error_set(&call->failure, ETIMEDOUT, "the desktop has not answered for %lld s",
                  (long long)(silence_ms / SECOND_MS));
    } else if (call->unacknowledged == 0 && now_ms - call->due_at_ms > guest->patience_ms) {
        error_set(&call->failure, ETIMEDOUT, "the desktop did not finish \"%s\" within %lld s", call->spec.verb, age_s);
    }
}

void calls_fail_overdue(Guest *guest)
{
    int64_t now_ms = channel_now_ms(guest);
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (!call->failure.code)
            fail_if_overdue(call, now_ms);
}

/* A hang-up is the first sign that the machine has ended. Its owner is about to learn why and free the channel, and
 * calls that failed before then would blame the guest for a desktop that still seems to be running. */
static bool channel_fails_calls(const Guest *guest)
{
    return guest->broken.code == ESHUTDOWN ? channel_now_ms(guest) - guest->heard_at_ms >= HANG_UP_GRACE_MS
                                           : guest->broken.code != 0;
}

static bool has_failed(const GuestCall *call)
{
    return call->failure.code || channel_fails_calls(call->guest);
}

void calls_report_failed(Guest *guest)
{
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (guest->frozen && call->fails_if_frozen)
            error_set(&call->failure, EAGAIN, "the desktop is frozen");
    while ((call = find(guest, has_failed))) {
        Error error = guest->broken.code ? guest->broken : call->failure;
        finish(call, &error);
    }
}

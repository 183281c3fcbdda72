/* The life of a call, and its charge for what it holds. */
#include "call.h"

#include <deskd/memory.h>

Sessions *sessions_new(sd_event *event, Hypervisor *hypervisor, Buffers *buffers)
{
    Sessions *sessions = NEW(Sessions);
    *sessions = (Sessions){.event = event, .hypervisor = hypervisor, .buffers = buffers};
    return sessions;
}

void sessions_free(Sessions *sessions)
{
    free(sessions);
}

void *call_new(const Session *session, size_t size, const SessionHandlers *handlers)
{
    SessionCall *call = memory_zeroed(1, size);
    call->handlers = *handlers;
    call->session = *session;
    call->session.machine = TEXT_COPY(call->machine, session->machine);
    return call;
}

static void stop_waiting(SessionCall *call)
{
    guest_cancel(call->pending);
    call->pending = NULL;
    call->timer = sd_event_source_disable_unref(call->timer);
}

static void refund(SessionCall *call)
{
    charge_stop_waiting(call->session.charge);
    charge_set(call->session.charge, &call->reserved, 0);
    charge_set(call->session.charge, &call->kept, 0);
}

static void end_step(SessionCall *call, bool is_cancelled)
{
    if (!call->is_step)
        return;
    call->is_step = false;
    call->result.is_cancelled = is_cancelled;
    call->session.end_step(call->session.context, &call->result);
    charge_set(call->session.charge, &call->transcribed, 0);
}

void session_cancel(SessionCall *call)
{
    if (!call || call->is_reporting)
        return;
    stop_waiting(call);
    end_step(call, true);
    if (!call->is_cancelled)
        refund(call);
    call->is_cancelled = true;
    if (call->awaits_screenshot)
        return;
    if (call->clear)
        call->clear(call);
    index_remove(&call->as_script);
    byte_queue_clear(&call->outputs[GUEST_STDOUT]);
    byte_queue_clear(&call->outputs[GUEST_STDERR]);
    transcript_clear(&call->result.transcript);
    json_decref(call->result.entries);
    json_decref(call->result.tree);
    free(call->user);
    free(call);
}

static int report(sd_event_source *source, void *userdata)
{
    SessionCall *call = userdata;
    for (size_t i = 0; i < ARRAY_LENGTH(call->outputs); i++)
        call->result.output[i] = (Bytes){(void *)byte_queue_front(&call->outputs[i]), call->outputs[i].size};
    /* Before `done`, which may close the charge. */
    refund(call);
    call->is_reporting = call->is_cancelled = true;
    end_step(call, false);
    call->handlers.done(call->session.context, &call->result);
    call->is_reporting = false;
    session_cancel(call);
    return 0;
}

static void refuse_for(Refusal *refusal, const Error *error)
{
    RefusalCode code = error->code == ENOTCONN  ? REFUSAL_UNAVAILABLE
                       : error->code == EINVAL  ? REFUSAL_INVALID_REQUEST
                       : error->code == ENOTSUP ? REFUSAL_CONFLICT
                                                : REFUSAL_DESKTOP_FAILED;
    refuse(refusal, code, "%s",
           error->code == ECANCELED ? "the desktop was reset or ended during this request." : error->message);
}

/* A channel fails its calls from inside the kill of its machine, where the supervisor cannot be called. So `done` gets
 * a turn of the loop to itself. */
static void report_soon(SessionCall *call)
{
    charge_stop_waiting(call->session.charge);
    sd_event_add_defer(call->session.sessions->event, &call->timer, report, call);
    (void)memory_checked(call->timer);
}

static void go_on(void *context)
{
    SessionCall *call = context;
    session_acknowledge(call, call->withheld);
    call->withheld = 0;
    if (call->has_ended && !call->timer)
        report_soon(call);
}

void call_end(SessionCall *call, const Error *error)
{
    if (call->has_ended)
        return;
    call->has_ended = true;
    stop_waiting(call);
    if (error)
        call->result.error = *error;
    if (error && !call->result.refusal.code)
        refuse_for(&call->result.refusal, error);
    /* A window of output can take six times that as an answer, so not all that wait for room may answer at once. */
    if (error || call->withheld == 0 || call->kept <= call->reserved ||
        charge_may_finish(call->session.charge, go_on, call))
        report_soon(call);
}

Guest *call_find_guest(const SessionCall *call)
{
    Hypervisor *hypervisor = call->session.sessions->hypervisor;
    return hypervisor->guest(hypervisor, call->machine);
}

Guest *call_guest(SessionCall *call)
{
    static const Error unreachable = {EIO, "the desktop's agent cannot be reached"};
    Guest *guest = call_find_guest(call);
    if (!guest) {
        refuse(&call->result.refusal, REFUSAL_DESKTOP_FAILED, "%s.", unreachable.message);
        call_end(call, &unreachable);
    }
    return guest;
}

bool call_reserve(SessionCall *call, size_t bytes)
{
    if (!charge_try(call->session.charge, &call->reserved, bytes, &call->result.refusal))
        call_end(call, NULL);
    return !call->has_ended;
}

bool call_begin_step(SessionCall *call, const SessionStep *step)
{
    const Session *session = &call->session;
    if (session->admit_step && !session->admit_step(session->context, step, &call->result.refusal))
        call_end(call, NULL);
    call->is_step = session->end_step && !call->has_ended;
    return !call->has_ended;
}

static void blame_field(SessionCall *call, bool is_user)
{
    Error error = call->result.error;
    call_end(call, &error);
    TEXT_COPY(call->result.refusal.field, !is_user ? call->place_field : call->user ? "user" : "");
}

static void on_user_exists(void *context, const GuestOpening *opening)
{
    blame_field(context, false);
}

static void on_user_tried(void *context, const Error *error)
{
    blame_field(context, error && error->code == EINVAL);
}

/* Protocol 1 says that a request was refused, but not for which field. Every agent refuses to open "/" only if it does
 * not know the user, so that tells the two apart. */
void call_end_pending(void *context, const Error *error)
{
    SessionCall *call = context;
    static const GuestHandlers handlers = {.opened = on_user_exists, .done = on_user_tried};
    call->pending = NULL;
    if (!error || error->code != EINVAL) {
        call_end(call, error);
        return;
    }
    call->result.error = *error;
    Guest *guest = call->place_field ? call_find_guest(call) : NULL;
    if (guest)
        call->pending = guest_read_file(guest, &(GuestFile){"/", call->user, .limit = 1}, &handlers, call);
    else
        blame_field(call, true);
}

static bool carries_data(const SessionCall *call)
{
    return call && call->pending && !call->result.error.code;
}

void call_keep(SessionCall *call, GuestStream stream, const void *bytes, size_t size, size_t cost)
{
    Charge *charge = call->session.charge;
    call->withheld += size;
    if (!call->drops_output) {
        byte_queue_append(&call->outputs[stream], bytes, size);
        charge_set(charge, &call->kept, call->kept + cost);
    }
    if (call->kept <= CHARGE_SMALL_BYTES || charge_may_grow(charge, go_on, call))
        go_on(call);
}

void session_drop_output(SessionCall *call)
{
    call->drops_output = true;
    byte_queue_clear(&call->outputs[GUEST_STDOUT]);
    byte_queue_clear(&call->outputs[GUEST_STDERR]);
    refund(call);
    charge_give_way(call->session.charge);
    if (call->awaits_room)
        call_end(call, NULL);
    go_on(call);
}

void session_acknowledge(SessionCall *call, size_t size)
{
    if (carries_data(call))
        guest_acknowledge(call->pending, size);
}

bool session_send(SessionCall *call, const void *bytes, size_t size)
{
    if (!carries_data(call))
        return true;
    call->result.sent += (int64_t)size;
    return guest_send(call->pending, bytes, size);
}

void session_send_end(SessionCall *call)
{
    if (!carries_data(call))
        return;
    call->has_sent_all = true;
    guest_send_end(call->pending);
}

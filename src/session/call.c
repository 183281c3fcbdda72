/* The life of a call, and the count of what each owner's calls hold. */
#include "call.h"

#include <sys/param.h>

#include <deskd/memory.h>

Sessions *sessions_new(sd_event *event, Hypervisor *hypervisor)
{
    Sessions *sessions = NEW(Sessions);
    *sessions = (Sessions){.event = event, .hypervisor = hypervisor};
    return sessions;
}

void sessions_free(Sessions *sessions)
{
    free(sessions);
}

size_t sessions_held_bytes(const Sessions *sessions, const char *owner)
{
    size_t bytes = 0;
    for (const SessionCall *call = index_first(&sessions->calls, owner); call; call = index_next(&call->by_owner))
        bytes += call->outputs[GUEST_STDOUT].size + call->outputs[GUEST_STDERR].size + call->picture_bytes +
                 call->unacknowledged + call->unsent;
    return bytes;
}

void *call_new(const Session *session, size_t size, const SessionHandlers *handlers)
{
    SessionCall *call = memory_zeroed(1, size);
    call->handlers = *handlers;
    call->session = *session;
    call->session.machine = TEXT_COPY(call->machine, session->machine);
    call->session.owner = NULL;
    index_add(&session->sessions->calls, session->owner, &call->by_owner, call);
    return call;
}

static void stop_waiting(SessionCall *call)
{
    guest_cancel(call->pending);
    call->pending = NULL;
    call->timer = sd_event_source_disable_unref(call->timer);
}

void session_cancel(SessionCall *call)
{
    if (!call || call->is_reporting)
        return;
    stop_waiting(call);
    call->is_cancelled = true;
    if (call->awaits_screenshot)
        return;
    if (call->clear)
        call->clear(call);
    index_remove(&call->by_owner);
    byte_queue_clear(&call->outputs[GUEST_STDOUT]);
    byte_queue_clear(&call->outputs[GUEST_STDERR]);
    json_decref(call->result.entries);
    free(call->user);
    free(call);
}

static int report(sd_event_source *source, void *userdata)
{
    SessionCall *call = userdata;
    for (size_t i = 0; i < ARRAY_LENGTH(call->outputs); i++)
        call->result.output[i] = (Bytes){(void *)byte_queue_front(&call->outputs[i]), call->outputs[i].size};
    call->is_reporting = true;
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
    sd_event_add_defer(call->session.sessions->event, &call->timer, report, call);
    (void)memory_checked(call->timer);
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

bool call_begin_step(SessionCall *call, const SessionStep *step)
{
    const Session *session = &call->session;
    if (session->admit_step && !session->admit_step(session->context, step, &call->result.refusal))
        call_end(call, NULL);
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

void call_deliver(SessionCall *call, GuestStream stream, const void *bytes, size_t size)
{
    call->unacknowledged += size;
    call->handlers.data(call->session.context, stream, bytes, size);
}

void session_acknowledge(SessionCall *call, size_t size)
{
    if (!carries_data(call))
        return;
    call->unacknowledged -= MIN(size, call->unacknowledged);
    guest_acknowledge(call->pending, size);
}

bool session_send(SessionCall *call, const void *bytes, size_t size)
{
    if (!carries_data(call))
        return true;
    call->result.sent += (int64_t)size;
    call->unsent = MIN(call->unsent, WIRE_WINDOW) + size;
    return guest_send(call->pending, bytes, size);
}

void session_send_end(SessionCall *call)
{
    if (!carries_data(call))
        return;
    call->has_sent_all = true;
    guest_send_end(call->pending);
}

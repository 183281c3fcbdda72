#include "inside.h"

#include <deskd/disk.h>

#include "../auth/auth.h"
#include "steps.h"

static bool admit_step(void *context, const SessionStep *step, Refusal *refusal)
{
    Request *request = context;
    /* Any screenshot that a viewer takes counts as one of its frames. */
    if (request->route->flags & PUBLIC && !grant_take_frames(request, step->screenshots)) {
        *refusal = request->refusal;
        return false;
    }
    /* A batch that outlives its client begins only once the guest has described its screen, so it may have no target.
     */
    Lease *desktop = supervisor_find_lease(request->supervisor, request->target_id);
    if (!desktop)
        return refuse(refusal, REFUSAL_DESKTOP_FAILED, "the desktop ended during this request.");
    supervisor_count_step(desktop);
    if (desktop_is_recording(desktop))
        step_record(request, lease_record(desktop), step->kind);
    return true;
}

/* By its id, since the request may have let go of it. NULL once it has left memory. */
static const LeaseRecord *find_target(const Request *request)
{
    const Lease *target = supervisor_find_lease(request->supervisor, request->target_id);
    return target ? lease_record(target) : NULL;
}

static bool is_current(void *context, const char *machine)
{
    const LeaseRecord *record = find_target(context);
    return record && lease_is_ready(record, &(Refusal){0}) && text_equal(record->desktop.machine, machine);
}

static bool open_if(bool (*allows)(const LeaseRecord *, Refusal *), Request *request, Session *session)
{
    if (!request_may_begin(request))
        return false;
    const LeaseRecord *record = lease_record(request->target);
    if (!allows(record, &request->refusal)) {
        respond_problem(request, (Problem){&request->refusal, .gone = record});
        return false;
    }
    /* A viewer's request had no workspace until its grant was found. */
    if (!charge_move(&request->charge, request_workspace(request), &request->refusal)) {
        respond_refusal(request, &request->refusal);
        return false;
    }
    *session = (Session){request->api->parts.sessions,
                         record->desktop.machine,
                         &request->charge,
                         request,
                         admit_step,
                         is_current,
                         record->desktop.records ? step_record_end : NULL};
    request->cancel = inside_cancel;
    return true;
}

bool inside_open(Request *request, Session *session)
{
    return open_if(desktop_can_run, request, session);
}

bool inside_open_screen(Request *request, Session *session)
{
    return open_if(lease_is_ready, request, session);
}

void inside_cancel(Request *request, const Refusal *why)
{
    step_note_cut(request, why);
    session_cancel(request->call);
}

Problem inside_problem(Request *request, const SessionResult *result)
{
    const LeaseRecord *record = result->error.code ? find_target(request) : NULL;
    bool has_ended = record && !lease_is_ready(record, &request->refusal);
    return (Problem){has_ended ? &request->refusal : &result->refusal, .gone = record};
}

bool respond_if_failed(Request *request, const SessionResult *result)
{
    if (result->error.code && !find_target(request)) {
        /* It has closed, and the database has it by now: a request that is no use of it does not keep it in memory. */
        request->cancel = NULL;
        request_look_up(request, KIND_DESKTOP, request->target_id, NULL);
    } else if (result->refusal.code) {
        respond_problem(request, inside_problem(request, result));
    }
    return result->refusal.code != REFUSAL_NONE;
}

void inside_acknowledge(void *request)
{
    session_acknowledge(((Request *)request)->call, SIZE_MAX);
}

static bool send_to_guest(void *request, const void *bytes, size_t size)
{
    return session_send(((Request *)request)->call, bytes, size);
}

static void end_sending(void *request)
{
    session_send_end(((Request *)request)->call);
}

const HttpReceiver inside_receiver = {send_to_guest, end_sending};

void inside_receive_more(void *request)
{
    http_receive_more(((Request *)request)->http);
}

/* What the holder of a grant may do. To that holder, looking is not use of the desktop; input is. */
#include <deskd/lease.h>

#include "../senders.h"
#include "inside.h"
#include "screen.h"

extern const Embedded viewer_files[];

/* A live desktop is found at once, so the grant is still good when the handler runs, unless it had to be woken. */
static void find_granted(Request *request, TargetFound found)
{
    const Grant *grant = grant_find(request);
    if (grant && !grant->control && text_equal(request->route->method, "POST"))
        respond_error(request, REFUSAL_FORBIDDEN, "this link only shows the desktop. Ask for one with control.");
    else if (grant && grant_admit(request))
        request_look_up(request, KIND_DESKTOP, grant->desktop, found);
    else
        respond_refusal(request, &request->refusal);
}

static json_t *show_viewer(const void *subject)
{
    const Request *request = subject;
    const Grant *it = request ? grant_find((Request *)request) : NULL;
    const LeaseRecord *desktop = request ? lease_record(request->target) : NULL;
    const Member members[] = {
        {"desktop", AS_TEXT(it->desktop)},
        {"control", AS_BOOLEAN(it->control)},
        {"expires_at", AS_TIME(it->expires_at_ms)},
        {"desktop_expires_at", TIME_OR_NULL(lease_expires_at_ms(desktop)), "The desktop's own `expires_at`"},
        {"idle_at", TIME_OR_NULL(lease_idle_at_ms(desktop)),
         "Unless it is used first. Null while it is in use or paused"},
        {"on_idle", AS_WORD(on_idle_names[desktop->desktop.on_idle], on_idle_names)},
        {"screen", AS(show_screen, &desktop->shape)},
        {"frames_per_second", AS_INTEGER(request->api->parts.rates->frames_per_second)},
    };
    return OBJECT(NULL, NULL, members);
}

static void get_viewer(Request *request)
{
    const char *accept = http_header(request->http, "Accept");
    if (accept && text_equal(accept, "application/json"))
        respond(request, request);
    else
        respond_with_file(request);
}

static void get_frame(Request *request)
{
    if (grant_take_frames(request, 1))
        get_screenshot(request);
    else
        respond_refusal(request, &request->refusal);
}

typedef struct NewSender {
    const char *replaces;
} NewSender;

static const Field sender_form[] = {
    {"replaces", "A sender to end first, with its batch in progress", TEXT(ID_SIZE), AT(NewSender, replaces)},
    {END},
};

static json_t *show_sender(const void *subject)
{
    const char *it = subject;
    const Member members[] = {{"id", AS_TEXT(it)}};
    return OBJECT(NULL, NULL, members);
}

static void open_sender(Request *request)
{
    respond(request, sender_open(request->api, grant_find(request), ((NewSender *)request->job)->replaces));
}

typedef struct ViewerBatch {
    ActionBatch batch;
    NumberedBatch numbered;
} ViewerBatch;

static void check_numbering(Request *request, Fields *body, void *values)
{
    const NumberedBatch *numbered = &((ViewerBatch *)values)->numbered;
    if (numbered->sender_id)
        field_require(body, "sequence");
    else if (numbered->sequence || numbered->holds)
        field_refuse(body, numbered->sequence ? "sequence" : "holds", "needs a sender");
}

static const Field viewer_actions_form[] = {
    {INCLUDE(viewer_batch_fields)},
    {"sender", "With it a batch is played at most once, and runs on if its client hangs up", TEXT(ID_SIZE),
     AT(ViewerBatch, numbered.sender_id)},
    {"sequence", "The sender's batches count from 1. A repeat of the last plays nothing, and has no results",
     INTEGER(1, INT32_MAX), AT(ViewerBatch, numbered.sequence)},
    {"holds", "It leaves a button or a modifier key down. If the sender is then silent for 5 s, they are let go",
     BOOLEAN, AT(ViewerBatch, numbered.holds), DEFAULT(false), .then = check_numbering},
    {END, .title = "ViewerActionsRequest"},
};

static BatchOutcome outcome_of(const SessionResult *result, size_t count)
{
    if (result->refusal.code)
        return result->error.code ? BATCH_BROKEN_OFF : BATCH_NOT_BEGUN;
    bool is_whole = result->action_count == count && (count == 0 || !result->actions[count - 1].error);
    return is_whole ? BATCH_PLAYED : BATCH_BROKEN_OFF;
}

static void on_numbered_played(void *request, const SessionResult *result)
{
    ViewerBatch *job = ((Request *)request)->job;
    sender_finish(&job->numbered, outcome_of(result, json_array_size(job->batch.actions)));
    on_played(request, result);
}

/* For one that was refused or cut. */
static void on_numbered_answered(Request *request)
{
    sender_finish(&((ViewerBatch *)request->job)->numbered, request->call ? BATCH_BROKEN_OFF : BATCH_NOT_BEGUN);
}

static void play_numbered(Request *request, const Grant *grant)
{
    if (!sender_begin(request, grant, &((ViewerBatch *)request->job)->numbered))
        return;
    request->on_finish = on_numbered_answered;
    request->outlives_client = true;
    act_then(request, on_numbered_played);
}

static int on_grant_expired(sd_event_source *source, uint64_t usec, void *request)
{
    request_cut(request, &grant_ended);
    return 0;
}

static void stop_timer(void *timer)
{
    sd_event_source_disable_unref(timer);
}

/* Control ends with the grant, even in the middle of an action. */
static void act_as_viewer(Request *request)
{
    const Grant *grant = grant_find(request);
    if (!grant) {
        respond_refusal(request, &request->refusal);
        return;
    }
    uint64_t left_ms = (uint64_t)(grant->expires_at_ms - request_now_ms(request));
    sd_event_source *timer = NULL;
    sd_event_add_time_relative(request->api->parts.event, &timer, CLOCK_MONOTONIC, left_ms * 1000, 1, on_grant_expired,
                               request);
    request_own(request, memory_checked(timer), stop_timer);
    if (((ViewerBatch *)request->job)->numbered.sender_id)
        play_numbered(request, grant);
    else
        act_then(request, on_played);
}

const Route viewer_routes[] = {
    {"GET", "/v1/view/assets/{name}", "getViewerAsset", "A file of the viewer page", respond_with_file,
     PUBLIC | LENIENT, .files = viewer_files, .media = "*/*"},
    {"GET", "/v1/view/{token}", "getViewer", "The viewer page, or with `Accept: application/json` its grant",
     get_viewer, PUBLIC | LENIENT | NEVER_TOUCHES, find_granted, .answer = show_viewer, .media = "text/html",
     .files = viewer_files, .file = "viewer.html"},
    {"GET", "/v1/view/{token}/frame", "getFrame", "A frame. Watching is not use", get_frame, PUBLIC | NEVER_TOUCHES,
     find_granted, JOB(Screenshot), frame_parameters, .media = "image/png image/jpeg"},
    {"POST", "/v1/view/{token}/senders", "openSender", "Begin a series of numbered batches", open_sender,
     PUBLIC | NEVER_TOUCHES, find_granted, JOB(NewSender), .body = sender_form, 201, show_sender},
    {"POST", "/v1/view/{token}/actions", "actAsViewer", "Input, for a grant with `control`", act_as_viewer, PUBLIC,
     find_granted, JOB(ViewerBatch), .body = viewer_actions_form, .answer = show_batch},
    {0},
};

/* Grants, and what the holder of one may do. To that holder, looking is not use of the desktop; input is. */
#include "../auth/auth.h"
#include "inside.h"
#include "screen.h"

extern const Embedded viewer_files[];

typedef struct NewGrant {
    Grant grant;
    int64_t ttl_ms;
    char token[TOKEN_SIZE];
    char url[2 * URL_SIZE];
} NewGrant;

static const Field grant_form[] = {
    {"ttl", SECONDS(7 * DAY_MS), AT(NewGrant, ttl_ms), DEFAULT(HOUR_MS)},
    {"control", "Whether it takes input", BOOLEAN, AT(NewGrant, grant.control), DEFAULT(false)},
    {END},
};

static json_t *show_new_grant(const void *subject)
{
    const NewGrant *it = subject;
    const Member members[] = {
        {"token", AS_TEXT(it->token)},
        {"url", AS_TEXT(it->url), "Only a path if there is no TCP listener"},
        {"control", AS_BOOLEAN(it->grant.control)},
        {"expires_at", AS_TIME(it->grant.expires_at_ms)},
    };
    return OBJECT(NULL, NULL, members);
}

static void create_grant(Request *request)
{
    NewGrant *job = request->job;
    TEXT_COPY(job->grant.desktop, request->target_id);
    job->grant.expires_at_ms = request_now_ms(request) + job->ttl_ms;
    if (!grant_issue(request, &job->grant, job->token)) {
        respond_refusal(request, &request->refusal);
        return;
    }
    TEXT_FORMAT(job->url, "%s/v1/view/%s", request->api->url, job->token);
    respond(request, job);
}

static json_t *show_revoked(const void *subject)
{
    const int64_t *it = subject;
    const Member members[] = {{"revoked", AS_INTEGER(*it), "How many"}};
    return OBJECT(NULL, NULL, members);
}

static void revoke_grants(Request *request)
{
    respond(request, &(int64_t){grants_revoke(request->api, request->target_id)});
}

/* A live desktop is found at once, so the grant is still good when the handler runs, unless it had to be woken. */
static void find_granted(Request *request, TargetFound found)
{
    const Grant *grant = grant_find(request);
    if (grant && !grant->control && !(request->route->flags & NEVER_TOUCHES))
        respond_error(request, REFUSAL_FORBIDDEN, "this link only shows the desktop. Ask for one with control.");
    else if (grant && grant_admit(request))
        request_look_up(request, KIND_DESKTOP, grant->desktop, found);
    else
        respond_refusal(request, &request->refusal);
}

static json_t *show_grant(const void *subject)
{
    const Request *request = subject;
    const Grant *it = request ? grant_find((Request *)request) : NULL;
    const Member members[] = {
        {"desktop", AS_TEXT(it->desktop)},
        {"control", AS_BOOLEAN(it->control)},
        {"expires_at", AS_TIME(it->expires_at_ms)},
        {"screen", AS(show_screen, &lease_record(request->target)->shape)},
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

static const Field viewer_actions_form[] = {
    {INCLUDE(viewer_batch_fields)},
    {END, .title = "ViewerActionsRequest"},
};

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
    uint64_t left_ms = grant ? (uint64_t)(grant->expires_at_ms - request_now_ms(request)) : 0;
    sd_event_source *timer = NULL;
    sd_event_add_time_relative(request->api->parts.event, &timer, CLOCK_MONOTONIC, left_ms * 1000, 1, on_grant_expired,
                               request);
    request_own(request, memory_checked(timer), stop_timer);
    act(request);
}

const Route viewer_routes[] = {
    {"POST", "/v1/desktops/{id}/grants", "createGrant", "Make a link to the viewer, which needs no key", create_grant,
     MEMBER | MAY_NOT_TOUCH | NEVER_WAKES, find_desktop, JOB(NewGrant), .body = grant_form, 201, show_new_grant},
    {"DELETE", "/v1/desktops/{id}/grants", "revokeGrants", "Revoke all of a desktop's grants", revoke_grants,
     MEMBER | NEVER_WAKES, find_desktop, .answer = show_revoked},
    {"GET", "/v1/view/assets/{name}", "getViewerAsset", "A file of the viewer page", respond_with_file,
     PUBLIC | LENIENT, .files = viewer_files, .media = "*/*"},
    {"GET", "/v1/view/{token}", "getViewer", "The viewer page, or with `Accept: application/json` its grant",
     get_viewer, PUBLIC | LENIENT | NEVER_TOUCHES, find_granted, .answer = show_grant, .media = "text/html",
     .files = viewer_files, .file = "viewer.html"},
    {"GET", "/v1/view/{token}/frame", "getFrame", "A frame. Watching is not use", get_frame, PUBLIC | NEVER_TOUCHES,
     find_granted, JOB(Screenshot), frame_parameters, .media = "image/png image/jpeg"},
    {"POST", "/v1/view/{token}/actions", "actAsViewer", "Input, for a grant with `control`", act_as_viewer, PUBLIC,
     find_granted, JOB(ActionBatch), .body = viewer_actions_form, .answer = show_batch},
    {0},
};

/* Screenshots and batches of mouse and keyboard actions, for a key or for the holder of a grant. To that holder,
 * looking is not use of the desktop; input is. */
#include "../auth/auth.h"
#include "inside.h"

extern const Embedded viewer_files[];

#define WIDTH INTEGER(16, 4096)

typedef struct Screenshot {
    Shot shot;
    int settle_ms;
} Screenshot;

static const Field frame_parameters[] = {
    {"format", WORD(WORDS([PICTURE_PNG] = "png", [PICTURE_JPEG] = "jpeg")), AT(Screenshot, shot.format),
     DEFAULT(PICTURE_PNG)},
    {"width", "Scale to this width", WIDTH, AT(Screenshot, shot.width)},
    {END},
};
/* A wait costs the guest time and holds up other waits, so a viewer has none. */
static const Field screenshot_parameters[] = {
    {INCLUDE(frame_parameters)},
    {"settle", "The most seconds to wait for the screen and the active program to come to rest", WAIT(SETTLE_MAX_MS),
     AT(Screenshot, settle_ms), DEFAULT(0)},
    {END},
};

static void on_screenshot(void *context, const SessionResult *result)
{
    Request *request = context;
    if (respond_if_failed(request, result))
        return;
    const char *type = ((Screenshot *)request->job)->shot.format == PICTURE_PNG ? "image/png" : "image/jpeg";
    respond_bytes(request, 200, type, result->picture.bytes, result->picture.size);
    http_add_header(request->http, "Deskd-Settled", result->settled ? "true" : "false");
}

static void get_screenshot(Request *request)
{
    const Screenshot *job = request->job;
    Session session;
    if (!inside_open_screen(request, &session))
        return;
    request->outlives_client = true;
    request->call = session_screenshot(&session, &job->shot, job->settle_ms, &(SessionHandlers){.done = on_screenshot});
}

static void read_actions(Request *request, Fields *body, void *values)
{
    ActionBatch *batch = values;
    const Shape *shape = &lease_record(request->target)->shape;
    batch->screen = (Point){(int)shape->screen_width, (int)shape->screen_height};
    batch->ends_with_wait = field_json(body, "settle");
    batch->actions = field_json(body, "actions");
    if (!json_is_array(batch->actions) || json_array_size(batch->actions) > ACTIONS_MAX)
        field_refuse(body, "actions", "must be a list of at most %d actions", ACTIONS_MAX);
}

/* The session checks each action. */
static json_t *describe_actions(const void *unused)
{
    return json_pack("{ss so si}", "type", "array", "items", schema_ref("Action"), "maxItems", ACTIONS_MAX);
}

static const Field batch_fields[] = {
    {"width", "Coordinates and screenshots are scaled to this width", WIDTH, AT(ActionBatch, width)},
    {"grid", "Coordinates run from 0 to this on both axes, as Qwen's do with 1000. Gemini's calls imply 1000",
     INTEGER(1, 10000), AT(ActionBatch, grid)},
    {"actions", "All are checked before the first runs", CUSTOM(read_actions, describe_actions), REQUIRED_BY_STEP},
    {END},
};

#define SCREENSHOT "screenshot", "End with a screenshot", BOOLEAN, AT(ActionBatch, ends_with_screenshot)
#define SETTLE "settle", "The most seconds to wait before a screenshot. 0 does not wait", WAIT(SETTLE_MAX_MS)

static const Field actions_form[] = {
    {SCREENSHOT, DEFAULT(true)},
    {SETTLE, AT(ActionBatch, settle_ms), DEFAULT(SETTLE_DEFAULT_MS)},
    {INCLUDE(batch_fields)},
    {END, .title = "ActionsRequest"},
};
static const Field viewer_actions_form[] = {
    {SCREENSHOT, DEFAULT(false)},
    {SETTLE, AT(ActionBatch, settle_ms), DEFAULT(SECOND_MS)},
    {INCLUDE(batch_fields)},
    {END, .title = "ViewerActionsRequest"},
};

static json_t *show_picture(const Bytes *it)
{
    return it ? render_base64(it->bytes, it->size) : schema_parse("{'type': 'string', 'contentEncoding': 'base64'}");
}

static json_t *show_action(const void *subject)
{
    const ActionResult *it = subject;
    const Member members[] = {
        {"ok", AS_BOOLEAN(!it->error), "A failure ends the batch"},
        {"error", AS_TEXT(it->error), ONLY_IF(it->error)},
        {"x", AS_INTEGER(it->pointer.x), "Of `cursor_position`", ONLY_IF(it->has_pointer && !it->error)},
        {"y", AS_INTEGER(it->pointer.y), ONLY_IF(it->has_pointer && !it->error)},
        {"screenshot", AS(show_picture, &it->picture), "The PNG of a `screenshot` or `zoom`",
         ONLY_IF(it->picture.bytes)},
        {"settled", AS_BOOLEAN(it->settled), "As for the batch, of that picture", ONLY_IF(it->picture.bytes)},
    };
    return OBJECT("ActionResult", NULL, members);
}

static json_t *render_actions(const SessionResult *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < result->action_count; i++)
        json_array_append_new(list, show_action(&result->actions[i]));
    return list;
}

static json_t *show_batch(const void *subject)
{
    const SessionResult *it = subject;
    const Member members[] = {
        {"results", AS_LIST(render_actions(it), show_action)},
        {"screenshot", VIEW_IF(it->picture.bytes, show_picture, &it->picture), "A PNG"},
        {"settled", AS_BOOLEAN(it->settled),
         "True if the input was read, and then the screen and the active program came to rest"},
    };
    return OBJECT("ActionsResult", NULL, members);
}

static void on_played(void *request, const SessionResult *result)
{
    if (!respond_if_failed(request, result))
        respond(request, result);
}

static void act(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_act(&session, request->job, &(SessionHandlers){.done = on_played});
}

const Route screen_routes[] = {
    {"GET", "/v1/desktops/{id}/screenshot", "screenshot", "The current screen", get_screenshot, MEMBER | MAY_NOT_TOUCH,
     find_desktop, JOB(Screenshot), screenshot_parameters, .media = "image/png image/jpeg",
     .extras = "{'responses': {'200': {'headers': {'Deskd-Settled': "
               "{'description': 'Whether they had come to rest', 'schema': {'type': 'boolean'}}}}}}"},
    {"POST", "/v1/desktops/{id}/actions", "act", "Use the mouse and keyboard", act, MEMBER, find_desktop,
     JOB(ActionBatch), .body = actions_form, .answer = show_batch},
    {0},
};

/* Grants, and the viewer */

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

/* Screenshots, and batches of mouse and keyboard actions. */
#include "screen.h"

#include "inside.h"
#include "steps.h"

#define WIDTH INTEGER(16, 4096)

const Field frame_parameters[] = {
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
    PictureFormat format = ((Screenshot *)request->job)->shot.format;
    step_record_picture(request, format, result->picture);
    respond_bytes(request, 200, format == PICTURE_PNG ? "image/png" : "image/jpeg", result->picture.bytes,
                  result->picture.size);
    http_add_header(request->http, "Deskd-Settled", result->settled ? "true" : "false");
}

void get_screenshot(Request *request)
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
const Field viewer_batch_fields[] = {
    {SCREENSHOT, DEFAULT(false)},
    {SETTLE, AT(ActionBatch, settle_ms), DEFAULT(SECOND_MS)},
    {INCLUDE(batch_fields)},
    {END},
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

json_t *show_batch(const void *subject)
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

void on_played(void *request, const SessionResult *result)
{
    if (!respond_if_failed(request, result))
        respond(request, result);
}

void act_then(Request *request, void (*done)(void *request, const SessionResult *result))
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_act(&session, request->job, &(SessionHandlers){.done = done});
}

static void act(Request *request)
{
    act_then(request, on_played);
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

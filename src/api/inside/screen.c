/* Screenshots, and batches of mouse and keyboard actions. */
#include "handlers.h"

#include <deskd/memory.h>

#include "call.h"
#include "grants.h"

enum {
    SHOT_WIDTH_MIN = 16,
    SHOT_WIDTH_MAX = 4096,
    VIEWER_SETTLE_MS = 1000,
};

static void on_screenshot(void *context, const SessionResult *result)
{
    Request *request = context;
    if (respond_if_failed(request, result))
        return;
    const char *type = ((const Shot *)request->job)->format == PICTURE_PNG ? "image/png" : "image/jpeg";
    struct MHD_Response *response = response_new(type, result->picture.bytes, result->picture.size);
    MHD_add_response_header(response, "Deskd-Settled", result->settled ? "true" : "false");
    request_send(request, 200, response);
}

void get_screenshot(Request *request)
{
    static const char *const formats[] = {[PICTURE_PNG] = "png", [PICTURE_JPEG] = "jpeg", NULL};
    Fields *query = &request->query;
    Shot *shot = request_new_job(request, sizeof(Shot), NULL);
    shot->format = (PictureFormat)field_word(query, "format", formats, PICTURE_PNG);
    shot->width = (int)field_integer(query, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0);
    /* A wait costs the guest time and holds up other waits, which a viewer has no right to do. */
    int settle_ms = request->route->flags & ROUTE_PUBLIC ? 0 : (int)field_wait_ms(query, "settle", SETTLE_MAX_MS, 0);
    Session session;
    if (request_session(request, &session))
        request->call = session_screenshot(&session, shot, settle_ms, &(SessionHandlers){.done = on_screenshot});
}

static json_t *render_picture(const Bytes *picture)
{
    return picture->bytes ? render_base64(picture->bytes, picture->size) : json_null();
}

static json_t *render_action(const ActionResult *action)
{
    if (action->error)
        return json_pack("{sb so}", "ok", false, "error", render_text(action->error));
    if (action->has_pointer)
        return json_pack("{sb si si}", "ok", true, "x", action->pointer.x, "y", action->pointer.y);
    if (action->picture.bytes)
        return json_pack("{sb so sb}", "ok", true, "screenshot", render_picture(&action->picture), "settled",
                         action->settled);
    return json_pack("{sb}", "ok", true);
}

static void on_played(void *context, const SessionResult *result)
{
    if (respond_if_failed(context, result))
        return;
    json_t *results = json_array();
    for (size_t i = 0; i < result->action_count; i++)
        json_array_append_new(results, render_action(&result->actions[i]));
    respond_json(context, 200,
                 json_pack("{so so sb}", "results", results, "screenshot", render_picture(&result->picture), "settled",
                           result->settled));
}

static int on_grant_expired(sd_event_source *source, uint64_t usec, void *userdata)
{
    request_lose_grant(userdata);
    return 0;
}

static void clear_timer(void *job)
{
    sd_event_source_disable_unref(*(sd_event_source **)job);
}

/* Control ends with the grant, even in the middle of an action. Returns false if it has answered. */
static bool watch_grant(Request *request)
{
    const Grant *grant = request_grant(request);
    if (!grant)
        return false;
    sd_event_source **timer = request_new_job(request, sizeof(sd_event_source *), clear_timer);
    uint64_t left_ms = (uint64_t)(grant->expires_at_ms - supervisor_now_ms(request->supervisor));
    sd_event_add_time_relative(request->api->parts.event, timer, CLOCK_MONOTONIC, left_ms * 1000, 1, on_grant_expired,
                               request);
    (void)memory_checked(*timer);
    return true;
}

void run_actions(Request *request)
{
    Fields *body = &request->body;
    const Shape *shape = &resource_record(request->target)->shape;
    bool is_viewer = request->route->flags & ROUTE_PUBLIC;
    ActionBatch batch = {.screen = {(int)shape->screen_width, (int)shape->screen_height}};
    batch.ends_with_screenshot = field_boolean(body, "screenshot", !is_viewer);
    batch.settle_ms =
        (int)field_wait_ms(body, "settle", SETTLE_MAX_MS, is_viewer ? VIEWER_SETTLE_MS : SETTLE_DEFAULT_MS);
    batch.ends_with_wait = field_json(body, "settle");
    batch.width = (int)field_integer(body, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0);
    batch.actions = field_json(body, "actions");
    if (!json_is_array(batch.actions) || json_array_size(batch.actions) > ACTIONS_MAX)
        field_refuse(body, "actions", "must be a list of at most %d actions", ACTIONS_MAX);
    Session session;
    if (!request_session(request, &session) || (is_viewer && !watch_grant(request)))
        return;
    request->stop = call_stop;
    request->call = session_act(&session, &batch, &(SessionHandlers){.done = on_played});
}

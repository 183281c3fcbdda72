/* Runs a batch of actions, one after another. Before a screenshot the desktop is given time to show what was done. */
#include "handlers.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "action.h"
#include "grants.h"

enum {
    ACTIONS_MAX = 256,
    SCREENSHOTS_MAX = 16,
    PICTURE_MIB_MAX = 16, /* in all the results */
    STEPS_MAX = 64 * 1024,
};

static const GuestStep settle_for_input = {.kind = GUEST_SETTLE, .value = 30, .extra = 1000};
static const GuestStep settle_for_screenshot = {.kind = GUEST_SETTLE, .value = 120, .extra = 3000};

/* It is apart from its request, because a screenshot cannot be cancelled. */
typedef struct Playback {
    Request *request;      /* NULL once that has been cut */
    char machine[ID_SIZE]; /* a reset gives the desktop another */
    Scale scale;
    Action *actions; /* `count` of the client's, and perhaps the closing screenshot */
    size_t count;
    size_t total;
    size_t current;
    json_t *results;
    json_t *screenshot;
    size_t picture_bytes;
    int64_t waited_ms; /* of the current action, once `timer` fires */
    sd_event_source *timer;
    sd_event_source *expiry; /* of a viewer's grant */
    bool is_shooting;
    bool screen_may_change;
    bool focus_may_move;
} Playback;

static void advance(Playback *playback);

static void playback_free(Playback *playback)
{
    for (size_t i = 0; i < playback->total; i++)
        free(playback->actions[i].steps);
    free(playback->actions);
    json_decref(playback->results);
    json_decref(playback->screenshot);
    sd_event_source_disable_unref(playback->timer);
    sd_event_source_disable_unref(playback->expiry);
    free(playback);
}

static Playback *playback_of(const Request *request)
{
    return *(Playback **)request->job;
}

static void on_stop(Request *request, const Refusal *why)
{
    Playback *playback = playback_of(request);
    playback->request = NULL;
    if (!playback->is_shooting)
        playback_free(playback);
}

/* Takes `result`. */
static void complete(Playback *playback, json_t *result)
{
    json_array_append_new(playback->results, result);
    playback->current++;
    advance(playback);
}

/* Leaves out the rest of the client's actions. */
static void fail(Playback *playback, const char *message)
{
    playback->current = playback->count - 1;
    playback->screen_may_change = false;
    complete(playback, json_pack("{sb so}", "ok", false, "error", render_text(message)));
}

static void on_settled(void *context, int x, int y, const Error *error)
{
    Playback *playback = context;
    playback->request->guest_call = NULL;
    /* What comes next will meet the same fault if it matters: a screenshot does not need the guest. */
    advance(playback);
}

static void on_input(void *context, int x, int y, const Error *error)
{
    Playback *playback = context;
    playback->request->guest_call = NULL;
    if (error && error->code == EIO) {
        fail(playback, error->message);
    } else if (error) {
        respond_guest_error(playback->request, error);
        playback_free(playback);
    } else if (playback->actions[playback->current].kind == ACTION_LOCATE) {
        Point pointer = scale_to_picture(&playback->scale, (Point){x, y});
        complete(playback, json_pack("{sb si si}", "ok", true, "x", pointer.x, "y", pointer.y));
    } else {
        complete(playback, json_pack("{sb}", "ok", true));
    }
}

static int on_waited(sd_event_source *source, uint64_t usec, void *userdata)
{
    Playback *playback = userdata;
    playback->timer = sd_event_source_disable_unref(playback->timer);
    if (playback->waited_ms < playback->actions[playback->current].wait_ms) {
        advance(playback);
    } else {
        playback->waited_ms = 0;
        complete(playback, json_pack("{sb}", "ok", true));
    }
    return 0;
}

static int on_expired(sd_event_source *source, uint64_t usec, void *userdata)
{
    const Playback *playback = userdata;
    if (playback->request)
        request_lose_grant(playback->request);
    return 0;
}

static void add_picture(Playback *playback, const void *bytes, size_t size)
{
    char message[128];
    playback->picture_bytes += size;
    if (playback->picture_bytes > (size_t)PICTURE_MIB_MAX << 20)
        fail(playback, TEXT_FORMAT(message, "a batch's pictures may take %d MiB. Ask for fewer, or a smaller width.",
                                   PICTURE_MIB_MAX));
    else
        complete(playback, json_pack("{sb so}", "ok", true, "screenshot", render_base64(bytes, size)));
}

static void on_screenshot(void *context, const void *bytes, size_t size, const Error *error)
{
    Playback *playback = context;
    playback->is_shooting = false;
    if (playback->request && error)
        respond_guest_error(playback->request, error);
    if (!playback->request || error) {
        playback_free(playback);
    } else if (playback->current < playback->count) {
        add_picture(playback, bytes, size);
    } else {
        playback->screenshot = render_base64(bytes, size);
        playback->current++;
        advance(playback);
    }
}

/* These return false if they have answered the request instead. */

static bool send_input(Playback *playback, const GuestStep *steps, size_t count, GuestInputDone done)
{
    Guest *guest = request_guest(playback->request);
    if (guest)
        playback->request->guest_call = guest_input(guest, steps, count, done, playback);
    return guest != NULL;
}

static bool start_screenshot(Playback *playback, const Action *action)
{
    if (playback->screen_may_change) {
        playback->screen_may_change = playback->focus_may_move = false;
        return send_input(playback, &settle_for_screenshot, 1, on_settled);
    }
    Hypervisor *hypervisor = playback->request->api->parts.hypervisor;
    playback->is_shooting = true;
    hypervisor->screenshot(hypervisor, playback->machine, &action->shot, on_screenshot, playback);
    return true;
}

static bool start_input(Playback *playback, const Action *action)
{
    if (playback->focus_may_move) {
        playback->focus_may_move = false;
        return send_input(playback, &settle_for_input, 1, on_settled);
    }
    playback->focus_may_move = action->may_move_focus;
    playback->screen_may_change |= action->step_count > 0;
    return send_input(playback, action->steps, action->step_count, on_input);
}

static bool set_timer(Playback *playback, sd_event_source **timer, int64_t ms, sd_event_time_handler_t fire)
{
    if (sd_event_add_time_relative(playback->request->api->parts.event, timer, CLOCK_MONOTONIC, (uint64_t)ms * 1000, 1,
                                   fire, playback) >= 0)
        return true;
    respond_error(playback->request, REFUSAL_UNAVAILABLE, "deskd cannot set a timer.");
    return false;
}

/* A second at a time, so that it notices what becomes of the desktop. */
static bool start_wait(Playback *playback, const Action *action)
{
    int64_t ms = MIN(action->wait_ms - playback->waited_ms, SECOND_MS);
    playback->waited_ms += ms;
    return set_timer(playback, &playback->timer, ms, on_waited);
}

/* Control ends with the grant, even in the middle of a step. */
static bool watch_grant(Playback *playback)
{
    const Grant *grant = request_grant(playback->request);
    return grant && set_timer(playback, &playback->expiry,
                              grant->expires_at_ms - supervisor_now_ms(playback->request->supervisor), on_expired);
}

static bool has_its_machine(const Playback *playback)
{
    const char *machine = request_machine(playback->request);
    bool is_same = machine && text_equal(machine, playback->machine);
    if (machine && !is_same)
        respond_guest_error(playback->request, &(Error){.code = ECANCELED});
    return is_same;
}

static bool start_next(Playback *playback)
{
    if (!has_its_machine(playback))
        return false;
    if (playback->current == playback->total) {
        respond_json(playback->request, 200,
                     json_pack("{sO sO?}", "results", playback->results, "screenshot", playback->screenshot));
        return false;
    }
    const Action *action = &playback->actions[playback->current];
    if (action->kind == ACTION_SCREENSHOT)
        return start_screenshot(playback, action);
    return action->kind == ACTION_WAIT ? start_wait(playback, action) : start_input(playback, action);
}

static void advance(Playback *playback)
{
    if (!start_next(playback))
        playback_free(playback);
}

static void read_item(Playback *playback, Fields *body, size_t index, json_t *item)
{
    char name[NAME_SIZE];
    if (!json_is_object(item)) {
        field_refuse(body, TEXT_FORMAT(name, "actions[%zu]", index), "must be an object");
        return;
    }
    __attribute__((cleanup(fields_clear))) Fields fields = fields_open(item, body->refusal);
    fields.prefix = TEXT_FORMAT(name, "actions[%zu].", index);
    action_read(&(Draft){&fields, &playback->scale, &playback->actions[index]});
}

/* Returns how many screenshots it will take. */
static size_t read_batch(Playback *playback, Fields *body, bool ends_with_screenshot)
{
    json_t *items = field_json(body, "actions");
    if (!json_is_array(items) || json_array_size(items) > ACTIONS_MAX)
        field_refuse(body, "actions", "must be a list of at most %d actions", ACTIONS_MAX);
    else
        playback->count = json_array_size(items);
    playback->total = playback->count + ends_with_screenshot;
    playback->actions = memory_zeroed(playback->count + 1, sizeof(Action));
    draft_screenshot(&(Draft){body, &playback->scale, &playback->actions[playback->count]});

    size_t screenshots = 0;
    size_t steps = 0;
    for (size_t i = 0; i < playback->count && !body->refusal->code; i++) {
        read_item(playback, body, i, json_array_get(items, i));
        screenshots += playback->actions[i].kind == ACTION_SCREENSHOT;
        steps += playback->actions[i].step_count;
        if (screenshots > SCREENSHOTS_MAX)
            field_refuse(body, "actions", "may take at most %d screenshots", SCREENSHOTS_MAX);
        if (steps > STEPS_MAX)
            field_refuse(body, "actions", "may press, release and move at most %d times", STEPS_MAX);
    }
    return screenshots + ends_with_screenshot;
}

void run_actions(Request *request)
{
    /* A viewer has its frames, and any other screenshot counts as one. */
    bool is_viewer = request->route->flags & ROUTE_PUBLIC;
    Fields *body = &request->body;
    const Shape *shape = &resource_record(request->target)->shape;
    Playback *playback = NEW(Playback);
    playback->request = request;
    TEXT_COPY(playback->machine, resource_record(request->target)->machine);
    playback->results = json_array();
    playback->scale = scale_new((Point){(int)shape->screen_width, (int)shape->screen_height},
                                (int)field_integer(body, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0));
    size_t screenshots = read_batch(playback, body, field_boolean(body, "screenshot", !is_viewer));
    if (!request_is_valid(request) ||
        (is_viewer && !(request_take_frames(request, screenshots) && watch_grant(playback)))) {
        playback_free(playback);
        return;
    }
    *(Playback **)request_new_job(request, sizeof(Playback *), NULL) = playback;
    request->stop = on_stop;
    advance(playback);
}

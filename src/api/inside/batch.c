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
    /* The least that input waits for the input before it, and the most once a wait has run out, as over a video. */
    BRIEF_SETTLE_MS = 1000,
};

/* It is apart from its request, because a screenshot cannot be cancelled. */
typedef struct Playback {
    Request *request;      /* NULL once that has been cut */
    char machine[ID_SIZE]; /* a reset gives the desktop another */
    bool is_viewer;
    bool ends_with_screenshot;
    bool ends_with_wait; /* even without one */
    int settle_ms;
    Scale scale;
    Point pointer;   /* while the actions are read */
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
    bool focus_may_move;
    bool has_waited; /* for a screenshot, since the last input or `wait` */
    bool settled;    /* then */
    bool is_restless;
} Playback;

static void advance(Playback *playback);

static void free_actions(Playback *playback)
{
    for (size_t i = 0; i < playback->total; i++)
        free(playback->actions[i].steps);
    free(playback->actions);
}

static void playback_free(Playback *playback)
{
    free_actions(playback);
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
    complete(playback, json_pack("{sb so}", "ok", false, "error", render_text(message)));
}

static void on_settled(void *context, const GuestDisplay *display, const Error *error)
{
    Playback *playback = context;
    playback->request->guest_call = NULL;
    playback->settled = playback->has_waited && display->settled;
    playback->is_restless |= !display->settled;
    /* What comes next will meet the same fault if it matters: a screenshot does not need the guest. */
    advance(playback);
}

static void on_input(void *context, const GuestDisplay *display, const Error *error)
{
    Playback *playback = context;
    playback->request->guest_call = NULL;
    if (error && error->code == EIO) {
        fail(playback, error->message);
    } else if (error) {
        respond_guest_error(playback->request, error);
        playback_free(playback);
    } else if (playback->actions[playback->current].kind == ACTION_LOCATE) {
        Point pointer = scale_to_picture(&playback->scale, (Point){display->x, display->y});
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
        complete(playback, json_pack("{sb so sb}", "ok", true, "screenshot", render_base64(bytes, size), "settled",
                                     playback->settled));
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

/* Returns false if there is nothing to wait for. */
static bool start_settling(Playback *playback)
{
    Hypervisor *hypervisor = playback->request->api->parts.hypervisor;
    Guest *guest = hypervisor->guest(hypervisor, playback->machine);
    if (!guest || playback->has_waited || playback->settle_ms == 0)
        return false;
    playback->has_waited = true;
    playback->focus_may_move = false;
    playback->request->guest_call = guest_settle(
        guest, (GuestStep){GUEST_SETTLE, STILL_FOR_RESULT_MS, playback->settle_ms, NULL}, on_settled, playback);
    return true;
}

/* These return false if they have answered the request instead. */

static bool start_screenshot(Playback *playback, const Action *action)
{
    Hypervisor *hypervisor = playback->request->api->parts.hypervisor;
    playback->is_shooting = !start_settling(playback);
    if (playback->is_shooting)
        hypervisor->screenshot(hypervisor, playback->machine, &action->shot, on_screenshot, playback);
    return true;
}

static bool start_input(Playback *playback, const Action *action)
{
    Request *request = playback->request;
    Guest *guest = request_guest(request);
    if (!guest)
        return false;
    if (playback->focus_may_move) {
        playback->focus_may_move = false;
        int limit_ms = MAX(playback->is_restless ? 0 : playback->settle_ms, BRIEF_SETTLE_MS);
        request->guest_call =
            guest_settle(guest, (GuestStep){GUEST_SETTLE, STILL_FOR_INPUT_MS, limit_ms, NULL}, on_settled, playback);
        return true;
    }
    playback->focus_may_move = action->may_move_focus;
    if (action->step_count > 0)
        playback->has_waited = playback->settled = false;
    request->guest_call = guest_input(guest, action->steps, action->step_count, on_input, playback);
    return true;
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
    playback->has_waited = playback->settled = false;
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
        if (playback->ends_with_wait && start_settling(playback))
            return true;
        respond_json(playback->request, 200,
                     json_pack("{sO sO? sb}", "results", playback->results, "screenshot", playback->screenshot,
                               "settled", playback->settled));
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
    action_read(&(Draft){&fields, &playback->scale, &playback->pointer, &playback->actions[index]});
}

static size_t count_screenshots(const Playback *playback, size_t among)
{
    size_t count = 0;
    for (size_t i = 0; i < among; i++)
        count += playback->actions[i].kind == ACTION_SCREENSHOT;
    return count;
}

/* Reads the actions as far as the first mistake. Returns whether the screen's size mattered. */
static bool read_actions(Playback *playback, Point screen)
{
    Fields *body = &playback->request->body;
    json_t *items = field_json(body, "actions");
    free_actions(playback);
    playback->scale = scale_new(screen, playback->scale.width);
    if (!json_is_array(items) || json_array_size(items) > ACTIONS_MAX)
        field_refuse(body, "actions", "must be a list of at most %d actions", ACTIONS_MAX);
    else
        playback->count = json_array_size(items);
    playback->total = playback->count + playback->ends_with_screenshot;
    playback->actions = memory_zeroed(playback->count + 1, sizeof(Action));
    draft_screenshot(&(Draft){body, &playback->scale, &playback->pointer, &playback->actions[playback->count]});

    bool has_coordinates = false;
    size_t steps = 0;
    for (size_t i = 0; i < playback->count && !body->refusal->code; i++) {
        read_item(playback, body, i, json_array_get(items, i));
        has_coordinates |= playback->actions[i].has_coordinates;
        steps += playback->actions[i].step_count;
        if (steps > STEPS_MAX)
            field_refuse(body, "actions", "may press, release and move at most %d times", STEPS_MAX);
    }
    if (count_screenshots(playback, playback->count) > SCREENSHOTS_MAX)
        field_refuse(body, "actions", "may take at most %d screenshots", SCREENSHOTS_MAX);
    return has_coordinates;
}

static void begin(Playback *playback)
{
    Request *request = playback->request;
    /* A viewer has its frames, and any other screenshot counts as one. */
    if (!request_is_valid(request) ||
        (playback->is_viewer &&
         !(request_take_frames(request, count_screenshots(playback, playback->total)) && watch_grant(playback)))) {
        playback_free(playback);
        return;
    }
    supervisor_count_step(request->target);
    advance(playback);
}

/* A display that does not answer will say so to the first input. */
static void on_measured(void *context, const GuestDisplay *display, const Error *error)
{
    Playback *playback = context;
    playback->request->guest_call = NULL;
    if (error && error->code != EIO) {
        respond_guest_error(playback->request, error);
        playback_free(playback);
        return;
    }
    playback->pointer = (Point){display->x, display->y};
    bool is_known = display->width > 0 && display->height > 0;
    read_actions(playback, is_known ? (Point){display->width, display->height} : playback->scale.screen);
    begin(playback);
}

void run_actions(Request *request)
{
    Fields *body = &request->body;
    const Record *record = resource_record(request->target);
    Playback *playback = NEW(Playback);
    *(Playback **)request_new_job(request, sizeof(Playback *), NULL) = playback;
    request->stop = on_stop;
    playback->request = request;
    TEXT_COPY(playback->machine, record->machine);
    playback->results = json_array();
    playback->is_viewer = request->route->flags & ROUTE_PUBLIC;
    playback->ends_with_screenshot = field_boolean(body, "screenshot", !playback->is_viewer);
    playback->settle_ms =
        (int)field_wait_ms(body, "settle", SETTLE_MAX_MS, playback->is_viewer ? BRIEF_SETTLE_MS : SETTLE_DEFAULT_MS);
    playback->ends_with_wait = field_json(body, "settle");
    playback->scale.width = (int)field_integer(body, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0);
    if (!read_actions(playback, (Point){(int)record->shape.screen_width, (int)record->shape.screen_height})) {
        begin(playback);
        return;
    }

    /* The guest may have changed its resolution, so they are read again once it has said. */
    request->refusal = (Refusal){0};
    Guest *guest = request_guest(request);
    if (guest)
        request->guest_call = guest_input(guest, NULL, 0, on_measured, playback);
    else
        playback_free(playback);
}

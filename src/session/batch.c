/* Batches of actions. All are read before the first runs, and before a screenshot the desktop is given time to show
 * what was done. A lone screenshot is a batch with no actions. */
#include "call.h"

#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "forms/actions.h"

enum {
    SCREENSHOTS_MAX = 16,
    PICTURE_MIB_MAX = 16, /* in all the results */
    STEP_BYTES = 512,     /* as a part of a request to the guest */
    SOON_MS = 10 * 1000,
};

typedef struct Playback {
    SessionCall call;
    ActionBatch batch;
    Script script; /* the batch's actions, and then the closing screenshot */
    size_t count;  /* of those actions */
    Shot closing;

    /* Reading */
    size_t read; /* of the batch's items */
    bool has_asked_screen;
    Scale scale;

    /* Playing */
    size_t current;
    int64_t waited_ms; /* of the current action, once the timer fires */
    size_t picture_bytes;
    size_t wanted_bytes; /* of the charge, with the latest picture */
    bool focus_may_move;
    bool has_waited; /* for a screenshot, since the last input or `wait` */
    bool wait_ran_out;
} Playback;

static void play_next(Playback *playback);

static void clear_playback(SessionCall *call)
{
    Playback *playback = (Playback *)call;
    for (size_t i = 0; i < call->result.action_count; i++) {
        free(call->result.actions[i].error);
        free(call->result.actions[i].picture.bytes);
    }
    script_clear(&playback->script);
    free(call->result.actions);
    free(call->result.picture.bytes);
    json_decref(playback->batch.actions);
}

static void complete(Playback *playback, ActionResult outcome)
{
    SessionResult *result = &playback->call.result;
    if (outcome.error || !playback->script.actions[playback->current].continues)
        result->actions[result->action_count++] = outcome;
    playback->current = outcome.error ? playback->count : playback->current + 1;
    play_next(playback);
}

/* An error is ignored. What comes next will meet it again if it matters, and a screenshot does not need the guest. */
static void on_settled(void *context, const Error *error)
{
    Playback *playback = context;
    const GuestDisplay *display = &playback->call.display;
    playback->call.pending = NULL;
    playback->call.result.settled = playback->has_waited && display->settled;
    playback->wait_ran_out |= !display->settled;
    play_next(playback);
}

static void transcribe(Playback *playback, const Action *action)
{
    Transcript *transcript = &playback->call.result.transcript;
    const GuestDisplay *display = &playback->call.display;
    /* Then no action moves the pointer, so it was where it is now. */
    if (!playback->has_asked_screen)
        transcript->pointer = (Point){display->x, display->y};
    transcript->screen = display->width > 0 ? (Point){display->width, display->height} : playback->scale.screen;
    transcript_input(transcript, action->steps, action->step_count);
}

static void on_input(void *context, const Error *error)
{
    Playback *playback = context;
    const GuestDisplay *display = &playback->call.display;
    const Action *action = &playback->script.actions[playback->current];
    playback->call.pending = NULL;
    if (!error && playback->call.is_step)
        transcribe(playback, action);
    if (error && error->code != EIO)
        call_end(context, error);
    else if (error)
        complete(playback, (ActionResult){.error = text_new("%s", error->message)});
    else
        complete(playback, (ActionResult){.has_pointer = action->kind == ACTION_LOCATE,
                                          .pointer = scale_to_units(&playback->scale, action->units,
                                                                    (Point){display->x, display->y})});
}

static int on_waited(sd_event_source *source, uint64_t usec, void *userdata)
{
    Playback *playback = userdata;
    playback->call.timer = sd_event_source_disable_unref(playback->call.timer);
    if (playback->waited_ms < playback->script.actions[playback->current].wait_ms) {
        play_next(playback);
    } else {
        playback->waited_ms = 0;
        complete(playback, (ActionResult){0});
    }
    return 0;
}

static size_t size_in_base64(size_t size)
{
    return howmany(size, 3) * 4;
}

static Bytes keep_picture(Playback *playback, const void *bytes, size_t size)
{
    SessionCall *call = &playback->call;
    playback->picture_bytes += size;
    charge_set(call->session.charge, &call->kept, size_in_base64(playback->picture_bytes));
    return (Bytes){memory_duplicate(bytes, size), size};
}

/* It is charged ahead, or all who wait would take theirs again for the same room. */
static void retake_screenshot(void *context)
{
    Playback *playback = context;
    SessionCall *call = context;
    call->awaits_room = false;
    charge_set(call->session.charge, &call->kept, playback->wanted_bytes);
    play_next(playback);
}

/* Whether the actions that are left ask for only brief waits. */
static bool ends_soon(const Playback *playback)
{
    int64_t ms = 0;
    const Action *actions = playback->script.actions;
    for (const Action *action = actions + playback->current; action < actions + playback->count; action++) {
        ms += action->wait_ms;
        for (size_t i = 0; i < action->step_count; i++)
            ms += action->steps[i].kind == GUEST_PAUSE ? action->steps[i].value : 0;
    }
    return ms <= SOON_MS;
}

/* A picture's size is not known until it has been taken. With no room it is dropped, and taken again later. */
static bool waits_for_room(Playback *playback, size_t size)
{
    SessionCall *call = &playback->call;
    Charge *charge = call->session.charge;
    playback->wanted_bytes = size_in_base64(playback->picture_bytes + size);
    call->awaits_room =
        !charge_try(charge, &call->kept, playback->wanted_bytes, &(Refusal){0}) &&
        !(ends_soon(playback) ? charge_may_finish : charge_may_grow)(charge, retake_screenshot, playback);
    return call->awaits_room;
}

static void on_screenshot(void *context, const void *bytes, size_t size, const Error *error)
{
    Playback *playback = context;
    SessionCall *call = context;
    call->awaits_screenshot = false;
    if (call->is_cancelled) {
        session_cancel(call);
    } else if (error || call->drops_output) {
        call_end(call, error);
    } else if (waits_for_room(playback, size)) {
        return;
    } else if (playback->current == playback->count) {
        call->result.picture = keep_picture(playback, bytes, size);
        playback->current++;
        play_next(playback);
    } else if (playback->picture_bytes + size > (size_t)PICTURE_MIB_MAX << 20) {
        complete(playback, (ActionResult){.error = text_new(
                                              "a batch's pictures may take %d MiB. Ask for fewer, or a smaller width.",
                                              PICTURE_MIB_MAX)});
    } else {
        complete(playback,
                 (ActionResult){.picture = keep_picture(playback, bytes, size),
                                .is_zoomed = playback->script.actions[playback->current].shot.region.width > 0,
                                .settled = call->result.settled});
    }
}

static void start_settling(Playback *playback, Guest *guest, int still_ms, int limit_ms)
{
    playback->focus_may_move = false;
    playback->call.pending = guest_settle(guest, (GuestStep){GUEST_SETTLE, still_ms, limit_ms, NULL},
                                          &playback->call.display, on_settled, playback);
}

/* Returns false if there is nothing to wait for. */
static bool settle_for_result(Playback *playback)
{
    Guest *guest = call_find_guest(&playback->call);
    if (!guest || playback->has_waited || playback->batch.settle_ms == 0)
        return false;
    playback->has_waited = true;
    start_settling(playback, guest, STILL_FOR_RESULT_MS, playback->batch.settle_ms);
    guest_fail_if_frozen(playback->call.pending);
    return true;
}

static void start_screenshot(Playback *playback, const Action *action)
{
    Hypervisor *hypervisor = playback->call.session.sessions->hypervisor;
    playback->call.awaits_screenshot = !settle_for_result(playback);
    if (playback->call.awaits_screenshot)
        hypervisor->screenshot(hypervisor, playback->call.machine, &action->shot, on_screenshot, playback);
}

static void start_input(Playback *playback, const Action *action)
{
    Guest *guest = call_guest(&playback->call);
    if (guest && playback->focus_may_move) {
        start_settling(playback, guest, STILL_FOR_INPUT_MS,
                       MAX(playback->wait_ran_out ? 0 : playback->batch.settle_ms, WIRE_BRIEF_SETTLE_MS));
    } else if (guest) {
        playback->focus_may_move = action->may_move_focus;
        if (action->step_count > 0)
            playback->has_waited = playback->call.result.settled = false;
        playback->call.pending =
            guest_input(guest, action->steps, action->step_count, &playback->call.display, on_input, playback);
    }
}

/* A second at a time, so that it notices what becomes of the desktop. */
static void start_wait(Playback *playback, const Action *action)
{
    SessionCall *call = &playback->call;
    int64_t ms = MIN(action->wait_ms - playback->waited_ms, SECOND_MS);
    playback->waited_ms += ms;
    playback->has_waited = call->result.settled = false;
    sd_event_add_time_relative(call->session.sessions->event, &call->timer, CLOCK_MONOTONIC, (uint64_t)ms * 1000, 1,
                               on_waited, playback);
    (void)memory_checked(call->timer);
}

static void play_next(Playback *playback)
{
    SessionCall *call = &playback->call;
    const Action *action = &playback->script.actions[playback->current];
    if (call->session.is_current && !call->session.is_current(call->session.context, call->machine)) {
        call_end(call, &(Error){.code = ECANCELED});
    } else if (playback->current == playback->count + playback->batch.ends_with_screenshot) {
        if (!playback->batch.ends_with_wait || !settle_for_result(playback))
            call_end(call, NULL);
    } else if (action->kind == ACTION_SCREENSHOT) {
        start_screenshot(playback, action);
    } else if (action->kind == ACTION_WAIT) {
        start_wait(playback, action);
    } else {
        start_input(playback, action);
    }
}

static void start_playing(Playback *playback)
{
    playback->count = playback->script.count;
    *script_add(&playback->script) = (Action){.kind = ACTION_SCREENSHOT, .shot = playback->closing};
    play_next(playback);
}

static void on_screen_known(void *context, const Error *error);

/* Reads on from where it stopped, and then starts playing. The guest may have changed its resolution, so reading stops
 * at the first action that needs the screen, until the guest has described it. */
static void read_actions(Playback *playback)
{
    SessionCall *call = &playback->call;
    Fields list = {.refusal = &call->result.refusal};
    for (; playback->read < json_array_size(playback->batch.actions) && !list.refusal->code; playback->read++) {
        json_t *item = json_array_get(playback->batch.actions, playback->read);
        if (!playback->has_asked_screen && action_needs_screen(item)) {
            playback->has_asked_screen = true;
            Guest *guest = call_guest(call);
            call->pending =
                guest ? guest_input(guest, NULL, 0, &playback->call.display, on_screen_known, playback) : NULL;
            return;
        }
        char name[NAME_SIZE];
        action_read(&playback->script, &playback->scale, TEXT_FORMAT(name, "actions[%zu]", playback->read), item,
                    list.refusal);
        if (playback->script.step_count > SCRIPT_STEPS_MAX)
            field_refuse(&list, "actions", "may press, release and move at most %d times", SCRIPT_STEPS_MAX);
    }

    size_t screenshots = 0;
    for (size_t i = 0; i < playback->script.count; i++)
        screenshots += playback->script.actions[i].kind == ACTION_SCREENSHOT;
    if (screenshots > SCREENSHOTS_MAX)
        field_refuse(&list, "actions", "may take at most %d screenshots", SCREENSHOTS_MAX);
    if (list.refusal->code)
        call_end(call, NULL);
    else if (call_reserve(call, playback->script.step_count * STEP_BYTES) &&
             call_begin_step(call, &(SessionStep){STEP_ACTIONS, screenshots + playback->batch.ends_with_screenshot}))
        start_playing(playback);
}

/* A display that does not answer (EIO) will say so to the first input. */
static void on_screen_known(void *context, const Error *error)
{
    Playback *playback = context;
    const GuestDisplay *display = &playback->call.display;
    playback->call.pending = NULL;
    playback->call.result.transcript.pointer = playback->script.pointer = (Point){display->x, display->y};
    if (display->width > 0 && display->height > 0)
        playback->scale =
            scale_new((Point){display->width, display->height}, playback->batch.width, playback->batch.grid);
    if (error && error->code != EIO)
        call_end(context, error);
    else
        read_actions(playback);
}

static Playback *playback_new(const Session *session, const ActionBatch *batch, const Shot *closing,
                              const SessionHandlers *handlers)
{
    Playback *playback = call_new(session, sizeof(Playback), handlers);
    playback->call.clear = clear_playback;
    playback->batch = *batch;
    playback->closing = *closing;
    playback->call.result.actions =
        memory_zeroed(json_array_size(json_incref(batch->actions)) + 1, sizeof(ActionResult));
    return playback;
}

SessionCall *session_act(const Session *session, const ActionBatch *batch, const SessionHandlers *handlers)
{
    Playback *playback = playback_new(session, batch, &(Shot){.format = PICTURE_PNG, .width = batch->width}, handlers);
    playback->scale = scale_new(batch->screen, batch->width, batch->grid);
    read_actions(playback);
    return &playback->call;
}

SessionCall *session_screenshot(const Session *session, const Shot *shot, int settle_ms,
                                const SessionHandlers *handlers)
{
    Playback *playback =
        playback_new(session, &(ActionBatch){.settle_ms = settle_ms, .ends_with_screenshot = true}, shot, handlers);
    start_playing(playback);
    return &playback->call;
}

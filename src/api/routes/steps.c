#include "steps.h"

#include <inttypes.h>

#include "../auth/auth.h"
#include "../show.h"

typedef struct RecordedStep {
    Entry entry;
    int64_t began_ms; /* of CLOCK_MONOTONIC: the supervisor's clock is not read as a step ends */
    Refusal cut;
} RecordedStep;

static bool is_viewers(const Request *request)
{
    return request->route->flags & PUBLIC;
}

/* A transfer and a terminal have parameters in place of a body. */
static json_t *render_request(const Request *request)
{
    if (request->route->body)
        return json_incref(request->body.object);
    json_t *parameters = json_object();
    const char *name;
    json_t *values;
    json_object_foreach (request->query.object, name, values)
        json_object_set(parameters, name, json_array_get(values, 0));
    json_object_del(parameters, "workspace");
    return parameters;
}

void step_record(Request *request, const LeaseRecord *desktop, StepKind kind)
{
    RecordedStep *step = request->step = request_allocate(request, sizeof(RecordedStep));
    step->began_ms = clock_ms(CLOCK_MONOTONIC);
    step->entry = recorder_entry(ENTRY_BEGIN, desktop);
    StepRow *row = &step->entry.step;
    row->kind = kind;
    row->by_viewer = is_viewers(request);
    row->at_ms = request_now_ms(request);
    TEXT_COPY(row->operation, request->route->id);
    AUTO_FREE char *text = step->entry.text = render_dump(render_request(request));
    recorder_add(request->api->parts.recorder, &step->entry);
}

void step_note_cut(Request *request, const Refusal *why)
{
    if (request->step)
        request->step->cut = *why;
}

typedef struct Ending {
    const Request *request;
    const SessionResult *result;
    const Refusal *failure; /* or NULL */
} Ending;

static json_t *show_played(const void *subject)
{
    const ActionResult *it = subject;
    const Member members[] = {
        {"ok", AS_BOOLEAN(!it->error)},
        {"error", AS_TEXT(it->error), ONLY_IF(it->error)},
        {"x", AS_INTEGER(it->pointer.x), ONLY_IF(it->has_pointer && !it->error)},
        {"y", AS_INTEGER(it->pointer.y), ONLY_IF(it->has_pointer && !it->error)},
        {"screenshot", AS_TEXT(""), "The path of its picture", ONLY_IF(false)}, /* show_step adds it */
        {"settled", AS_BOOLEAN(it->settled), ONLY_IF(it->picture.bytes)},
    };
    return OBJECT(NULL, NULL, members);
}

static json_t *render_played(const SessionResult *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < result->action_count; i++)
        json_array_append_new(list, show_played(&result->actions[i]));
    return list;
}

static json_t *show_failure(const Refusal *it)
{
    const Member members[] = {{"code", AS_TEXT(refusal_forms[it->code].code)}, {"message", AS_TEXT(it->message)}};
    return OBJECT(NULL, NULL, members);
}

#define TAIL(stream) \
    AS_JSON(render_bytes_as_text(byte_queue_front(&result->transcript.tails[stream]), \
                                 result->transcript.tails[stream].size), \
            schema_of("string"))

static json_t *show_ending(const Ending *it)
{
    const SessionResult *result = it ? it->result : NULL;
    StepKind kind = it ? it->request->step->entry.step.kind : 0;
    bool is_command = it && kind == STEP_EXEC && it->request->route->body;
    bool has_exited = is_command && !it->failure;
    bool runs_on = has_exited && json_is_true(json_object_get(it->request->body.object, "background"));
    const Member members[] = {
        {"error", AS_JSON(it->failure ? show_failure(it->failure) : json_null(), show_failure(NULL)),
         "Why it failed or was cut short. The rest is then as far as it got", ONLY_IF(it->failure)},
        {"results", AS_LIST(render_played(result), show_played), "Of actions", ONLY_IF(kind == STEP_ACTIONS)},
        {"settled", AS_BOOLEAN(result->settled), ONLY_IF(kind == STEP_ACTIONS && !it->failure)},
        {"exit_code", INTEGER_IF(!runs_on || result->exit.code, result->exit.code), ONLY_IF(has_exited)},
        {"timed_out", AS_BOOLEAN(result->exit.timed_out), ONLY_IF(has_exited)},
        {"stdout", TAIL(GUEST_STDOUT), "The last 64 KiB, as text", ONLY_IF(is_command)},
        {"stderr", TAIL(GUEST_STDERR), ONLY_IF(is_command)},
        {"truncated", AS_BOOLEAN(result->transcript.is_tail_cut), ONLY_IF(is_command)},
        {"size_bytes", AS_INTEGER(result->sent), "Of an upload, whose contents are not kept",
         ONLY_IF(kind == STEP_FILE)},
    };
    return OBJECT("StepResult", NULL, members);
}

static json_t *show_gesture(const void *subject)
{
    const Gesture *it = subject;
    const char *const *types =
        WORDS([GESTURE_MOVE] = "move", [GESTURE_CLICK] = "click", [GESTURE_DRAG] = "drag", [GESTURE_PRESS] = "press",
              [GESTURE_RELEASE] = "release", [GESTURE_SCROLL] = "scroll");
    const char *const *buttons =
        WORDS("", "left", "middle", "right", "wheel_up", "wheel_down", "wheel_left", "wheel_right", "back", "forward");
    const Member members[] = {
        {"type", AS_WORD(types[it->kind], types), "A `press` or a `release` has its other half in another step"},
        {"button", AS_WORD(buttons[it->button], buttons)},
        {"count", AS_INTEGER(it->count), "Of clicks or notches"},
        {"x", AS_INTEGER(it->at.x)},
        {"y", AS_INTEGER(it->at.y)},
        {"to_x", AS_INTEGER(it->to.x), "Where a drag ended; otherwise the same"},
        {"to_y", AS_INTEGER(it->to.y)},
    };
    return OBJECT("Gesture", NULL, members);
}

static char *dump_outcome(const Ending *ending)
{
    const Transcript *transcript = &ending->result->transcript;
    const Shape shape = {.screen_width = transcript->screen.x, .screen_height = transcript->screen.y};
    json_t *gestures = json_array();
    for (size_t i = 0; i < transcript->gesture_count; i++)
        json_array_append_new(gestures, show_gesture(&transcript->gestures[i]));
    return render_dump(json_pack("{so so so*}", "result", show_ending(ending), "pointer", gestures, "screen",
                                 transcript->screen.x ? show_screen(&shape) : NULL));
}

static void add_picture(Entry *entry, int place, bool is_zoomed, Bytes picture)
{
    if (picture.bytes)
        entry->pictures[entry->picture_count++] = (Picture){place, is_zoomed, PICTURE_PNG, picture.bytes, picture.size};
}

void step_record_end(void *context, const SessionResult *result)
{
    const Request *request = context;
    const RecordedStep *step = request->step;
    if (!step)
        return;
    const Refusal *failure = result->is_cancelled ? &step->cut : result->refusal.code ? &result->refusal : NULL;
    Entry entry = step->entry;
    entry.kind = ENTRY_FINISH;
    entry.step.ended_at_ms = entry.step.at_ms + clock_ms(CLOCK_MONOTONIC) - step->began_ms;
    AUTO_FREE char *text = entry.text = dump_outcome(&(Ending){request, result, failure});
    AUTO_FREE Picture *pictures = entry.pictures = memory_zeroed(result->action_count + 1, sizeof(Picture));
    /* The client of a step that failed got none. */
    for (size_t i = 0; i < result->action_count && !failure; i++)
        add_picture(&entry, (int)i, result->actions[i].is_zoomed, result->actions[i].picture);
    if (!failure)
        add_picture(&entry, PLACE_CLOSING, false, result->picture);
    recorder_add(request->api->parts.recorder, &entry);
}

void step_record_picture(Request *request, PictureFormat format, Bytes picture)
{
    const Lease *desktop = supervisor_find_lease(request->supervisor, request->target_id);
    if (!desktop || !desktop_is_recording(desktop) || request->is_abandoned)
        return;
    const Grant *grant = is_viewers(request) ? grant_find(request) : NULL;
    if (!request->uses_target && !(grant && grant->control))
        return;
    Entry entry = recorder_entry(ENTRY_PICTURE, lease_record(desktop));
    entry.step.by_viewer = is_viewers(request);
    entry.pictures = &(Picture){PLACE_AFTER, false, format, picture.bytes, picture.size};
    entry.picture_count = 1;
    recorder_add(request->api->parts.recorder, &entry);
}

/* Showing one again */

json_t *render_picture_path(int64_t episode, const char *name)
{
    return *name ? json_sprintf("/v1/episodes/%" PRId64 "/pictures/%s", episode, name) : json_null();
}

static json_t *path_at(const StepRow *step, const json_t *details, int place)
{
    char key[NAME_SIZE];
    const char *name =
        json_string_value(json_object_get(json_object_get(details, "pictures"), TEXT_FORMAT(key, "%d", place)));
    return render_picture_path(step->episode, name ? name : "");
}

static json_t *render_result(const StepRow *step, const json_t *details, json_t *result)
{
    size_t index;
    json_t *played;
    json_array_foreach (json_object_get(result, "results"), index, played) {
        json_auto_t *path = path_at(step, details, (int)index);
        if (json_is_string(path))
            json_object_set(played, "screenshot", path);
    }
    return json_incref(result);
}

json_t *show_step(const void *subject)
{
    const StoredStep *stored = subject;
    const StepRow *it = stored ? stored->row : NULL;
    json_auto_t *details = stored ? json_loads(stored->text, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *outcome = json_object_get(details, "outcome");
    json_t *result = json_object_get(outcome, "result");
    json_t *screen = json_object_get(outcome, "screen");
    const char *const *callers = WORDS("client", "viewer");
    const Member members[] = {
        {"episode", AS_INTEGER(it->episode)},
        {"number", AS_INTEGER(it->number), "From 1, within that episode"},
        {"at", AS_TIME(it->at_ms)},
        {"ended_at", TIME_OR_NULL(it->ended_at_ms)},
        {"kind", AS_WORD(step_kind_names[it->kind], step_kind_names)},
        {"operation", AS_TEXT(it->operation), "The `operationId` of its route"},
        {"by", AS_WORD(callers[it->by_viewer], callers)},
        {"request", AS_JSON(json_incref(json_object_get(details, "request")), schema_of("object")),
         "Its body as it was sent, or the parameters of an upload or a terminal"},
        {"result", JSON_IF(result, render_result(it, details, result), show_ending(NULL)),
         "Null while it runs, and if the recording was cut or deskd was killed meanwhile"},
        {"observation", AS_JSON(path_at(it, details, PLACE_BEFORE), schema_or_null(schema_of("string"))),
         "The path of the last whole picture that its caller got before it"},
        {"screenshot", AS_JSON(path_at(it, details, PLACE_CLOSING), schema_or_null(schema_of("string"))),
         "The path of the very picture that it answered with"},
        {"screen", JSON_IF(screen, json_incref(screen), show_screen(NULL)), "Null unless it played input"},
        {"pointer", AS_LIST(result ? json_incref(json_object_get(outcome, "pointer")) : json_array(), show_gesture),
         "What the pointer did, in that screen's pixels"},
    };
    return OBJECT("Step", NULL, members);
}

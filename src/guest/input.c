#include <string.h>
#include <sys/param.h>

#include <deskd/timestamp.h>

#include "call.h"

enum {
    CHARACTER_MS = 100, /* far more than a slow program needs to take one */
    COORDINATE_MAX = INT16_MAX,
    SETTLE_GRACE_MS = 500, /* for the answer of an agent that has reached the limit itself */
};

/* Other callers' input may come first. */
#define QUEUE_MS (5 * MINUTE_MS)

typedef struct InputState {
    GuestInputDone done;
    void *context;
} InputState;

static const char *const step_names[] = {
    [GUEST_MOVE] = "move",   [GUEST_BUTTON] = "button", [GUEST_KEY] = "key",       [GUEST_TYPE] = "type",
    [GUEST_PAUSE] = "pause", [GUEST_SETTLE] = "settle", [GUEST_FINISH] = "finish",
};

static int coordinate(const json_t *result, const char *name)
{
    json_int_t value = json_integer_value(json_object_get(result, name));
    return (int)MAX(0, MIN(value, COORDINATE_MAX));
}

static void on_end(void *state, json_t *result, const Error *error)
{
    const InputState *input = state;
    const GuestDisplay display = {coordinate(result, "x"), coordinate(result, "y"), coordinate(result, "width"),
                                  coordinate(result, "height"), json_is_true(json_object_get(result, "settled"))};
    input->done(input->context, &display, error);
}

static GuestCall *start(Guest *guest, CallSpec spec, const GuestStep *steps, size_t count, InputState state)
{
    spec.verb = "input";
    spec.state = &state;
    spec.state_size = sizeof(state);
    spec.end = on_end;
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const GuestStep *step = &steps[i];
        json_array_append_new(list, step->kind == GUEST_TYPE
                                        ? json_pack("[ss]", step_names[step->kind], step->text)
                                        : json_pack("[sii]", step_names[step->kind], step->value, step->extra));
        if (step->kind == GUEST_TYPE)
            spec.timeout_ms += (int64_t)strlen(step->text) * CHARACTER_MS;
        else if (step->kind == GUEST_PAUSE)
            spec.timeout_ms += step->value;
        else if (step->kind == GUEST_SETTLE || step->kind == GUEST_FINISH)
            spec.timeout_ms += step->extra;
    }
    spec.request = json_array_size(list) == count ? json_pack("{sO}", "steps", list) : NULL;
    return call_start(guest, &spec);
}

GuestCall *guest_input(Guest *guest, const GuestStep *steps, size_t count, GuestInputDone done, void *context)
{
    return start(guest, (CallSpec){.timeout_ms = QUEUE_MS}, steps, count, (InputState){done, context});
}

GuestCall *guest_settle(Guest *guest, GuestStep wait, GuestInputDone done, void *context)
{
    return start(guest, (CallSpec){.timeout_ms = SETTLE_GRACE_MS, .is_punctual = true}, &wait, 1,
                 (InputState){done, context});
}

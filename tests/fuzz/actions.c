/* Actions in the vendors' forms, one on each line. One that is accepted stays on the screen. */
#include "fuzz.h"

#include <string.h>

#include <deskd/memory.h>

#include "../../src/session/forms/actions.h"

static const Point screen = {1280, 800};

static void check_step(const GuestStep *step)
{
    assert(step->value >= 0 && step->extra >= 0);
    if (step->kind == GUEST_MOVE)
        assert(step->value < screen.x && step->extra < screen.y);
    if (step->kind == GUEST_BUTTON)
        assert(step->value >= BUTTON_LEFT && step->value <= BUTTON_FORWARD);
    if (step->kind == GUEST_KEY)
        assert(step->value > 0);
    if (step->kind == GUEST_PAUSE)
        assert(step->value <= ACTION_DURATION_MAX_S * 1000);
    if (step->kind == GUEST_TYPE)
        assert(strlen(step->text) <= 64 * 1024);
}

static void check_action(const Action *action)
{
    for (size_t i = 0; i < action->step_count; i++)
        check_step(&action->steps[i]);
    const Region *region = &action->shot.region;
    assert(action->wait_ms >= 0 && action->wait_ms <= ACTION_DURATION_MAX_S * 1000);
    assert(region->x >= 0 && region->width >= 0 && region->x + region->width <= screen.x);
    assert(region->y >= 0 && region->height >= 0 && region->y + region->height <= screen.y);
}

static int count_keys_held(const Script *script)
{
    int held = 0;
    for (const Action *action = script->actions; action < script->actions + script->count; action++)
        for (size_t i = 0; i < action->step_count; i++)
            held += action->steps[i].kind != GUEST_KEY ? 0 : action->steps[i].extra ? 1 : -1;
    return held;
}

static void read_at_scale(json_t *item, Scale scale)
{
    Refusal refusal = {0};
    Script script = {0};
    action_read(&script, &scale, "item", item, &refusal);
    assert(!refusal.code || (refusal.code == REFUSAL_INVALID_REQUEST && *refusal.message));
    for (size_t i = 0; i < script.count && !refusal.code; i++)
        check_action(&script.actions[i]);
    /* Only Gemini and pyautogui can press a key without releasing it. */
    bool may_hold = json_is_string(item) || (json_object_get(item, "name") && !json_object_get(item, "input"));
    assert(refusal.code || may_hold || script.step_count > SCRIPT_STEPS_MAX || count_keys_held(&script) == 0);
    assert(!script.actions[script.count - 1].continues);
    script_clear(&script);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const int widths[] = {0, 333, 4096};
    static const int grids[] = {0, 0, 1000};
    AUTO_FREE char *text = memory_checked(strndup((const char *)bytes, size));
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *item = *line == '{' ? json_loads(line, JSON_ALLOW_NUL, NULL) : json_string(line);
        for (size_t i = 0; item && i < ARRAY_LENGTH(widths); i++)
            read_at_scale(item, scale_new(screen, widths[i], grids[i]));
    }
    return 0;
}

/* Actions in Anthropic's and OpenAI's forms, one on each line. One that is accepted stays on the screen. */
#include "fuzz.h"

#include <string.h>

#include <deskd/memory.h>

#include "../../src/session/draft.h"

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
        assert(step->text);
}

static void check_action(const Action *action)
{
    int keys_held = 0;
    for (size_t i = 0; i < action->step_count; i++) {
        check_step(&action->steps[i]);
        if (action->steps[i].kind == GUEST_KEY)
            keys_held += action->steps[i].extra ? 1 : -1;
    }
    const Region *region = &action->shot.region;
    assert(keys_held == 0 && action->wait_ms >= 0 && action->wait_ms <= ACTION_DURATION_MAX_S * 1000);
    assert(region->x >= 0 && region->width >= 0 && region->x + region->width <= screen.x);
    assert(region->y >= 0 && region->height >= 0 && region->y + region->height <= screen.y);
}

static void read_at_width(json_t *item, int width)
{
    Refusal refusal = {0};
    Action action = {0};
    Scale scale = scale_new(screen, width);
    Fields fields = fields_open(item, &refusal);
    action_read(&(Draft){&fields, &scale, &(Point){0}, &action});
    if (refusal.code)
        assert(refusal.code == REFUSAL_INVALID_REQUEST && *refusal.message);
    else
        check_action(&action);
    fields_clear(&fields);
    free(action.steps);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const int widths[] = {0, 333, 4096};
    AUTO_FREE char *text = memory_checked(strndup((const char *)bytes, size));
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *item = json_loads(line, JSON_ALLOW_NUL, NULL);
        for (size_t i = 0; json_is_object(item) && i < ARRAY_LENGTH(widths); i++)
            read_at_width(item, widths[i]);
    }
    return 0;
}

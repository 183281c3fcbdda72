/* What a step did, for whoever records it. Gestures come from the input that was played, so they are the same for every
 * vendor's form of an action. */
#include "call.h"

#include <sys/param.h>

#include <deskd/memory.h>

#include "forms/actions.h"

enum {
    GESTURES_MAX = 512
};

/* NULL unless it is of that kind and button. */
static Gesture *latest(const Transcript *transcript, GestureKind kind, int button)
{
    Gesture *gesture = transcript->gesture_count > 0 ? &transcript->gestures[transcript->gesture_count - 1] : NULL;
    return gesture && gesture->kind == kind && gesture->button == button ? gesture : NULL;
}

static bool is_at(const Gesture *gesture, Point point)
{
    return gesture->at.x == point.x && gesture->at.y == point.y;
}

static void add(Transcript *transcript, GestureKind kind, int button)
{
    Gesture *same = kind == GESTURE_CLICK || kind == GESTURE_SCROLL ? latest(transcript, kind, button) : NULL;
    if (same && is_at(same, transcript->pointer)) {
        same->count++;
        return;
    }
    transcript->gestures = memory_resize(transcript->gestures, transcript->gesture_count + 1, sizeof(Gesture));
    transcript->gestures[transcript->gesture_count++] =
        (Gesture){kind, button, 1, transcript->pointer, transcript->pointer};
}

static void release(Transcript *transcript, int button)
{
    Gesture *press = latest(transcript, GESTURE_PRESS, button);
    if (!press) {
        add(transcript, GESTURE_RELEASE, button);
    } else if (is_at(press, transcript->pointer)) {
        transcript->gesture_count--;
        add(transcript, GESTURE_CLICK, button);
    } else {
        press->kind = GESTURE_DRAG;
        press->to = transcript->pointer;
    }
}

void transcript_input(Transcript *transcript, const GuestStep *steps, size_t count)
{
    for (const GuestStep *step = steps; step < steps + count && transcript->gesture_count < GESTURES_MAX; step++) {
        if (step->kind != GUEST_MOVE && step->kind != GUEST_BUTTON)
            continue;
        transcript->gesture_count -= latest(transcript, GESTURE_MOVE, 0) != NULL;
        bool is_wheel = step->value >= BUTTON_WHEEL_UP && step->value <= BUTTON_WHEEL_RIGHT;
        if (step->kind == GUEST_MOVE) {
            transcript->pointer = (Point){step->value, step->extra};
            add(transcript, GESTURE_MOVE, 0);
        } else if (step->extra) {
            add(transcript, is_wheel ? GESTURE_SCROLL : GESTURE_PRESS, step->value);
        } else if (!is_wheel) {
            release(transcript, step->value);
        }
    }
}

size_t transcript_output(Transcript *transcript, GuestStream stream, const void *bytes, size_t size)
{
    ByteQueue *tail = &transcript->tails[stream];
    byte_queue_append(tail, bytes, size);
    transcript->is_tail_cut |= tail->size > SHELL_TAIL_BYTES;
    byte_queue_drop(tail, tail->size - MIN(tail->size, SHELL_TAIL_BYTES));
    return transcript->tails[GUEST_STDOUT].size + transcript->tails[GUEST_STDERR].size;
}

void transcript_clear(Transcript *transcript)
{
    free(transcript->gestures);
    byte_queue_clear(&transcript->tails[GUEST_STDOUT]);
    byte_queue_clear(&transcript->tails[GUEST_STDERR]);
}

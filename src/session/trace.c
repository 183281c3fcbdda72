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
static Gesture *latest(const Trace *trace, GestureKind kind, int button)
{
    Gesture *gesture = trace->gesture_count > 0 ? &trace->gestures[trace->gesture_count - 1] : NULL;
    return gesture && gesture->kind == kind && gesture->button == button ? gesture : NULL;
}

static bool is_at(const Gesture *gesture, Point point)
{
    return gesture->at.x == point.x && gesture->at.y == point.y;
}

static void add(Trace *trace, GestureKind kind, int button)
{
    Gesture *same = kind == GESTURE_CLICK || kind == GESTURE_SCROLL ? latest(trace, kind, button) : NULL;
    if (same && is_at(same, trace->pointer)) {
        same->count++;
        return;
    }
    trace->gestures = memory_resize(trace->gestures, trace->gesture_count + 1, sizeof(Gesture));
    trace->gestures[trace->gesture_count++] = (Gesture){kind, button, 1, trace->pointer, trace->pointer};
}

static void release(Trace *trace, int button)
{
    Gesture *press = latest(trace, GESTURE_PRESS, button);
    if (!press) {
        add(trace, GESTURE_RELEASE, button);
    } else if (is_at(press, trace->pointer)) {
        trace->gesture_count--;
        add(trace, GESTURE_CLICK, button);
    } else {
        press->kind = GESTURE_DRAG;
        press->to = trace->pointer;
    }
}

void trace_input(Trace *trace, const GuestStep *steps, size_t count)
{
    for (const GuestStep *step = steps; step < steps + count && trace->gesture_count < GESTURES_MAX; step++) {
        if (step->kind != GUEST_MOVE && step->kind != GUEST_BUTTON)
            continue;
        trace->gesture_count -= latest(trace, GESTURE_MOVE, 0) != NULL;
        bool is_wheel = step->value >= BUTTON_WHEEL_UP && step->value <= BUTTON_WHEEL_RIGHT;
        if (step->kind == GUEST_MOVE) {
            trace->pointer = (Point){step->value, step->extra};
            add(trace, GESTURE_MOVE, 0);
        } else if (step->extra) {
            add(trace, is_wheel ? GESTURE_SCROLL : GESTURE_PRESS, step->value);
        } else if (!is_wheel) {
            release(trace, step->value);
        }
    }
}

size_t trace_output(Trace *trace, GuestStream stream, const void *bytes, size_t size)
{
    ByteQueue *tail = &trace->tails[stream];
    byte_queue_append(tail, bytes, size);
    trace->is_tail_cut |= tail->size > SHELL_TAIL_BYTES;
    byte_queue_drop(tail, tail->size - MIN(tail->size, SHELL_TAIL_BYTES));
    return trace->tails[GUEST_STDOUT].size + trace->tails[GUEST_STDERR].size;
}

void trace_clear(Trace *trace)
{
    free(trace->gestures);
    byte_queue_clear(&trace->tails[GUEST_STDOUT]);
    byte_queue_clear(&trace->tails[GUEST_STDERR]);
}

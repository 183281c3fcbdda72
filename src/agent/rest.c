#include "rest.h"

#include <string.h>

#include "loop.h"

enum {
    /* An idle program still has timers. */
    IDLE_PERCENT = 15,
    SURVEY_EVERY_MS = 500,
};

void rest_disturb(Rest *rest)
{
    rest->sample_count = 0;
    rest->is_reached = false;
}

static void survey(Rest *rest)
{
    if (program_survey(&rest->program))
        rest_disturb(rest);
    rest->surveyed_at_ms = loop_now_ms();
}

static Sample measure(Rest *rest)
{
    rest->cpu_ns += program_take_cpu_ns(&rest->program);
    return (Sample){loop_now_ms(), rest->cpu_ns};
}

static bool was_idle_until(const Rest *rest, Sample now)
{
    const Sample *first = &rest->samples[0];
    return rest->sample_count > REST_SAMPLES &&
           now.cpu_ns - first->cpu_ns <= (now.at_ms - first->at_ms) * 1000000 * IDLE_PERCENT / 100;
}

void rest_sample(Rest *rest)
{
    if (loop_now_ms() - rest->surveyed_at_ms >= SURVEY_EVERY_MS)
        survey(rest);
    if (rest->sample_count > REST_SAMPLES)
        memmove(rest->samples, rest->samples + 1, --rest->sample_count * sizeof(Sample));
    Sample now = rest->samples[rest->sample_count++] = measure(rest);
    if (!was_idle_until(rest, now))
        return;

    /* Looking at every thread takes a while, in which one that was passed over may have woken. */
    survey(rest);
    rest->is_reached = rest->sample_count > 0 && !program_is_working(&rest->program, rest->limit_ms) &&
                       was_idle_until(rest, (Sample){now.at_ms, measure(rest).cpu_ns});
}

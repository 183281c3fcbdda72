#include "site.h"

#include <sys/param.h>

#include <deskd/memory.h>

#include "site_protocols.h"

typedef enum Phase {
    PHASE_NEW,
    PHASE_TLS,
    PHASE_HTTP,
    PHASE_OPEN, /* all that follows is cleared */
    PHASE_REFUSED,
} Phase;

struct SiteReader {
    SiteJudge judge;
    void *context;
    Phase phase;
    size_t held;
    HelloReader hello;
    RequestReader request;
    AnswerReader answers;
};

SiteReader *site_reader_new(SiteJudge judge, void *context)
{
    SiteReader *reader = NEW(SiteReader);
    reader->judge = judge;
    reader->context = context;
    return reader;
}

void site_reader_free(SiteReader *reader)
{
    if (reader)
        hello_reader_clear(&reader->hello);
    free(reader);
}

static bool allows_hosts(const SiteReader *reader, const Step *step)
{
    if (!step->hosts[0] && !step->hosts[1])
        return reader->judge(reader->context, NULL, true);
    for (size_t i = 0; i < ARRAY_LENGTH(step->hosts); i++)
        if (step->hosts[i] && !reader->judge(reader->context, step->hosts[i], true))
            return false;
    return true;
}

static Phase phase_after(SiteReader *reader, const Step *step)
{
    if (step->finding == FINDING_UNREADABLE || (step->finding == FINDING_NOT_YET && reader->held == SITE_HEAD_MAX))
        return reader->judge(reader->context, NULL, false) ? PHASE_OPEN : PHASE_REFUSED;
    if (step->finding != FINDING_SITE)
        return reader->phase;
    if (!allows_hosts(reader, step))
        return PHASE_REFUSED;
    if (reader->phase == PHASE_TLS)
        return PHASE_OPEN;
    answer_reader_await(&reader->answers, &reader->request);
    return PHASE_HTTP;
}

bool site_reader_feed(SiteReader *reader, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    if (reader->phase == PHASE_NEW && size > 0)
        reader->phase = *next == TLS_HANDSHAKE ? PHASE_TLS : PHASE_HTTP;
    while (size > 0 && (reader->phase == PHASE_TLS || reader->phase == PHASE_HTTP)) {
        size_t offered = MIN(size, SITE_HEAD_MAX - reader->held);
        Step step = reader->phase == PHASE_TLS ? hello_reader_step(&reader->hello, next, offered)
                                               : request_reader_step(&reader->request, next, offered);
        next += step.taken;
        size -= step.taken;
        reader->held += step.taken;
        reader->phase = phase_after(reader, &step);
        if (reader->phase == PHASE_OPEN || (reader->phase == PHASE_HTTP && step.finding != FINDING_NOT_YET))
            reader->held = 0;
    }
    if (reader->phase == PHASE_REFUSED)
        reader->held += size;
    return reader->phase != PHASE_REFUSED;
}

void site_reader_see_answer(SiteReader *reader, const void *bytes, size_t size)
{
    if (reader->phase == PHASE_HTTP && answer_reader_feed(&reader->answers, bytes, size)) {
        reader->phase = PHASE_OPEN;
        reader->held = 0;
    }
}

size_t site_reader_held(const SiteReader *reader)
{
    return reader->held;
}

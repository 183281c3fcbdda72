#include "senders.h"

#include <inttypes.h>

#include "respond.h"

typedef struct Sender {
    Api *api;
    char id[ID_SIZE];
    char desktop[ID_SIZE];
    int64_t played; /* the number of its last whole batch */
    bool holds;
    sd_event_source *silence;
    Request *request; /* with its `batch`, the one in progress */
    NumberedBatch *batch;
    IndexEntry of_grant;
} Sender;

static const Refusal sender_ended = {
    .code = REFUSAL_CONFLICT,
    .message = "some input may not have arrived: the desktop did not take it, the connection was silent with a button "
               "down, or a newer page took this one's place."};

static void end(Sender *sender)
{
    Api *api = sender->api;
    if (sender->request) {
        sender->batch->sender = NULL;
        request_cut(sender->request, &sender_ended);
    }
    const Lease *desktop = supervisor_find_lease(api->parts.supervisor, sender->desktop);
    if (desktop && (sender->holds || sender->request))
        sessions_release_input(api->parts.sessions, lease_record(desktop)->desktop.machine);
    sd_event_source_disable_unref(sender->silence);
    index_remove(&sender->of_grant);
    free(sender);
}

static Sender *find(const Api *api, const Grant *grant, const char *id)
{
    Sender *sender = index_first(&api->senders, grant->id);
    while (sender && !text_equal(sender->id, id))
        sender = index_next(&sender->of_grant);
    return sender;
}

const char *sender_open(Api *api, const Grant *grant, const char *replaces)
{
    Sender *old = replaces ? find(api, grant, replaces) : NULL;
    if (old || index_count(&api->senders, grant->id) == SENDERS_PER_GRANT_MAX)
        end(old ? old : index_first(&api->senders, grant->id));
    Sender *sender = NEW(Sender);
    sender->api = api;
    id_new(ID_SENDER, sender->id);
    TEXT_COPY(sender->desktop, grant->desktop);
    index_add(&api->senders, grant->id, &sender->of_grant, sender);
    return sender->id;
}

void senders_end(Api *api, const Grant *grant)
{
    for (Sender *sender; (sender = index_first(&api->senders, grant->id));)
        end(sender);
}

static int on_silence(sd_event_source *source, uint64_t usec, void *sender)
{
    end(sender);
    return 0;
}

static void watch_for_silence(Sender *sender)
{
    sender->silence = sd_event_source_disable_unref(sender->silence);
    if (!sender->holds || sender->request)
        return;
    sd_event_add_time_relative(sender->api->parts.event, &sender->silence, CLOCK_MONOTONIC,
                               (uint64_t)SENDER_SILENCE_MS * 1000, 1, on_silence, sender);
    (void)memory_checked(sender->silence);
}

bool sender_begin(Request *request, const Grant *grant, NumberedBatch *batch)
{
    Sender *sender = find(request->api, grant, batch->sender_id);
    if (!sender) {
        respond_refusal(request, &sender_ended);
        return false;
    }
    index_add(&request->api->senders, grant->id, &sender->of_grant, sender);
    int64_t next = sender->played + 1;
    if (batch->sequence == sender->played) {
        respond(request, &(SessionResult){0});
    } else if (batch->sequence != next) {
        respond_error(request, REFUSAL_CONFLICT, "this sender's next batch is %" PRId64 ", not %" PRId64 ".", next,
                      batch->sequence);
    } else if (sender->request) {
        respond_error(request, REFUSAL_RATE_LIMITED, "batch %" PRId64 " is still being played. Ask again.", next);
    } else {
        sender->request = request;
        sender->batch = batch;
        batch->sender = sender;
    }
    watch_for_silence(sender);
    return batch->sender != NULL;
}

void sender_finish(NumberedBatch *batch, BatchOutcome outcome)
{
    Sender *sender = batch->sender;
    if (!sender)
        return;
    batch->sender = NULL;
    sender->request = NULL;
    if (outcome == BATCH_BROKEN_OFF) {
        sender->holds = true; /* or it may */
        end(sender);
        return;
    }
    if (outcome == BATCH_PLAYED) {
        sender->played++;
        sender->holds = batch->holds;
    }
    watch_for_silence(sender);
}

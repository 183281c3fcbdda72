/* The starts that wait for room, and what stops a workspace from starting anything. */
#include "queue.h"

#include <inttypes.h>

#include "../paging.h"
#include "starts.h"

json_t *show_obstacle(const void *subject)
{
    const Obstacle *it = subject;
    const Member members[] = {
        {"waiting_cause", AS_WORD(waiting_cause_names[it->cause], waiting_cause_names),
         "What its next desktop waits for. A `limit` is the key's or the workspace's"},
        {"waiting_reason", TEXT_OR_NULL(it->reason), "The cause in words, to follow `waiting for`"},
    };
    return OBJECT(NULL, NULL, members);
}

static json_t *show_stop(const void *subject)
{
    const Stop *it = subject;
    const Member members[] = {
        {"cause", AS_WORD(stop_cause_names[it->cause], stop_cause_names),
         "`budget` is the workspace's spend cap, and `host_budget` the host's"},
        {"reason", AS_TEXT(it->reason), "The cause in words, with the operator's reason"},
    };
    return OBJECT("Stop", NULL, members);
}

static json_t *list_stops(const AdmissionFacts *facts)
{
    json_t *list = json_array();
    Stop stop;
    for (StopCause cause = 0; cause < STOP_CAUSE_COUNT; cause++)
        if (stop_find(facts, cause, &stop))
            json_array_append_new(list, show_stop(&stop));
    return list;
}

json_t *show_stops(const void *subject)
{
    const AdmissionFacts *it = subject;
    const Member members[] = {
        {"stops", AS_LIST(list_stops(it), show_stop), "What refuses every start of the workspace now"},
    };
    return OBJECT(NULL, NULL, members);
}

static const char *source_of(const StartRequest *start)
{
    return start->parent ? lease_record(start->parent)->id : start->image;
}

static json_t *show_queued(const void *subject)
{
    const QueuedStart *it = subject;
    const Member members[] = {
        {"workspace", AS_TEXT(workspace_record(it->request->caller.workspace)->name)},
        {"key", TEXT_OR_NULL(it->request->caller.key)},
        {"run", TEXT_OR_NULL(it->request->run)},
        {"source", AS_TEXT(source_of(it->request)), "An image's name, or the id of a desktop or state"},
        {"resumes", AS_BOOLEAN(it->request->resumes), "The source is a paused desktop, which is to go on"},
        {"count", AS_INTEGER(it->request->count)},
        {"priority", AS_WORD(priority_words[it->request->priority], priority_words)},
        {"queued_at", AS_TIME(it->queued_at_ms)},
        {"expires_at", TIME_OR_NULL(it->deadline_ms), "When it is refused. Null for a run's own start"},
        {NULL, AS(show_obstacle, &it->obstacle)},
    };
    return OBJECT("QueuedStart", "A start or a resume that waits for room", members);
}

typedef struct QueuePage {
    Paging paging;
    const char *source;
    const char *idempotency_key;
} QueuePage;

static const Field queue_parameters[] = {
    {"source", "Only those from this image, desktop or state", TEXT(TITLE_SIZE), AT(QueuePage, source)},
    {"idempotency_key", "Only the one that was sent with this `Idempotency-Key`", TEXT(TITLE_SIZE),
     AT(QueuePage, idempotency_key)},
    {"after", "The `next` of the page before", INTEGER(0, INT64_MAX), AT(QueuePage, paging.filter.after)},
    {INCLUDE(page_limit)},
    {END},
};

static bool matches(const char *wanted, const char *actual)
{
    return !wanted || (actual && text_equal(wanted, actual));
}

static bool add_queued(void *context, const QueuedStart *start)
{
    Request *request = context;
    const QueuePage *page = request->job;
    bool is_wanted = start->number > page->paging.filter.after && matches(page->source, source_of(start->request)) &&
                     matches(page->idempotency_key, start->idempotency_key);
    return !is_wanted || page_add(request, start, "%" PRId64, start->number);
}

static void list_queue(Request *request)
{
    supervisor_list_queue(request->supervisor, request_spans_host(request) ? NULL : request->caller.workspace,
                          add_queued, request);
    respond_page(request);
}

const Route queue_routes[] = {
    {"GET", "/v1/queue", "listQueue", "List the starts that wait, oldest first, and what for", list_queue, MEMBER,
     JOB(QueuePage), queue_parameters, .item = show_queued},
    {0},
};

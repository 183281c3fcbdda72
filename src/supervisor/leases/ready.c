/* The restored copies that workspaces want waiting. The hypervisor gets the whole list afresh each time, so it cannot
 * drift. A state's count is in its record. An image's belongs to its name, and so outlasts a new build. */
#include "internal.h"

#include <sys/param.h>

/* Nothing tells the supervisor that an image was built again. */
#define LOOK_AGAIN_MS MINUTE_MS

static ReadyImage *find_wanted(const Holdings *holdings, const char *name)
{
    for (size_t i = 0; i < holdings->ready_image_count; i++)
        if (text_equal(holdings->ready_images[i].image, name))
            return &holdings->ready_images[i];
    return NULL;
}

void ready_image_put(Supervisor *supervisor, const ReadyImage *wanted)
{
    Holdings *holdings = holdings_find(supervisor, wanted->workspace);
    ReadyImage *entry = find_wanted(holdings, wanted->image);
    if (!entry) {
        holdings->ready_images =
            memory_resize(holdings->ready_images, ++holdings->ready_image_count, sizeof(ReadyImage));
        entry = &holdings->ready_images[holdings->ready_image_count - 1];
    }
    *entry = wanted->ready > 0 ? *wanted : holdings->ready_images[holdings->ready_image_count - 1];
    holdings->ready_image_count -= wanted->ready == 0;
    timer_set(supervisor, TIMER_READY, 0);
}

int64_t supervisor_ready_copies(const Supervisor *supervisor, const Workspace *workspace, const char *name)
{
    const ReadyImage *entry = find_wanted(holdings_of(supervisor, workspace), name);
    return entry ? entry->ready : 0;
}

typedef struct ReadyChange {
    ReadyImage before;
    Reply reply;
} ReadyChange;

static void on_committed(Supervisor *supervisor, void *data, const Error *error)
{
    const ReadyChange *change = data;
    if (!error) {
        reply_success(change->reply);
        return;
    }
    ready_image_put(supervisor, &change->before);
    Refusal refusal;
    journal_explain_failure(error, true, &refusal);
    reply_refusal(change->reply, &refusal, NULL);
}

void supervisor_keep_ready(Supervisor *supervisor, Workspace *workspace, const char *name, int64_t count, Reply reply)
{
    ReadyChange change = {{.ready = supervisor_ready_copies(supervisor, workspace, name)}, reply};
    TEXT_COPY(change.before.workspace, workspace_record(workspace)->name);
    TEXT_COPY(change.before.image, name);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &(Caller){.workspace = workspace});
    Demand demand = {.asks[LIMIT_MAX_READY] = count - change.before.ready};
    Refusal refusal;
    if (!supervisor_takes_changes(supervisor, &refusal) ||
        (count > change.before.ready && !admission_allows(&facts, &demand, CHECK_QUOTAS, &refusal))) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    ReadyImage wanted = change.before;
    wanted.ready = count;
    ready_image_put(supervisor, &wanted);
    journal_write(supervisor, CHANGE_READY, &wanted, NULL);
    journal_make_provisional(supervisor, 1);
    journal_wait(supervisor, on_committed, &change, sizeof(change));
}

typedef struct List {
    ReadyCopies *items;
    size_t count;
} List;

/* Workspaces that want copies of one image share them. */
static void add(List *list, const ImageFiles *files, const char *snapshot, int64_t count)
{
    for (ReadyCopies *other = list->items; other < list->items + list->count; other++) {
        if (text_equal(other->source.image_id, files->build_id) && text_equal(other->source.snapshot, snapshot)) {
            other->count += count;
            return;
        }
    }
    list->items = memory_grow(list->items, list->count, sizeof(ReadyCopies));
    ReadyCopies *copies = &list->items[list->count++];
    *copies = (ReadyCopies){.count = count};
    TEXT_COPY(copies->source.image_id, files->build_id);
    TEXT_COPY(copies->source.snapshot, snapshot);
}

/* The count of a name goes with its last image. */
static void add_images(Supervisor *supervisor, Holdings *holdings, List *list)
{
    for (size_t i = holdings->ready_image_count; i-- > 0;) {
        ReadyImage wanted = holdings->ready_images[i];
        AnyImage found;
        Refusal refusal;
        if (image_look_up(supervisor, holdings->workspace, wanted.image, NULL, &found, &refusal)) {
            add(list, &found.files, found.files.snapshot, wanted.ready);
        } else if (journal_has_committed(supervisor, journal_position(supervisor))) {
            wanted.ready = 0;
            ready_image_put(supervisor, &wanted);
            journal_write(supervisor, CHANGE_READY, &wanted, NULL);
        } else {
            timer_set(supervisor, TIMER_READY, supervisor->now_ms + SECOND_MS); /* its deletion may yet be undone */
        }
    }
}

void ready_copies_update(Supervisor *supervisor)
{
    List list = {0};
    Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link) {
        if (*workspace_record(holdings->workspace)->suspended_reason || supervisor->stopping)
            continue;
        add_images(supervisor, holdings, &list);
        FOR_EACH_LIVE (state, supervisor, holdings->workspace)
            if (state->record.state.ready > 0)
                add(&list, &state->record.image_files, state->record.snapshot, state->record.state.ready);
    }
    if (list.count > 0 || supervisor->leases->has_ready_copies)
        supervisor->hypervisor->keep_ready(supervisor->hypervisor, list.items, list.count);
    supervisor->leases->has_ready_copies = list.count > 0;
    if (list.count > 0)
        timer_set(supervisor, TIMER_READY, supervisor->now_ms + LOOK_AGAIN_MS);
    free(list.items);
}

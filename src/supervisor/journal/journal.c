#include "journal.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/queue.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#define RETRY_MS SECOND_MS

typedef struct Waiter {
    TAILQ_ENTRY(Waiter) link;
    uint64_t position;
    JournalDone done;
    alignas(max_align_t) char data[];
} Waiter;

typedef struct Journal {
    Batch pending;
    Batch committing;
    /* Positions: committed <= sealed <= written. A commit is in flight if committed < sealed. */
    uint64_t committed;
    uint64_t sealed;
    uint64_t written;
    TAILQ_HEAD(Waiters, Waiter) waiters;
    Error failure; /* of the last commit; its code is 0 after a success */
    int64_t retry_at_ms;
} Journal;

void journal_open(Supervisor *supervisor)
{
    supervisor->journal = NEW(Journal);
    TAILQ_INIT(&supervisor->journal->waiters);
}

void journal_close(Supervisor *supervisor)
{
    AUTO_FREE Journal *journal = supervisor->journal;
    FOR_EACH_SAFELY (Waiter, waiter, &journal->waiters, link)
        free(waiter);
    batch_clear(&journal->pending);
    batch_clear(&journal->committing);
}

/* Writing */

void journal_write_time(Supervisor *supervisor)
{
    supervisor->journal->written++;
    timer_set(supervisor, TIMER_COMMIT, supervisor->journal->retry_at_ms);
}

void journal_write(Supervisor *supervisor, ChangeKind kind, const void *record, const char *text)
{
    batch_add(&supervisor->journal->pending, kind, record, text);
    journal_write_time(supervisor);
}

void journal_make_provisional(Supervisor *supervisor, size_t count)
{
    const Batch *pending = &supervisor->journal->pending;
    for (size_t i = pending->count - count; i < pending->count; i++)
        pending->changes[i].is_provisional = true;
}

void journal_write_receipt(Supervisor *supervisor, const Reply *reply, const Outcome *outcome, bool is_provisional)
{
    if (!reply->receipt)
        return;
    Receipt receipt = *reply->receipt;
    receipt.created_at_ms = supervisor->now_ms;
    journal_write(supervisor, CHANGE_RECEIPT, &receipt, reply->answer(reply->context, outcome));
    journal_make_provisional(supervisor, is_provisional);
}

void journal_write_event(Supervisor *supervisor, const char *workspace, const char *type, json_t *details)
{
    Event event = {.at_ms = supervisor->now_ms};
    TEXT_COPY(event.workspace, workspace);
    TEXT_COPY(event.type, type);
    AUTO_FREE char *text = memory_checked(json_dumps(details, JSON_COMPACT));
    json_decref(details);
    journal_write(supervisor, CHANGE_EVENT, &event, text);
}

json_t *event_text(const char *text)
{
    size_t length;
    AUTO_FREE char *clean = text_from_bytes(text, strlen(text), &length);
    return *text ? json_stringn_nocheck(clean, length) : json_null();
}

/* Waiting */

static void release(Supervisor *supervisor, Waiter *waiter, const Error *error)
{
    TAILQ_REMOVE(&supervisor->journal->waiters, waiter, link);
    waiter->done(supervisor, waiter->data, error);
    free(waiter);
}

void journal_wait(Supervisor *supervisor, JournalDone done, const void *data, size_t size)
{
    Journal *journal = supervisor->journal;
    Waiter *waiter = memory_zeroed(1, sizeof(Waiter) + size);
    waiter->position = journal->written;
    waiter->done = done;
    memcpy(waiter->data, data, size);
    TAILQ_INSERT_TAIL(&journal->waiters, waiter, link);
    if (journal->failure.code)
        batch_prune(&journal->pending);
    if (journal->failure.code || journal->committed == journal->written)
        release(supervisor, waiter, supervisor_commit_failure(supervisor));
}

static void on_flushed(Supervisor *supervisor, void *reply, const Error *error)
{
    reply_success(*(Reply *)reply);
}

void supervisor_flush(Supervisor *supervisor, Reply reply)
{
    journal_wait(supervisor, on_flushed, &reply, sizeof(reply));
}

static void on_recorded(Supervisor *supervisor, void *reply, const Error *error)
{
    Refusal refusal;
    if (error)
        journal_explain_failure(error, false, &refusal);
    ((Reply *)reply)->done(((Reply *)reply)->context, &(Outcome){.refusal = error ? &refusal : NULL});
}

void supervisor_await_commit(Supervisor *supervisor, Reply reply)
{
    journal_wait(supervisor, on_recorded, &reply, sizeof(reply));
}

void journal_explain_failure(const Error *error, bool is_undone, Refusal *refusal)
{
    refuse(refusal, REFUSAL_UNAVAILABLE, "this could not be recorded (%s). %s", error->message,
           is_undone
               ? "It was undone; try again later."
               : "It is in force, and deskd keeps trying to record it, but a crash would undo it. Ask again later.");
}

/* Committing */

static bool has_events(const Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->changes[i].kind == CHANGE_EVENT)
            return true;
    return false;
}

static void note_success(Supervisor *supervisor)
{
    Journal *journal = supervisor->journal;
    if (supervisor->observer.events_stored && has_events(&journal->committing))
        supervisor->observer.events_stored(supervisor->observer.context);
    if (journal->failure.code)
        log_message(LOG_INFO, "the database can be written again");
    journal->failure.code = 0;
    journal->committed = journal->sealed;
    batch_clear(&journal->committing);
    timer_set(supervisor, TIMER_COLLECT, 0);

    Waiter *waiter;
    while ((waiter = TAILQ_FIRST(&journal->waiters)) && waiter->position <= journal->committed)
        release(supervisor, waiter, NULL);
}

/* A rejected row fails those who wait too, since it may have been theirs. But it says nothing against the database, so
 * the rest is tried again at once and starts go on. */
static void note_failure(Supervisor *supervisor, const Error *error)
{
    Journal *journal = supervisor->journal;
    bool is_outage = error->code != EBADMSG;
    if (is_outage && !journal->failure.code)
        log_message(LOG_ERR, "%s. Leases still close; nothing starts until it can be written.", error->message);
    journal->failure = *error;
    journal->retry_at_ms = is_outage ? supervisor->now_ms + RETRY_MS : 0;
    journal->sealed = journal->committed;
    batch_append(&journal->committing, &journal->pending);
    batch_prune(&journal->committing);

    Waiter *waiter;
    while ((waiter = TAILQ_LAST(&journal->waiters, Waiters)))
        release(supervisor, waiter, error);
    if (!is_outage)
        journal->failure.code = 0;
}

static void on_committed(void *context, const Error *error)
{
    Supervisor *supervisor = context;
    supervisor_catch_up(supervisor);
    if (error)
        note_failure(supervisor, error);
    else
        note_success(supervisor);
    timer_set(supervisor, TIMER_COMMIT, 0);
}

void journal_commit(Supervisor *supervisor)
{
    Journal *journal = supervisor->journal;
    if (journal->committed < journal->sealed || journal->committed == journal->written)
        return;
    if (supervisor->now_ms < journal->retry_at_ms) {
        timer_set(supervisor, TIMER_COMMIT, journal->retry_at_ms);
        return;
    }
    batch_append(&journal->committing, &journal->pending);
    journal->committing.clock = supervisor->logical_clock;
    journal->sealed = journal->written;
    supervisor->committer->commit(supervisor->committer, &journal->committing, on_committed, supervisor);
}

/* Questions */

uint64_t journal_position(const Supervisor *supervisor)
{
    return supervisor->journal->written;
}

bool journal_has_committed(const Supervisor *supervisor, uint64_t position)
{
    return position <= supervisor->journal->committed;
}

const Change *journal_uncommitted(const Supervisor *supervisor, size_t index)
{
    const Batch *first = &supervisor->journal->committing;
    const Batch *second = &supervisor->journal->pending;
    if (index < first->count)
        return &first->changes[index];
    return index - first->count < second->count ? &second->changes[index - first->count] : NULL;
}

const Error *supervisor_commit_failure(const Supervisor *supervisor)
{
    return supervisor->journal->failure.code ? &supervisor->journal->failure : NULL;
}

bool supervisor_takes_changes(const Supervisor *supervisor, Refusal *refusal)
{
    if (supervisor->stopping)
        return refuse(refusal, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
    if (supervisor->journal->failure.code)
        return refuse(refusal, REFUSAL_UNAVAILABLE, "nothing can be recorded now (%s). Desktops still close.",
                      supervisor->journal->failure.message);
    return true;
}

bool supervisor_is_available(const Supervisor *supervisor, Refusal *refusal)
{
    if (!supervisor->hypervisor->available(supervisor->hypervisor))
        return refuse(refusal, REFUSAL_UNAVAILABLE,
                      "libvirt cannot be reached. Desktops run on and still close; try again once libvirtd is back.");
    return supervisor_takes_changes(supervisor, refusal);
}

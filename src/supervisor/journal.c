/* The changes that the database does not have yet.
 *
 * One commit is in flight at a time and takes everything written before it, so a busy daemon shares each fsync among
 * many requests, and all that one callback writes is committed together. No change is ever dropped: a failed batch is
 * tried again with whatever came after it. To take a change back, write its opposite. */
#include "internal.h"

#include <deskd/log.h>
#include <deskd/memory.h>

#define RETRY_MS SECOND_MS

void journal_mark_alive(Supervisor *supervisor)
{
    supervisor->journal.written++;
    supervisor_poke(supervisor);
}

void journal_write(Supervisor *supervisor, ChangeKind kind, const void *record, const char *text)
{
    batch_add(&supervisor->journal.pending, kind, record, text);
    journal_mark_alive(supervisor);
}

void journal_wait(Supervisor *supervisor, JournalDone done, void *context)
{
    Journal *journal = &supervisor->journal;
    if (journal->failure.code || journal->committed == journal->written) {
        done(context, journal->failure.code ? &journal->failure : NULL);
        return;
    }
    Waiter *waiter = NEW(Waiter);
    *waiter = (Waiter){.position = journal->written, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&journal->waiters, waiter, link);
}

static void release(Journal *journal, Waiter *waiter, const Error *error)
{
    Waiter released = *waiter;
    TAILQ_REMOVE(&journal->waiters, waiter, link);
    free(waiter);
    released.done(released.context, error);
}

static bool has_events(const Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->changes[i].kind == CHANGE_EVENT)
            return true;
    return false;
}

static void note_success(Journal *journal, const Observer *observer)
{
    if (observer->events_stored && has_events(&journal->committing))
        observer->events_stored(observer->context);
    if (journal->failure.code)
        log_message(LOG_INFO, "the database can be written again");
    journal->failure.code = 0;
    journal->committed = journal->sealed;
    batch_clear(&journal->committing);

    Waiter *waiter;
    while ((waiter = TAILQ_FIRST(&journal->waiters)) && waiter->position <= journal->committed)
        release(journal, waiter, NULL);
}

static void note_failure(Journal *journal, const Error *error, int64_t now_ms)
{
    if (!journal->failure.code)
        log_message(LOG_ERR, "%s. Leases still close; nothing starts until it can be written.", error->message);
    journal->failure = *error;
    journal->retry_at_ms = now_ms + RETRY_MS;
    journal->sealed = journal->committed;

    /* Newest first, so that each undo finds things as its own change left them. */
    Waiter *waiter;
    while ((waiter = TAILQ_LAST(&journal->waiters, Waiters)))
        release(journal, waiter, error);
}

static void on_committed(void *context, const Error *error)
{
    Supervisor *supervisor = context;
    supervisor_catch_up(supervisor);
    if (error)
        note_failure(&supervisor->journal, error, supervisor->now_ms);
    else
        note_success(&supervisor->journal, &supervisor->observer);
    supervisor_poke(supervisor);
}

int64_t journal_run(Supervisor *supervisor)
{
    Journal *journal = &supervisor->journal;
    if (journal->committed < journal->sealed || journal->committed == journal->written)
        return NEVER_MS;
    if (supervisor->now_ms < journal->retry_at_ms)
        return journal->retry_at_ms;

    batch_append(&journal->committing, &journal->pending);
    journal->committing.clock = supervisor->logical_clock;
    journal->sealed = journal->written;
    supervisor->committer->commit(supervisor->committer, &journal->committing, on_committed, supervisor);
    return NEVER_MS;
}

void journal_clear(Journal *journal)
{
    for (Waiter *waiter = TAILQ_FIRST(&journal->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        free(waiter);
    }
    batch_clear(&journal->pending);
    batch_clear(&journal->committing);
}

/* Keeps the tallies. A reservation and its release are committed with the record that holds it. */
#include "internal.h"

#include <sys/param.h>

void quota_write(Supervisor *supervisor, Workspace *workspace)
{
    journal_write(supervisor, CHANGE_TALLY, &workspace->tally, NULL);
    workspace->tally_unwritten = false;
}

static void write_tallies(Supervisor *supervisor, Workspace *workspace, const Key *key)
{
    quota_write(supervisor, workspace);
    if (key)
        journal_write(supervisor, CHANGE_TALLY, &key->tally, NULL);
}

void quota_reserve(Supervisor *supervisor, Resource *desktop, const Reservation *more)
{
    Workspace *workspace = desktop->workspace;
    Key *key = key_find(supervisor, desktop->record.key);
    Windows windows = workspace_windows(supervisor, workspace);
    Reservation *held = &desktop->record.reservation;
    tally_reserve(&workspace->tally, key ? &key->tally : NULL, &windows, more, held);
    held->at_ms = workspace->reserved_at_ms = supervisor->now_ms;
    held->ttl = desktop->record.ttl;
    write_tallies(supervisor, workspace, key);
}

void quota_settle(Supervisor *supervisor, Resource *desktop)
{
    Record *record = &desktop->record;
    Key *key = key_find(supervisor, record->key);
    int64_t used = howmany(record->shape.vcpus * (record->closed_at_ms - record->created_at_ms), SECOND_MS);
    int64_t unused = record->shape.vcpus * record->reservation.ttl - used;
    /* Closing a few milliseconds late is deskd's doing. Running on while deskd is down is still use. */
    if (unused < 0 && -unused <= record->shape.vcpus)
        unused = 0;
    tally_release(&desktop->workspace->tally, key ? &key->tally : NULL, unused, &record->reservation);
    write_tallies(supervisor, desktop->workspace, key);
}

bool supervisor_allows_download(const Supervisor *supervisor, const Caller *caller, Refusal *refusal)
{
    Standing standing = supervisor_standing(supervisor, caller);
    return admission_allows(&standing, &(Demand){.asks[LIMIT_EGRESS_BYTES_PER_MONTH] = 1}, CHECK_QUOTAS, refusal);
}

void supervisor_count_download(Supervisor *supervisor, Workspace *workspace, int64_t bytes)
{
    /* Only a start opens a daily window. */
    Windows windows = workspace_windows(supervisor, workspace);
    windows.day_from_ms = workspace->tally.day_from_ms;
    workspace->tally = tally_within(&workspace->tally, &windows);
    workspace->tally.month_egress_bytes += bytes;
    if (!workspace->tally_unwritten)
        deadlines_write_use_soon(supervisor);
    workspace->tally_unwritten = true;
}

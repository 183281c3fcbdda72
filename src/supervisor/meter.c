/* A resource is metered up to `metered_until_ms`; what follows is its open bucket. That position is not stored: after
 * a restart it is the end of the resource's last row, so a bucket can be neither lost nor written twice.
 *
 * A desktop's clean copy has a second position, and rows of its own kind. It does not outlive the daemon. */
#include "run.h"

#include <deskd/memory.h>

static const Prices *prices_from(const Supervisor *supervisor, int64_t at_ms)
{
    return prices_at(supervisor->prices, supervisor->price_count, at_ms);
}

static int64_t position_of(const Resource *resource, Kind kind)
{
    return kind == KIND_CLEAN_COPY ? resource->clean_copy_metered_until_ms : resource->metered_until_ms;
}

/* `kind` is the resource's own, or KIND_CLEAN_COPY. */
static LedgerRow row_until(const Supervisor *supervisor, const Resource *resource, Kind kind, int64_t end_ms)
{
    int64_t start_ms = position_of(resource, kind);
    LedgerRow row = bucket_row(&resource->record, prices_from(supervisor, start_ms), start_ms, end_ms);
    row.kind = kind;
    return row;
}

void meter_append(Supervisor *supervisor, Workspace *workspace, const LedgerRow *row)
{
    journal_write(supervisor, CHANGE_LEDGER_ROW, row, NULL);
    spend_add(&workspace->spend, row->start_ms, row->amount_micros);
    spend_add(&supervisor->spend, row->start_ms, row->amount_micros);
}

static void cut(Supervisor *supervisor, Resource *resource, Kind kind, int64_t end_ms)
{
    LedgerRow row = row_until(supervisor, resource, kind, end_ms);
    meter_append(supervisor, resource->workspace, &row);
    run_note_cost(supervisor, &resource->record, &row);
    *(kind == KIND_CLEAN_COPY ? &resource->clean_copy_metered_until_ms : &resource->metered_until_ms) = end_ms;
}

static void advance(Supervisor *supervisor, Resource *resource, Kind kind)
{
    while (bucket_end_ms(position_of(resource, kind)) <= supervisor->now_ms)
        cut(supervisor, resource, kind, bucket_end_ms(position_of(resource, kind)));
}

void meter_advance(Supervisor *supervisor, Resource *resource)
{
    advance(supervisor, resource, resource->record.kind);
    if (resource->clean_copy_metered_until_ms)
        advance(supervisor, resource, KIND_CLEAN_COPY);
}

void meter_stop_clean_copy(Supervisor *supervisor, Resource *desktop)
{
    meter_advance(supervisor, desktop);
    if (desktop->clean_copy_metered_until_ms && desktop->clean_copy_metered_until_ms < supervisor->now_ms)
        cut(supervisor, desktop, KIND_CLEAN_COPY, supervisor->now_ms);
    desktop->clean_copy_metered_until_ms = 0;
}

void meter_stop(Supervisor *supervisor, Resource *resource)
{
    meter_stop_clean_copy(supervisor, resource);
    /* Even a life shorter than a millisecond leaves a row. */
    if (resource->metered_until_ms < supervisor->now_ms || resource->record.created_at_ms == supervisor->now_ms)
        cut(supervisor, resource, resource->record.kind, supervisor->now_ms);
}

/* What `ms` cost at the prices of the bucket that is open from `from_ms`; 0 without one. */
static int64_t bucket_micros(const Supervisor *supervisor, const Record *record, int64_t from_ms, int64_t ms)
{
    return from_ms ? cost_micros(prices_from(supervisor, from_ms), record->kind, &record->shape, ms) : 0;
}

int64_t meter_open_micros(const Supervisor *supervisor, const Resource *resource)
{
    int64_t own_ms = resource->metered_until_ms;
    int64_t copy_ms = resource->clean_copy_metered_until_ms;
    return bucket_micros(supervisor, &resource->record, own_ms, supervisor->now_ms - own_ms) +
           bucket_micros(supervisor, &resource->record, copy_ms, supervisor->now_ms - copy_ms);
}

int64_t meter_hour_micros(const Supervisor *supervisor, const Resource *resource)
{
    return bucket_micros(supervisor, &resource->record, resource->metered_until_ms, HOUR_MS) +
           bucket_micros(supervisor, &resource->record, resource->clean_copy_metered_until_ms, HOUR_MS);
}

static void add_row(LedgerRow **rows, size_t *count, LedgerRow row)
{
    *rows = memory_grow(*rows, *count, sizeof(LedgerRow));
    (*rows)[(*count)++] = row;
}

static void add_rows_of(const Batch *batch, LedgerRow **rows, size_t *count)
{
    for (size_t i = 0; i < batch->count; i++) {
        /* Nothing would tell an adjustment from itself once it is stored, and it is not answered before it is. */
        const LedgerRow *row = batch->changes[i].record;
        if (batch->changes[i].kind == CHANGE_LEDGER_ROW && row->kind != KIND_ADJUSTMENT)
            add_row(rows, count, *row);
    }
}

static void add_open_buckets(const Supervisor *supervisor, LedgerRow **rows, size_t *count)
{
    FOR_EACH_LIVE (resource, supervisor) {
        add_row(rows, count, row_until(supervisor, resource, resource->record.kind, supervisor->now_ms));
        if (resource->clean_copy_metered_until_ms)
            add_row(rows, count, row_until(supervisor, resource, KIND_CLEAN_COPY, supervisor->now_ms));
    }
}

LedgerRow *supervisor_unwritten_rows(const Supervisor *supervisor, size_t *count)
{
    LedgerRow *rows = NULL;
    *count = 0;
    add_rows_of(&supervisor->journal.committing, &rows, count);
    add_rows_of(&supervisor->journal.pending, &rows, count);
    add_open_buckets(supervisor, &rows, count);
    return rows;
}

RunRecord supervisor_run_so_far(const Supervisor *supervisor, const RunRecord *run)
{
    RunRecord so_far = *run;
    AUTO_FREE LedgerRow *rows = NULL;
    size_t count = 0;
    add_open_buckets(supervisor, &rows, &count);
    for (size_t i = 0; i < count; i++)
        run_add_cost(&so_far, &rows[i]);
    return so_far;
}

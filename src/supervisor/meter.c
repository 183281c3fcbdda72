/* A resource is metered up to `metered_until_ms`; what follows is its open bucket. That position is not stored: after
 * a restart it is the end of the resource's last row, so a bucket can be neither lost nor written twice. */
#include "run.h"

#include <deskd/memory.h>

static const Prices *open_prices(const Supervisor *supervisor, const Resource *resource)
{
    return prices_at(supervisor->prices, supervisor->price_count, resource->metered_until_ms);
}

static LedgerRow row_until(const Supervisor *supervisor, const Resource *resource, int64_t end_ms)
{
    return bucket_row(&resource->record, open_prices(supervisor, resource), resource->metered_until_ms, end_ms);
}

void meter_append(Supervisor *supervisor, Workspace *workspace, const LedgerRow *row)
{
    journal_write(supervisor, CHANGE_LEDGER_ROW, row, NULL);
    spend_add(&workspace->spend, row->start_ms, row->amount_micros);
    spend_add(&supervisor->spend, row->start_ms, row->amount_micros);
}

static void cut(Supervisor *supervisor, Resource *resource, int64_t end_ms)
{
    LedgerRow row = row_until(supervisor, resource, end_ms);
    meter_append(supervisor, resource->workspace, &row);
    run_note_cost(supervisor, &resource->record, &row);
    resource->metered_until_ms = end_ms;
}

void meter_advance(Supervisor *supervisor, Resource *resource)
{
    while (bucket_end_ms(resource->metered_until_ms) <= supervisor->now_ms)
        cut(supervisor, resource, bucket_end_ms(resource->metered_until_ms));
}

void meter_stop(Supervisor *supervisor, Resource *resource)
{
    meter_advance(supervisor, resource);
    /* Even a life shorter than a millisecond leaves a row. */
    if (resource->metered_until_ms < supervisor->now_ms || resource->record.created_at_ms == supervisor->now_ms)
        cut(supervisor, resource, supervisor->now_ms);
}

int64_t meter_open_micros(const Supervisor *supervisor, const Resource *resource)
{
    return cost_micros(open_prices(supervisor, resource), resource->record.kind, &resource->record.shape,
                       supervisor->now_ms - resource->metered_until_ms);
}

int64_t meter_hour_micros(const Supervisor *supervisor, const Resource *resource)
{
    return cost_micros(open_prices(supervisor, resource), resource->record.kind, &resource->record.shape, HOUR_MS);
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

LedgerRow *supervisor_unwritten_rows(const Supervisor *supervisor, size_t *count)
{
    LedgerRow *rows = NULL;
    *count = 0;
    add_rows_of(&supervisor->journal.committing, &rows, count);
    add_rows_of(&supervisor->journal.pending, &rows, count);
    FOR_EACH_LIVE (resource, supervisor)
        add_row(&rows, count, row_until(supervisor, resource, supervisor->now_ms));
    return rows;
}

RunRecord supervisor_run_so_far(const Supervisor *supervisor, const RunRecord *run)
{
    RunRecord so_far = *run;
    FOR_EACH_LIVE (resource, supervisor) {
        LedgerRow row = row_until(supervisor, resource, supervisor->now_ms);
        run_add_cost(&so_far, &row);
    }
    return so_far;
}

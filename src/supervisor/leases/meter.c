/* A meter writes one ledger row for each UTC minute, or part of one, at the prices in force when that row starts.
 *
 * How far it has got is not stored: after a restart that is the end of its last row, so no time is lost or charged
 * twice. A clean copy does not outlive the daemon, and nor does its meter.
 *
 * A desktop's rows also have its network bytes, and the reports and the month's use are summed from those. Only its
 * record keeps the bytes of the running minute through a restart. */
#include "internal.h"

#include <sys/param.h>

static LedgerRow row_until(const Supervisor *supervisor, const Meter *meter, int64_t end_ms)
{
    LedgerRow row = meter->row;
    row.end_ms = end_ms;
    ledger_row_price(&row, accounts_prices_at(supervisor, row.start_ms));
    return row;
}

static void charge(Supervisor *supervisor, const Holdings *payer, const LedgerRow *row)
{
    account_add_spend(supervisor, payer->workspace, row);
    const Group *group = row->kind == KIND_STATE ? NULL : group_find(supervisor, row->run);
    if (group)
        group->listener->charged(supervisor, group->context, row);
}

static void write_row(Supervisor *supervisor, Meter *meter, int64_t end_ms)
{
    LedgerRow row = row_until(supervisor, meter, end_ms);
    journal_write(supervisor, CHANGE_LEDGER_ROW, &row, NULL);
    meter->row.start_ms = end_ms;
    meter->row.network_bytes = 0;
    charge(supervisor, meter->payer, &row);
}

static void advance(Supervisor *supervisor, Meter *meter)
{
    while (minute_end_ms(meter->row.start_ms) <= supervisor->now_ms)
        write_row(supervisor, meter, minute_end_ms(meter->row.start_ms));
}

void meter_start(Supervisor *supervisor, Meter *meter, Holdings *payer, const LedgerRow *row, int64_t from_ms)
{
    *meter = (Meter){.payer = payer, .row = *row};
    meter->row.start_ms = from_ms;
    TAILQ_INSERT_TAIL(&payer->meters, meter, link);
    holdings_review_by(supervisor, payer, 0);
}

void meter_stop(Supervisor *supervisor, Meter *meter)
{
    if (!meter->payer)
        return;
    advance(supervisor, meter);
    /* Even a lease shorter than a millisecond leaves a row, and so do bytes counted just as a minute began. */
    if (meter->row.start_ms < supervisor->now_ms || meter->lease_began_at_ms == supervisor->now_ms ||
        meter->row.network_bytes > 0)
        write_row(supervisor, meter, supervisor->now_ms);
    TAILQ_REMOVE(&meter->payer->meters, meter, link);
    holdings_review_by(supervisor, meter->payer, 0); /* the budget lasts longer now */
    meter->payer = NULL;
}

void meters_advance(Supervisor *supervisor, Holdings *holdings)
{
    Meter *meter;
    TAILQ_FOREACH (meter, &holdings->meters, link)
        advance(supervisor, meter);
}

static int64_t take_network_bytes(const Supervisor *supervisor, const char *machine)
{
    return *machine ? supervisor->hypervisor->take_network_bytes(supervisor->hypervisor, machine) : 0;
}

void meter_take_network_bytes(Supervisor *supervisor, Lease *desktop)
{
    /* An heir runs before it has a meter, and may never get one. Until then its parent answers for it. */
    const LeaseRecord *record = &desktop->record;
    Lease *payer =
        record->status == STATUS_RESERVED ? index_first(&supervisor->leases->lease_ids, record->parent) : desktop;
    if (!record->has_network_device || !payer->meter.payer)
        return;
    int64_t bytes = take_network_bytes(supervisor, record->desktop.machine) +
                    take_network_bytes(supervisor, desktop->other_machine);
    if (bytes == 0)
        return;
    payer->meter.row.network_bytes += bytes;
    payer->record.desktop.network_bytes += bytes;
    payer->use_is_unwritten = true;
    write_use_soon(supervisor);
}

static int64_t row_micros(const Prices *prices, const LedgerRow *row, int64_t ms)
{
    return cost_micros(prices, row->kind, &(Shape){.vcpus = row->vcpus, .memory_mib = row->memory_mib}, ms);
}

static int64_t sum_micros(const Supervisor *supervisor, const Holdings *holdings, bool of_an_hour)
{
    int64_t micros = 0;
    const Meter *meter;
    TAILQ_FOREACH (meter, &holdings->meters, link) {
        const LedgerRow *row = &meter->row;
        micros += row_micros(accounts_prices_at(supervisor, row->start_ms), row,
                             of_an_hour ? HOUR_MS : supervisor->now_ms - row->start_ms);
    }
    return micros;
}

int64_t meters_open_micros(const Supervisor *supervisor, const Holdings *holdings)
{
    return sum_micros(supervisor, holdings, false);
}

int64_t meters_hour_micros(const Supervisor *supervisor, const Holdings *holdings)
{
    return sum_micros(supervisor, holdings, true);
}

static void add_outlay(Outlay **outlays, size_t *count, Outlay outlay)
{
    *outlays = memory_grow(*outlays, *count, sizeof(Outlay));
    (*outlays)[(*count)++] = outlay;
}

int64_t meters_reach_cap_at_ms(const Supervisor *supervisor, const Holdings *holdings)
{
    if (account_limit(supervisor, holdings->workspace, LIMIT_SPEND_CAP_MICROS) == UNLIMITED)
        return NEVER_MS;
    AUTO_FREE Outlay *outlays = NULL;
    size_t count = 0;
    const Meter *meter;
    TAILQ_FOREACH (meter, &holdings->meters, link) {
        const LedgerRow *row = &meter->row;
        const Lease *lease =
            row->kind == KIND_CAPTURE ? NULL : index_first(&supervisor->leases->lease_ids, row->resource);
        /* These end with the daemon. */
        if (row->kind == KIND_CLEAN_COPY ||
            (lease && (lease->record.status == STATUS_PENDING || lease->record.status == STATUS_RESUMING)))
            continue;
        Outlay latest = {row_micros(accounts_prices_at(supervisor, NEVER_MS), row, HOUR_MS),
                         lease ? lease_expires_at_ms(&lease->record) : NEVER_MS};
        /* The running minute keeps the price that it began with. */
        Outlay difference = {row_micros(accounts_prices_at(supervisor, row->start_ms), row, HOUR_MS) -
                                 latest.hour_micros,
                             MIN(latest.until_ms, minute_end_ms(row->start_ms))};
        add_outlay(&outlays, &count, latest);
        add_outlay(&outlays, &count, difference);
    }
    return account_reaches_cap_at_ms(supervisor, holdings->workspace, meters_open_micros(supervisor, holdings), outlays,
                                     count);
}

void stored_start_meter(Supervisor *supervisor, Stored *stored, const LedgerRow *row, int64_t from_ms)
{
    meter_start(supervisor, &stored->meter, stored->owner, row, from_ms);
}

void stored_stop_meter(Supervisor *supervisor, Stored *stored)
{
    meter_stop(supervisor, &stored->meter);
}

void meters_add_run_cost(const Supervisor *supervisor, RunRecord *run)
{
    const Meter *meter;
    TAILQ_FOREACH (meter, &holdings_find(supervisor, run->workspace)->meters, link) {
        LedgerRow row = row_until(supervisor, meter, supervisor->now_ms);
        run_add_cost(run, &row);
    }
}

void meters_reprice(Supervisor *supervisor)
{
    int64_t last_version = accounts_prices_at(supervisor, NEVER_MS)->version;
    const Change *change;
    for (size_t i = 0; (change = journal_uncommitted(supervisor, i)); i++) {
        LedgerRow *row = change->record;
        if (change->kind != CHANGE_LEDGER_ROW || row->price_version <= last_version)
            continue;
        LedgerRow correction = *row;
        ledger_row_price(row, accounts_prices_at(supervisor, row->start_ms));
        correction.end_ms = correction.start_ms;
        correction.network_bytes = 0;
        correction.amount_micros = row->amount_micros - correction.amount_micros;
        charge(supervisor, holdings_find(supervisor, row->workspace), &correction);
    }
}

static void add_row(LedgerRow **rows, size_t *count, LedgerRow row)
{
    *rows = memory_grow(*rows, *count, sizeof(LedgerRow));
    (*rows)[(*count)++] = row;
}

LedgerRow *supervisor_unwritten_rows(const Supervisor *supervisor, size_t *count)
{
    LedgerRow *rows = NULL;
    *count = 0;
    const Change *change;
    for (size_t i = 0; (change = journal_uncommitted(supervisor, i)); i++) {
        /* An adjustment counts only once it is committed, and then the report finds it in the database. */
        const LedgerRow *row = change->record;
        if (change->kind == CHANGE_LEDGER_ROW && row->kind != KIND_ADJUSTMENT)
            add_row(&rows, count, *row);
    }
    const Holdings *holdings;
    const Meter *meter;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link)
        TAILQ_FOREACH (meter, &holdings->meters, link)
            add_row(&rows, count, row_until(supervisor, meter, supervisor->now_ms));
    return rows;
}

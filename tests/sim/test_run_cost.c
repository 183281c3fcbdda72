/* A run's cost against the ledger. */
#include <deskd/cost.h>
#include <deskd/queries.h>

#include "scenario.h"

TestSuite(run_cost, .fini = world_close);

static void refund(const LeaseRecord *record, int64_t micros)
{
    LedgerRow row = ledger_row_for(record, KIND_ADJUSTMENT);
    row.start_ms = row.end_ms = supervisor_now_ms(world.supervisor);
    row.price_version = 1;
    row.amount_micros = -micros;
    Call *call = call_new(VERB_SETTING, "");
    supervisor_adjust(world.supervisor, &row, &call->audit, call_reply(call));
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_NONE);
}

static void expect_agreement(const char *id, int64_t adjustment_micros)
{
    PageFilter filter = {.workspace = "default", .limit = 1};
    TEXT_COPY(filter.run, id);
    Rows runs = {0}, tasks = {0};
    Error error;
    cr_assert(store_list_runs(world.store, &filter, &runs, &error) == 0 &&
              store_list_tasks(world.store, &filter, &tasks, &error) == 0);
    const RunRecord *run = runs.records;
    const TaskRecord *task = tasks.records;
    cr_assert_eq(run->adjustment_micros, adjustment_micros);
    cr_assert(task[0].adjustment_micros == adjustment_micros && task[1].adjustment_micros == 0);
    cr_assert_eq(run->states_micros,
                 sql_number("SELECT sum(amount_micros) FROM ledger WHERE resource LIKE 's-%'", NULL, NULL));
    cr_assert_eq(run->amount_micros + run->adjustment_micros + run->states_micros,
                 sql_number("SELECT sum(amount_micros) FROM ledger", NULL, NULL));
    rows_clear(&runs);
    rows_clear(&tasks);
}

Test(run_cost, it_agrees_with_the_ledger_after_refunds_while_it_runs_and_once_it_has_ended)
{
    begin_at("2027-03-10");
    Caller caller = in("default");
    TaskRequest tasks[] = {{"one", "default", .ttl = 600}, {"two", "default", .ttl = 600}};
    char id[ID_SIZE];
    TEXT_COPY(id, answered(send_run(&(RunRequest){caller, .name = "run", .copies = 1, .tasks = tasks, .task_count = 2}))
                      ->subject);
    Lease *claimed = made(send_claim(&caller, id, MINUTE_MS));
    LeaseRecord desktop = *lease_record(claimed);
    LeaseRecord state = *lease_record(made(send_save(&caller, claimed, 0)));
    world_pass(2 * MINUTE_MS);
    refund(&desktop, 3300);
    refund(&state, 7);
    expect_agreement(id, -3300);
    restart();
    world_pass(HOUR_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'running'"), 0);
    refund(&desktop, 100);
    restart();
    expect_agreement(id, -3400);
}

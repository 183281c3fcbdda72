/* What a commit that fails leaves behind. */
#include "scenario.h"

TestSuite(commits, .fini = world_close);

/* The call has been made, and its commit has yet to fail. */
static void require_undone(const Call *call)
{
    world.faults.commits_fail = true;
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
    world.faults.commits_fail = false;
    world_pass(2 * SECOND_MS);
    cr_assert_null(supervisor_commit_failure(world.supervisor));
    cr_assert_eq(sql_number("SELECT count(*) FROM audit WHERE subject = ?1", call->name, NULL), 0);
}

Test(commits, a_new_key_is_undone)
{
    begin_at("2027-03-10");
    KeyRecord key = {.workspace = "a", .limits = limits_all(UNLIMITED), .expires_at_ms = NEVER_MS};
    require_undone(send_key(&key));
    cr_assert_null(supervisor_find_key(world.supervisor, key.id));
    cr_assert_eq(COUNT("keys"), 0);
}

Test(commits, a_revocation_holds)
{
    begin_at("2027-03-10");
    KeyRecord key = {.workspace = "a", .limits = limits_all(UNLIMITED), .expires_at_ms = NEVER_MS};
    answered(send_key(&key));
    world.faults.commits_fail = true;
    Call *call = call_new(VERB_REVOKE, "");
    supervisor_revoke_key(world.supervisor, key.id, &call->audit, call_reply(call));
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
    cr_assert_null(supervisor_find_key(world.supervisor, key.id));
    world.faults.commits_fail = false;
    world_pass(2 * SECOND_MS);
    cr_assert_eq(COUNT("keys WHERE revoked_at_ms"), 1);
}

Test(commits, an_adjustment_is_undone_and_closes_nothing)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_SPEND_CAP_MICROS, 1000000);
    made(START(.ttl = 600));
    require_undone(send_adjustment(DEFAULT_WORKSPACE, date_ms("2027-03-10"), 2000000));
    cr_assert_eq(used(LIMIT_MAX_LIVE_COMPUTERS), 1);
    cr_assert_lt(used(LIMIT_SPEND_CAP_MICROS), 1000);
    cr_assert_eq(COUNT("ledger WHERE kind = 'adjustment'"), 0);
}

Test(commits, prices_are_undone_with_the_rows_that_were_written_at_them)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    world_pass_until("2027-03-10T00:00:59Z");
    world.faults.commit_ms = 3 * SECOND_MS;
    const Call *call = send_prices(&(Prices){.desktop_hour_micros = 3600 * INT64_C(1000000)});
    world_pass(2 * SECOND_MS);
    send_close(desktop);
    cr_assert_gt(used(LIMIT_SPEND_CAP_MICROS), 1000000);
    world.faults.commit_ms = 0;
    require_undone(call);

    /* 61 s at 80 micros a second. */
    cr_assert_eq(COUNT("prices"), 1);
    cr_assert_eq(COUNT("events WHERE type = 'prices_changed'"), 0);
    cr_assert_eq(sql_number("SELECT sum(amount_micros) FROM ledger", NULL, NULL), 4880);
    cr_assert_eq(used(LIMIT_SPEND_CAP_MICROS), 4880);
}

Test(commits, a_new_workspace_is_undone_and_its_name_is_free_again)
{
    begin_at("2027-03-10");
    WorkspaceRecord record = workspace_record_new("c", date_ms("2027-03-10"));
    const Call *first = send_workspace(&record, NULL);
    cr_assert_eq(send_workspace(&record, NULL)->refusal.code, REFUSAL_CONFLICT);
    require_undone(first);
    cr_assert_null(in("c").workspace);
    cr_assert_eq(answered(send_workspace(&record, NULL))->refusal.code, REFUSAL_NONE);
    made(START(.caller = in("c")));
}

Test(commits, limits_and_credit_are_undone)
{
    begin_at("2027-03-10");
    WorkspaceRecord record = *workspace_record(in("a").workspace);
    record.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 0;
    require_undone(send_workspace(&record, &(int64_t){5000}));
    for (int pass = 0; pass < 2; pass++) {
        cr_assert_eq(workspace_credit_micros(in("a").workspace), 0);
        made(START(.caller = in("a")));
        restart();
    }
}

Test(commits, a_cap_that_is_undone_uses_up_no_warning)
{
    begin_at("2027-03-10");
    made(START(.ttl = 600));
    world_pass(100 * SECOND_MS);
    WorkspaceRecord record = *workspace_record(in("default").workspace);
    record.limits.value[LIMIT_SPEND_CAP_MICROS] = 8500;
    require_undone(send_workspace(&record, NULL));
    cr_assert_eq(COUNT("events WHERE type = 'warning'"), 0);
    answered(send_workspace(&record, NULL));
    world_pass(10);
    cr_assert_eq(COUNT("events WHERE type = 'warning'"), 2);
}

Test(commits, a_row_that_breaks_a_constraint_fails_its_request_and_stops_no_start)
{
    begin_at("2027-03-10");
    world.faults.rows_are_rejected = true;
    LedgerRow row = {.kind = KIND_ADJUSTMENT, .workspace = "a", .price_version = 99, .amount_micros = 1};
    Call *call = call_new(VERB_SETTING, "");
    supervisor_adjust(world.supervisor, &row, &call->audit, call_reply(call));
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
    cr_assert_null(supervisor_commit_failure(world.supervisor));
    made(START(.ttl = 600));
}

Test(commits, such_a_row_that_no_request_waits_for_is_dropped_alone)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    world.faults.rows_are_rejected = true;
    journal_write(world.supervisor, CHANGE_JOB, &(Job){.run = "r-000000000000", .position = 1}, NULL);
    journal_write(world.supervisor, CHANGE_JOB, &(Job){.run = "r-000000000000", .position = 2}, NULL);
    send_close(desktop);
    world_pass(10);
    cr_assert_eq(times_happened("commit failed"), 1);
    cr_assert_eq(COUNT("resources WHERE status = 'closed'"), 1);
    made(START(.ttl = 600));
}

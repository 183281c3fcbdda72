/* Starting on an older database. */
#include <string.h>

#include <deskd/queries.h>
#include <deskd/supervisor_aside.h>

#include "../../src/store/database.h"
#include "scenario.h"

TestSuite(aside, .fini = world_close);

static Store *back_up(void)
{
    Store *copy;
    Error error;
    cr_assert_eq(store_open(":memory:", &copy, &error), 0);
    sqlite3_backup *backup = sqlite3_backup_init(copy->db, "main", world.store->db, "main");
    cr_assert_eq(sqlite3_backup_step(backup, -1), SQLITE_DONE);
    sqlite3_backup_finish(backup);
    return copy;
}

/* Takes `backup`. */
static void start_on(Store *backup)
{
    store_close(world.store);
    world.store = backup;
    world.is_restored = true;
    world_start();
    world_pass(SECOND_MS);
}

static void restore(Store *backup)
{
    world_stop();
    start_on(backup);
}

static LeaseRecord save(Lease *desktop, int64_t ttl)
{
    Caller caller = in(lease_record(desktop)->workspace);
    Lease *state = made(send_save(&caller, desktop, ttl));
    made(send_amend(&caller, state, &(Terms){.name = "mine", .labels = "{\"a\":\"b\"}"}));
    world_pass(SECOND_MS);
    return *lease_record(state);
}

/* A state of the workspace "a" that is set aside. */
static LeaseRecord begin_with_one_aside(void)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.caller = in("a"), .ttl = 600));
    Store *backup = back_up();
    LeaseRecord state = save(desktop, 0);
    restore(backup);
    return state;
}

Test(aside, a_desktop_that_was_paused_after_the_backup_is_set_aside)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.caller = in("a"), .ttl = 600));
    LeaseRecord record = desktop->record;
    Store *backup = back_up();
    made(send_pause(desktop));
    world_pass(SECOND_MS);
    restore(backup);
    const Aside *aside = supervisor_next_aside(world.supervisor, NULL);
    cr_assert(text_equal(aside->state.parent, record.id) && text_equal(aside->state.workspace, "a"));
    cr_assert_eq(aside->state.ttl, 0);
}

Test(aside, a_desktop_that_was_resumed_after_the_backup_is_saved_and_set_aside)
{
    begin_at("2027-03-10");
    Lease *desktop = made(send_pause(made(START(.caller = in("a"), .ttl = 600))));
    LeaseRecord record = desktop->record;
    Store *backup = back_up();
    made(send_resume(desktop, 0));
    world_pass(SECOND_MS);
    restore(backup);
    cr_assert_eq(COUNT("resources WHERE closed_reason LIKE '%resumed or closed after this database%'"), 1);
    cr_assert_str_eq(supervisor_next_aside(world.supervisor, NULL)->state.parent, record.id);
}

static Call *take_back(const char *id)
{
    supervisor_catch_up(world.supervisor);
    Call *call = call_new(VERB_SETTING, id);
    supervisor_take_back(world.supervisor, supervisor_find_aside(world.supervisor, id), in("a").workspace, &call->audit,
                         call_reply(call));
    return call;
}

static Call *delete_aside(const LeaseRecord *state)
{
    Call *call = call_new(VERB_DELETE_ASIDE, state->snapshot);
    TEXT_COPY(call->audit.entry.action, ASIDE_DELETE_ACTION);
    TEXT_COPY(call->audit.entry.subject, state->snapshot);
    supervisor_delete_aside(world.supervisor, supervisor_find_aside(world.supervisor, state->id), &call->audit,
                            call_reply(call));
    return call;
}

static int64_t count_aside(void)
{
    return supervisor_count_aside(world.supervisor);
}

Test(aside, a_newer_state_outlasts_restarts_and_comes_back_as_it_was)
{
    LeaseRecord saved = begin_with_one_aside();
    world_pass(HOUR_MS);
    restart();
    cr_assert_null(supervisor_find_lease(world.supervisor, saved.id));
    cr_assert_str_eq(supervisor_find_aside(world.supervisor, saved.id)->state.workspace, "a");

    int64_t taken_at_ms = supervisor_now_ms(world.supervisor);
    Lease *state = made(take_back(saved.id));
    cr_assert_str_eq(state->record.id, saved.id);
    cr_assert_str_eq(state->record.state.name, "mine");
    cr_assert_str_eq(state->record.labels, saved.labels);
    cr_assert_eq(state->record.state.size_bytes, saved.state.size_bytes);
    made(START(.caller = in("a"), .parent = state));
    world_pass(2 * MINUTE_MS);
    cr_assert_eq(sql_number("SELECT min(start_ms) FROM ledger WHERE resource = ?1", saved.id, NULL), taken_at_ms);
    restart();
    cr_assert_eq(count_aside(), 0);
}

Test(aside, the_newer_database_finds_its_states_again)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    Store *older = back_up();
    LeaseRecord saved = save(desktop, 0);
    Store *newer = back_up();
    restore(older);
    cr_assert_eq(count_aside(), 1);
    restore(newer);
    cr_assert_eq(count_aside(), 0);
    made(START(.parent = supervisor_find_lease(world.supervisor, saved.id)));
}

Test(aside, a_backup_from_the_midst_of_a_save_keeps_the_state)
{
    begin_at("2027-03-10");
    Caller caller = in(DEFAULT_WORKSPACE);
    const Call *call = send_save(&caller, made(START(.ttl = 600)), 0);
    world_pass(50);
    cr_assert_eq(COUNT("resources WHERE status = 'pending'"), 1);
    Store *backup = back_up();
    LeaseRecord saved = *lease_record(made(call));
    world_pass(SECOND_MS);
    restore(backup);
    made(START(.parent = supervisor_find_lease(world.supervisor, saved.id)));
}

Test(aside, a_newer_image_comes_back_as_a_state)
{
    begin_at("2027-03-10");
    Caller caller = in("a");
    Lease *desktop = made(START(.caller = caller, .ttl = 600));
    Store *backup = back_up();
    LeaseRecord image = made(send_publish(&caller, desktop, "ours"))->record;
    world_pass(SECOND_MS);
    restore(backup);
    Lease *state = made(take_back(supervisor_next_aside(world.supervisor, NULL)->state.id));
    cr_assert_str_eq(state->record.state.name, "image ours");
    cr_assert_str_eq(state->record.snapshot, image.snapshot);
    cr_assert_str_eq(made(START(.caller = in("a"), .parent = state))->record.image_id, image.id);
}

Test(aside, a_backup_from_the_midst_of_publishing_again_keeps_the_new_build)
{
    begin_at("2027-03-10");
    Caller caller = in(DEFAULT_WORKSPACE);
    Lease *desktop = made(START(.ttl = 600));
    made(send_publish(&caller, desktop, "ours"));
    const Call *call = send_publish(&caller, desktop, "ours");
    world_pass(50);
    Store *backup = back_up();
    LeaseRecord image = made(call)->record;
    world_pass(SECOND_MS);
    restore(backup);
    cr_assert_str_eq(made(START(.image = "ours"))->record.image_id, image.id);
    cr_assert_eq(count_aside(), 0);
}

Test(aside, a_state_keeps_the_longer_life_that_it_was_given_since)
{
    begin_at("2027-03-10");
    LeaseRecord saved = save(made(START(.ttl = 600)), 60);
    Store *backup = back_up();
    Caller caller = in(DEFAULT_WORKSPACE);
    made(send_amend(&caller, supervisor_find_lease(world.supervisor, saved.id), &(Terms){.ttl = &(int64_t){0}}));
    world_pass(2 * MINUTE_MS);
    restore(backup);
    made(START(.parent = supervisor_find_lease(world.supervisor, saved.id)));
}

Test(aside, a_state_that_was_deleted_since_is_closed_and_costs_no_more)
{
    begin_at("2027-03-10");
    LeaseRecord saved = save(made(START(.ttl = 600)), 0);
    Store *backup = back_up();
    answered(send_close(supervisor_find_lease(world.supervisor, saved.id)));
    world_pass(2 * MINUTE_MS);
    restore(backup);
    cr_assert_str_eq(sql_text("SELECT closed_reason FROM resources WHERE id = ?1", saved.id, NULL),
                     "failed: it was deleted after this database was backed up");
    cr_assert_lt(sql_number("SELECT closed_at_ms - created_at_ms FROM resources WHERE id = ?1", saved.id, NULL),
                 MINUTE_MS);
}

Test(aside, desktops_that_were_started_or_reset_since_are_saved_and_ended)
{
    begin_at("2027-03-10");
    Lease *reset = made(START(.caller = in("a"), .ttl = 600));
    Store *backup = back_up();
    made(START(.caller = in("a"), .ttl = 600));
    Call *call = call_new(VERB_RESET, reset->record.id);
    supervisor_reset(world.supervisor, reset, NULL, call_reply(call));
    made(call);
    world_pass(SECOND_MS);
    restore(backup);
    cr_assert_eq(machines.count, 0);
    cr_assert_eq(count_aside(), 2);
    restart();
    const Aside *aside = supervisor_next_aside(world.supervisor, NULL);
    cr_assert_str_eq(aside->state.workspace, "a");
    cr_assert(id_is(ID_DESKTOP, aside->state.parent));
    made(START(.caller = in("a"), .parent = made(take_back(aside->state.id))));
}

Test(aside, a_desktop_is_still_saved_after_a_crash_and_while_libvirt_is_down)
{
    begin_at("2027-03-10");
    Store *backup = back_up();
    made(START(.ttl = 600));
    world_pass(SECOND_MS);
    world.faults.libvirt_is_down = true;
    restore(backup);
    world_crash();
    world_start();
    world_pass(5 * SECOND_MS);
    world.faults.libvirt_is_down = false;
    world_pass(20 * SECOND_MS);
    cr_assert_eq(machines.count, 0);
    cr_assert_eq(count_aside(), 1);
}

Test(aside, desktops_wait_in_sight_for_as_long_as_they_cannot_be_saved)
{
    begin_at("2027-03-10");
    Store *backup = back_up();
    made(START(.caller = in("a"), .ttl = 600));
    made(START(.caller = in("a"), .ttl = 600));
    world_pass(SECOND_MS);
    world.faults.libvirt_is_down = true;
    restore(backup);
    world_pass(HOUR_MS + 5 * SECOND_MS);
    cr_assert_eq(machines.count, 2);
    cr_assert_eq(count_aside(), 2);
    const Aside *unwanted = supervisor_next_aside(world.supervisor, NULL);
    LeaseRecord wanted = supervisor_next_aside(world.supervisor, unwanted)->state;
    cr_assert(strstr(answered(take_back(wanted.id))->refusal.message, "waits to be saved"));
    cr_assert_eq(answered(delete_aside(&unwanted->state))->refusal.code, REFUSAL_NONE);
    cr_assert_eq(machines.count, 1);

    world.faults.libvirt_is_down = false;
    world_pass(20 * SECOND_MS);
    cr_assert_eq(machines.count, 0);
    cr_assert_eq(count_aside(), 1);
    made(START(.caller = in("a"), .parent = made(take_back(wanted.id))));
}

Test(aside, a_restart_before_the_rescue_loses_no_desktop_that_was_starting_or_has_been_reset)
{
    begin_at("2027-03-10");
    Lease *reset = made(START(.ttl = 600));
    const Call *start = START(.ttl = 600);
    world_pass(50);
    cr_assert_eq(COUNT("resources WHERE status = 'pending'"), 1);
    Store *backup = back_up();
    made(start);
    Call *call = call_new(VERB_RESET, reset->record.id);
    supervisor_reset(world.supervisor, reset, NULL, call_reply(call));
    made(call);
    world_pass(SECOND_MS);
    world.faults.libvirt_is_down = true;
    restore(backup);
    world.faults.libvirt_is_down = false;
    restart();
    world_pass(SECOND_MS);
    cr_assert_eq(machines.count, 0);
    cr_assert_eq(count_aside(), 2);
}

static Lease *start_idling(int64_t ttl)
{
    StartRequest request = start_of((StartRequest){.ttl = ttl});
    request.idle_timeout = 600;
    return made(start_with(request));
}

static void use_for(Lease *desktop, int64_t ms)
{
    supervisor_catch_up(world.supervisor);
    supervisor_begin_use(world.supervisor, desktop);
    world_pass(ms);
    supervisor_catch_up(world.supervisor);
    supervisor_end_use(world.supervisor, desktop);
}

Test(aside, a_desktop_that_lived_on_keeps_its_latest_terms_and_was_not_idle)
{
    begin_at("2027-03-10");
    Lease *desktop = start_idling(900);
    LeaseRecord before = desktop->record;
    Store *backup = back_up();
    Caller caller = in(DEFAULT_WORKSPACE);
    made(send_amend(&caller, desktop, &(Terms){.ttl = &(int64_t){3000}, .idle_timeout = &(int64_t){300}}));
    for (int minute = 0; minute < 20; minute++) {
        use_for(desktop, 0);
        world_pass(MINUTE_MS);
    }
    restore(backup);
    world_pass(4 * MINUTE_MS);
    cr_assert_eq(COUNT("resources WHERE status != 'closed' AND ttl = 3000 AND reserved_ttl = 3000"), 1);
    world_pass(2 * MINUTE_MS);
    cr_assert_str_eq(sql_text("SELECT closed_reason FROM resources WHERE id = ?1", before.id, NULL),
                     "lease: idle 300 s");
}

Test(aside, an_older_database_does_not_give_back_a_network_that_was_withdrawn)
{
    begin_at("2027-03-10");
    Lease *narrowed = made(START(.sets_network = true, .network = {"*"}));
    Lease *withdrawn = made(START(.parent = narrowed));
    Store *backup = back_up();
    world_pass(SECOND_MS);
    made(send_amend(&(Caller){0}, narrowed, &(Terms){.network = &(Network){"example.com"}}));
    made(send_amend(&(Caller){0}, withdrawn, &(Terms){.network = &(Network){""}}));
    made(START(.parent = narrowed));
    world_pass(SECOND_MS);
    restore(backup);
    cr_assert_str_eq(sql_text("SELECT json_group_array(network) FROM resources", NULL, NULL), "[\"example.com\",null]");
}

Test(aside, a_state_that_is_taken_back_can_start_with_a_network)
{
    LeaseRecord saved = begin_with_one_aside();
    made(START(.caller = in("a"), .parent = made(take_back(saved.id)), .sets_network = true, .network = {"*"}));
}

Test(aside, one_long_request_that_a_crash_ended_counts_as_use)
{
    begin_at("2027-03-10");
    Lease *desktop = start_idling(3000);
    world_pass(2 * SECOND_MS);
    Store *backup = back_up();
    supervisor_begin_use(world.supervisor, desktop);
    world_pass(20 * MINUTE_MS);
    world_crash();
    start_on(backup);
    cr_assert_eq(COUNT("resources WHERE status != 'closed'"), 1);
}

Test(aside, a_desktop_is_idle_through_an_ordinary_stop_or_crash)
{
    begin_at("2027-03-10");
    for (int crashes = 0; crashes <= 1; crashes++) {
        use_for(start_idling(3000), 3 * MINUTE_MS);
        world_pass(2 * SECOND_MS);
        (crashes ? world_crash : world_stop)();
        world_pass(11 * MINUTE_MS);
        world_start();
        world_pass(SECOND_MS);
        cr_assert_eq(COUNT("resources WHERE close_cause = 'idle'"), crashes + 1);
    }
}

Test(aside, a_failed_commit_changes_nothing)
{
    LeaseRecord saved = begin_with_one_aside();
    for (int deletes = 0; deletes <= 1; deletes++) {
        world.faults.commits_fail = true;
        const Call *call = deletes ? delete_aside(&saved) : take_back(saved.id);
        cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
        world.faults.commits_fail = false;
        world_pass(2 * SECOND_MS);
        cr_assert_eq(COUNT("resources WHERE kind = 'state'") + COUNT("audit WHERE action LIKE 'aside%'"), 0);
    }
    cr_assert_str_eq(made(take_back(saved.id))->record.id, saved.id);
}

Test(aside, a_crash_leaves_a_state_set_aside_or_taken_back)
{
    LeaseRecord saved = begin_with_one_aside();
    world.faults.commit_ms = 10;
    for (int ms = 0; count_aside() == 1; ms++) {
        take_back(saved.id);
        world_pass(ms);
        world_crash();
        world_start();
        world_pass(SECOND_MS);
    }
    made(START(.caller = in("a"), .parent = supervisor_find_lease(world.supervisor, saved.id)));
}

Test(aside, a_deletion_holds_though_a_crash_leaves_the_files)
{
    LeaseRecord saved = begin_with_one_aside();
    Snapshot files = *snapshot_find(saved.snapshot);
    cr_assert_eq(answered(delete_aside(&saved))->refusal.code, REFUSAL_NONE);
    cr_assert_null(snapshot_find(saved.snapshot));
    world_crash();
    machines.snapshots[machines.snapshot_count++] = files;
    world_start();
    cr_assert_null(snapshot_find(saved.snapshot));
}

Test(aside, taking_back_holds_a_slot_at_once_and_is_done_only_once)
{
    LeaseRecord saved = begin_with_one_aside();
    set_limit("a", LIMIT_MAX_STATES, 0);
    refused_by(take_back(saved.id), "max_states");
    set_limit("a", LIMIT_MAX_STATES, 1);
    world_pass(SECOND_MS);
    const Call *first = take_back(saved.id);
    const Call *second = take_back(saved.id);
    const Call *deletion = delete_aside(&saved);
    Caller caller = in("a");
    refused_by(send_save(&caller, supervisor_find_lease(world.supervisor, saved.parent), 0), "max_states");
    cr_assert_eq(second->refusal.code, REFUSAL_CONFLICT);
    cr_assert_eq(deletion->refusal.code, REFUSAL_CONFLICT);
    made(first);
}

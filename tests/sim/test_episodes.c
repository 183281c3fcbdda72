#include "scenario.h"

TestSuite(episodes, .fini = world_close);

static Call *give_reward(Lease *desktop, double reward)
{
    json_auto_t *scoring = json_pack("{sf}", "reward", reward);
    return send_verify(desktop, scoring);
}

static Call *check_in_clean_copy(Lease *desktop, const char *seconds)
{
    json_auto_t *scoring = json_pack("{ss s[s]}", "command", seconds, "files", "answer");
    return send_verify(desktop, scoring);
}

Test(episodes, only_the_same_question_gets_the_old_answer_even_after_a_restart)
{
    begin_at("2027-03-10");
    const Call *start = START(.ttl = 600);
    Lease *desktop = made(start);
    const Call *first = give_reward(desktop, 1);
    cr_assert_eq(answered(give_reward(desktop, -1))->refusal.code, REFUSAL_CONFLICT);
    made(first);

    char id[ID_SIZE];
    TEXT_COPY(id, start->first);
    restart();
    desktop = supervisor_find_lease(world.supervisor, id);
    made(give_reward(desktop, 1));
    cr_assert_eq(answered(give_reward(desktop, -1))->refusal.code, REFUSAL_CONFLICT);
    cr_assert_eq(COUNT("episodes WHERE reward = 1"), 1);
}

Test(episodes, a_clean_copy_needs_no_slot_and_is_metered_to_its_desktop)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *desktop = made(START(.ttl = 600));
    made(check_in_clean_copy(desktop, "30"));
    world_pass(SECOND_MS);
    cr_assert_eq(machines.count, 1);
    int64_t metered_ms =
        sql_number("SELECT sum(end_ms - start_ms) FROM ledger WHERE kind = 'clean_copy' AND resource = ?1",
                   lease_record(desktop)->id, NULL);
    cr_assert(metered_ms >= 30 * SECOND_MS && metered_ms < 32 * SECOND_MS);
}

Test(episodes, slow_checkers_leave_a_clean_copy_for_another_workspace)
{
    begin_at("2027-03-10");
    world.caps.max_clean_copies = 2;
    set_slots(4);
    Lease *desktops[] = {made(START(.ttl = 600)), made(START(.ttl = 600)), made(START(.caller = in("a"), .ttl = 600))};
    const Call *first = check_in_clean_copy(desktops[0], "20");
    const Call *second = check_in_clean_copy(desktops[1], "20");
    made(check_in_clean_copy(desktops[2], "1"));
    cr_assert_not(first->is_answered);
    made(second);
    cr_assert_geq(second->answered_at_ms - first->answered_at_ms, 20 * SECOND_MS);
}

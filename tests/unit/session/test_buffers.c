#include <criterion/criterion.h>
#include <string.h>

#include <deskd/buffers.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#define MIB ((size_t)1 << 20)

static sd_event *event;
static BufferCaps caps = {.host_mib = 512, .workspace_mib = 128};
static Buffers *buffers;
static Charge charges[1024];
static size_t charge_count;
static Refusal refusal;

static void open_buffers(void)
{
    cr_assert_geq(sd_event_new(&event), 0);
    buffers = buffers_new(event, &caps);
}

static void close_buffers(void)
{
    for (size_t i = 0; i < charge_count; i++)
        charge_close(&charges[i]);
    buffers_free(buffers);
    sd_event_unref(event);
}

TestSuite(buffers, .init = open_buffers, .fini = close_buffers, .timeout = 60);

/* A new charge, or NULL if it is refused. */
static Charge *take(const char *workspace, size_t bytes)
{
    Charge *charge = &charges[charge_count++];
    charge_open(charge, buffers, workspace);
    return charge_try(charge, &(size_t){0}, bytes, &refusal) ? charge : NULL;
}

Test(buffers, a_workspace_is_refused_at_the_exact_edge_of_its_cap_except_for_a_small_request)
{
    cr_assert(take("acme", 127 * MIB));
    cr_assert_not(take("acme", MIB + 1));
    cr_assert(refusal.code == REFUSAL_RATE_LIMITED && refusal.excess.max == 128 && refusal.excess.used == 127);
    cr_assert(strstr(refusal.message, "raise buffer_mib_per_workspace under [rates]"), "%s", refusal.message);
    cr_assert(take("acme", MIB) && take("acme", 64 << 10) && !take("acme", (64 << 10) + 1));
    cr_assert(take("other", 100 * MIB) && take("other", 28 * MIB));
}

Test(buffers, workspaces_that_take_all_that_they_can_leave_room_for_one_more)
{
    const size_t shares_mib[] = {128, 128, 128, 64, 32, 16, 16, 16};
    for (size_t i = 0; i < ARRAY_LENGTH(shares_mib); i++) {
        char name[NAME_SIZE];
        TEXT_FORMAT(name, "w%zu", i);
        while (take(name, MIB))
            continue;
        cr_assert_eq(buffers_held_bytes(buffers, name), shares_mib[i] * MIB, "%s", name);
    }
    cr_assert(strstr(refusal.message, "raise buffer_mib under [rates]"), "%s", refusal.message);
    cr_assert_eq(refusal.excess.used, 16, "only its own use is shown");
}

Test(buffers, a_workspace_works_on_while_others_hold_more_than_the_host_has)
{
    cr_assert(take("one", 172 * MIB) && take("two", 172 * MIB) && take("three", 172 * MIB));
    for (int i = 0; i < 40; i++) {
        Charge *command = take("acme", MIB / 4);
        cr_assert(command && charge_may_grow(command, NULL, NULL));
    }
}

Test(buffers, a_request_larger_than_the_cap_passes_when_it_is_alone)
{
    Charge *large = take("acme", 200 * MIB);
    cr_assert(large && !take("acme", MIB));
    cr_assert(charge_move(large, "other", &refusal));
    cr_assert(buffers_held_bytes(buffers, "other") == 200 * MIB && take("acme", MIB));
}

Test(buffers, a_charge_moves_only_to_a_share_that_has_room)
{
    for (int i = 0; i < 4; i++)
        cr_assert(charge_move(take("", 32 * MIB), "acme", &refusal));
    cr_assert_not(charge_move(take("", 32 * MIB), "acme", &refusal));
    cr_assert_str_eq(refusal.excess.limit, "buffer_mib_per_workspace");
    cr_assert(buffers_held_bytes(buffers, "acme") == 128 * MIB && buffers_held_bytes(buffers, "") == 32 * MIB);
    cr_assert(charge_move(take("", CHARGE_SMALL_BYTES), "acme", &refusal));
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

Test(buffers, an_unread_answer_keeps_the_right_of_way_while_the_share_is_full)
{
    bool has_resumed = false;
    Charge *first = take("acme", 64 * MIB);
    Charge *second = take("acme", 64 * MIB);
    cr_assert(charge_may_grow(first, NULL, NULL));
    cr_assert_not(charge_may_grow(second, set_flag, &has_resumed));
    for (int turn = 0; turn < 2; turn++)
        sd_event_run(event, UINT64_MAX);
    cr_assert_not(has_resumed);
    charge_close(first);
    while (!has_resumed)
        sd_event_run(event, UINT64_MAX);
}

Test(buffers, work_that_is_about_to_finish_passes_a_sleeper_one_at_a_time)
{
    bool has_resumed = false;
    cr_assert(charge_may_grow(take("acme", 128 * MIB), NULL, NULL));
    Charge *first = take("acme", 0);
    cr_assert(charge_may_finish(first, NULL, NULL));
    cr_assert_not(charge_may_finish(take("acme", 0), set_flag, &has_resumed));
    charge_close(first);
    while (!has_resumed)
        sd_event_run(event, UINT64_MAX);
}

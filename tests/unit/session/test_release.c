/* Releases of input, on a channel whose agent never answers. */
#include <errno.h>

#include <deskd/session.h>

#include "../../../src/guest/call.h"
#include "bench.h"

static Guest *find_guest(Hypervisor *self, const char *machine)
{
    return bench.guest;
}

static size_t count_calls(void)
{
    size_t count = 0;
    GuestCall *call;
    TAILQ_FOREACH (call, &bench.guest->calls, link)
        count++;
    return count;
}

static void time_out_the_call(void)
{
    error_set(&TAILQ_FIRST(&bench.guest->calls)->failure, ETIMEDOUT, "no answer");
    calls_report_failed(bench.guest);
}

Test(release, a_machine_has_one_under_way_and_one_more_follows_for_all_that_asked_meanwhile, .timeout = 60)
{
    bench_open();
    Hypervisor hypervisor = {.guest = find_guest};
    Sessions *sessions = sessions_new(bench.event, &hypervisor, NULL);
    for (int i = 0; i < 100; i++)
        sessions_release_input(sessions, "m");
    cr_assert_eq(count_calls(), 1);
    time_out_the_call();
    cr_assert_eq(count_calls(), 1);
    time_out_the_call();
    cr_assert_eq(count_calls(), 0);

    /* The channel then closes with another owed. */
    sessions_release_input(sessions, "m");
    sessions_release_input(sessions, "m");
    sessions_release_input(sessions, "other");
    cr_assert_eq(count_calls(), 2);
    bench_close();
    sessions_free(sessions);
}

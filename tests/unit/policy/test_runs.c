#include <deskd/runs.h>

#include <deskd/memory.h>

#include "fixture.h"

Test(runs, a_reward_is_a_last_line_that_is_one_finite_number)
{
    double reward;
    AUTO_FREE char *line = last_line("checking 3 files\r\n -0.5\r\n\n");
    cr_assert(reward_parse(line, &reward) && reward == -0.5);
    cr_assert(reward_parse("0", &reward) && reward == 0);
    const char *const others[] = {"", "1\ndone", "1 of 2", "nan", "inf", "1e999", "0,5"};
    for (size_t i = 0; i < sizeof(others) / sizeof(*others); i++)
        cr_assert(!reward_parse(others[i], &reward), "%s", others[i]);
}

Test(runs, retries_wait_longer_each_time_and_stop_at_their_bounds)
{
    RunRecord run = {.estimate_micros = 100, .amount_micros = 150};
    const int64_t waits_ms[] = {1000, 2000, 4000, -1};
    for (int64_t attempts = 1; attempts <= 4; attempts++)
        cr_assert_eq(job_retry_wait_ms(&run, &(Job){.attempts = attempts}, 30 * MINUTE_MS, 50), waits_ms[attempts - 1]);

    const Job job = {.attempts = 1};
    cr_assert_eq(job_retry_wait_ms(&run, &job, 0, 51), -1);
    cr_assert_eq(job_retry_wait_ms(&run, &job, 30 * MINUTE_MS + 1, 50), -1);
    run.retry_long = true;
    cr_assert_eq(job_retry_wait_ms(&run, &job, DAY_MS, 50), 1000);
}

#include <deskd/runs.h>

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONG_LIFE_MS (30 * MINUTE_MS)

const char *const run_status_names[] = {
    [RUN_RUNNING] = "running",
    [RUN_FINISHED] = "finished",
    [RUN_CANCELLED] = "cancelled",
    [RUN_FAILED] = "failed",
    NULL,
};

const char *const job_status_names[] = {
    [JOB_WAITING] = "waiting",
    [JOB_ACTIVE] = "active",
    [JOB_DONE] = "done",
    NULL,
};

void score_add(Score *score, const Episode *episode)
{
    score->episodes++;
    score->valid_episodes += !*episode->invalid_reason;
    score->verified_rewards += episode->has_reward;
    score->reward_sum += episode->has_reward ? episode->reward : 0;
}

void run_add_cost(RunRecord *run, const LedgerRow *row)
{
    if (row->kind == KIND_STATE || row->kind == KIND_ADJUSTMENT || !text_equal(row->run, run->id))
        return;
    run->amount_micros += row->amount_micros;
    run->vcpu_ms += row->vcpus * (row->end_ms - row->start_ms);
    run->mib_ms += row->memory_mib * (row->end_ms - row->start_ms);
}

int64_t job_retry_wait_ms(const RunRecord *run, const Job *job, int64_t life_ms, int64_t retry_micros)
{
    if (job->attempts > RETRIES_MAX || (life_ms > LONG_LIFE_MS && !run->retry_long) ||
        run->amount_micros + retry_micros - run->estimate_micros > run->estimate_micros)
        return -1;
    return SECOND_MS << (job->attempts - 1);
}

char *last_line(const char *output)
{
    const char *end = output + strlen(output);
    while (end > output && isspace((unsigned char)end[-1]))
        end--;
    const char *newline = memrchr(output, '\n', (size_t)(end - output));
    const char *line = newline ? newline + 1 : output;
    return text_new("%.*s", (int)(end - line), line);
}

bool reward_parse(const char *line, double *reward)
{
    char *end;
    *reward = strtod(line, &end);
    return end > line && !*end && fabs(*reward) <= REWARD_MAX;
}

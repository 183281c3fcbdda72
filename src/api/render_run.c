#include "render.h"

json_t *render_with_score(json_t *object, const Score *score)
{
    const Member members[] = {
        {"episodes", json_integer(score->episodes)},
        {"valid_episodes", json_integer(score->valid_episodes)},
        {"verified_rewards", json_integer(score->verified_rewards)},
        {"mean_reward",
         score->verified_rewards ? json_real(score->reward_sum / (double)score->verified_rewards) : json_null()},
    };
    json_object_update_new(object, RENDER_OBJECT(members));
    return object;
}

json_t *render_task(const TaskRecord *task)
{
    const Member members[] = {
        {"name", render_text(task->name)},
        {"image", render_text(task->image)},
        {"state", render_text(task->state)},
        {"ttl", json_integer(task->ttl)},
        {"claimed", json_boolean(task->is_claimed)},
        {"failure", render_text(task->failure)},
        {"amount_micros", json_integer(task->amount_micros)},
        {"extra", render_with_score(json_object(), &task->extra)},
    };
    return render_with_score(RENDER_OBJECT(members), &task->score);
}

json_t *render_run(const RunRecord *run, json_t *tasks)
{
    const Member cost[] = {
        {"estimate_micros", json_integer(run->estimate_micros)},
        {"amount_micros", json_integer(run->amount_micros)},
        {"vcpu_seconds", render_ratio(run->vcpu_ms, SECOND_MS)},
        {"gib_seconds", render_ratio(run->mib_ms, 1024 * SECOND_MS)},
        {"attempts", json_integer(run->attempts)},
        {"note", json_string(COST_NOTE)},
    };
    const Member members[] = {
        {"id", render_text(run->id)},
        {"workspace", render_text(run->workspace)},
        {"key", render_text(run->key)},
        {"name", render_text(run->name)},
        {"status", render_text(run_status_names[run->status])},
        {"copies", json_integer(run->copies)},
        {"idle_timeout", json_integer(run->idle_timeout)},
        {"retry_long", json_boolean(run->retry_long)},
        {"created_at", render_time(run->created_at_ms)},
        {"ended_at", render_time(run->ended_at_ms)},
        {"ended_reason", render_text(run->ended_reason)},
        {"cost", RENDER_OBJECT(cost)},
        {"task_count", json_integer(run->task_count)},
        {"tasks", tasks},
        {"planned_episodes", json_integer(run->task_count * run->copies)},
        {"extra", render_with_score(json_object(), &run->extra)},
    };
    return render_with_score(RENDER_OBJECT(members), &run->score);
}

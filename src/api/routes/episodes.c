#include "handlers.h"

#include <math.h>

static json_t *render_verdict(const Episode *episode)
{
    const Member members[] = {
        {"valid", json_boolean(!*episode->invalid_reason)},
        {"reward", episode->has_reward ? json_real(episode->reward) : json_null()},
        {"invalid_reason", render_text(episode->invalid_reason)},
    };
    return RENDER_OBJECT(members);
}

static void on_verified(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_json(context, 200, render_verdict(&outcome->records[0]->episode));
}

void verify_desktop(Request *request)
{
    Fields *body = &request->body;
    json_t *given = field_json(body, "reward");
    double reward = json_number_value(given);
    Scoring scoring = {
        .checker = field_text(body, "command", SCRIPT_SIZE, NULL),
        .reward = given ? &reward : NULL,
        .timeout_ms = field_duration_ms(body, "timeout", DAY_MS, CHECKER_TIMEOUT_MS),
    };
    if (given && (!json_is_number(given) || fabs(reward) > REWARD_MAX))
        field_refuse(body, "reward", "must be a number from %g to %g", -REWARD_MAX, REWARD_MAX);
    if (given && scoring.checker)
        field_refuse(body, "reward", "cannot be given together with \"command\"");
    if (request_is_valid(request))
        supervisor_verify(request->supervisor, request->target, &scoring,
                          (Reply){.done = on_verified, .context = request});
}

static json_t *render_episode(const void *record, const char *text)
{
    const EpisodeRow *row = record;
    const Member members[] = {
        {"id", json_integer(row->id)},
        {"desktop", render_text(row->desktop)},
        {"number", json_integer(row->episode.number)},
        {"run", render_text(row->run)},
        {"task", render_text(row->task)},
        {"started_at", render_time(row->episode.started_at_ms)},
        {"ended_at", render_time(row->episode.ended_at_ms)},
        {"retried", json_boolean(row->episode.is_retried)},
    };
    json_t *object = RENDER_OBJECT(members);
    json_object_update_new(object, render_verdict(&row->episode));
    return object;
}

void list_episodes(Request *request)
{
    static const History episodes = {store_list_episodes, sizeof(EpisodeRow), render_episode};
    PageFilter filter = {0};
    TEXT_COPY(filter.workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(filter.run, field_text(&request->query, "run", sizeof(filter.run), ""));
    history_list(request, &episodes, &filter);
}

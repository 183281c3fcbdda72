#include "handlers.h"

#include <deskd/cost.h>

static json_t *render_cost_per(int64_t micros, int64_t count)
{
    return count > 0 ? json_integer(share_of(micros, 1, count)) : json_null();
}

static void respond_window(Request *request)
{
    WindowFigures figures = supervisor_window(request->supervisor, request->workspace, request->target);
    const Member members[] = {
        {"wall_seconds", render_ratio(figures.wall_ms, SECOND_MS)},
        {"desktop_seconds", render_ratio(figures.desktop_ms, SECOND_MS)},
        {"host_cost_micros", json_integer(figures.host_cost_micros)},
        {"cost_per_valid_episode_micros", render_cost_per(figures.host_cost_micros, figures.score.valid_episodes)},
        {"cost_per_verified_reward_micros", render_cost_per(figures.host_cost_micros, figures.score.verified_rewards)},
        {"note", json_string(COST_NOTE)},
    };
    respond_json(request, 200, render_with_score(RENDER_OBJECT(members), &figures.score));
}

void get_window(Request *request)
{
    if (request_is_valid(request))
        respond_window(request);
}

void reset_window(Request *request)
{
    if (!request_is_valid(request))
        return;
    supervisor_reset_window(request->supervisor, request->workspace);
    respond_window(request);
}

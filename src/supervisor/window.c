/* Window metrics: what a stretch of wall time cost, and what came of it. They live only in memory. */
#include "internal.h"

#include <sys/param.h>

void windows_advance(Supervisor *supervisor, int64_t elapsed_ms)
{
    FOR_EACH_LIVE (resource, supervisor) {
        if (resource->record.kind == KIND_DESKTOP) {
            resource->workspace->counts.desktop_ms += elapsed_ms;
            supervisor->desktop_ms += elapsed_ms;
        }
    }
}

void supervisor_reset_window(Supervisor *supervisor, Workspace *workspace)
{
    workspace->window = (Window){supervisor->now_ms, workspace->counts.desktop_ms, supervisor->desktop_ms, {0}};
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->workspace == workspace)
            resource->window_score = (Score){0};
}

WindowFigures supervisor_window(const Supervisor *supervisor, const Workspace *workspace, const Resource *desktop)
{
    const Window *window = &workspace->window;
    WindowFigures figures = {
        .wall_ms = supervisor->now_ms - window->from_ms,
        .desktop_ms = desktop ? supervisor->now_ms - MAX(desktop->record.created_at_ms, window->from_ms)
                              : workspace->counts.desktop_ms - window->desktop_ms,
        .score = desktop ? desktop->window_score : window->score,
    };
    const Prices *prices = &supervisor->prices[supervisor->price_count - 1];
    int64_t host_hour_micros = prices_standard_hour_micros(prices) * supervisor->caps.max_desktops;
    figures.host_cost_micros = share_of(share_of(host_hour_micros, figures.wall_ms, HOUR_MS), figures.desktop_ms,
                                        supervisor->desktop_ms - window->host_desktop_ms);
    return figures;
}

/* A workspace's metrics of measured cost, and the host's figures for Prometheus. */
#include <stdio.h>

#include <deskd/cost.h>

#include "../lookup.h"

#define COST_PER(count) INTEGER_IF((count) > 0, share_of(figures.host_cost_micros, 1, count))

static json_t *show_metrics(const void *subject)
{
    const Request *it = subject;
    Metrics figures = it ? supervisor_metrics(it->supervisor, it->caller.workspace, it->target) : (Metrics){0};
    const Member members[] = {
        {"wall_seconds", AS_RATIO(figures.wall_ms, SECOND_MS)},
        {"desktop_seconds", AS_RATIO(figures.desktop_ms, SECOND_MS)},
        {"host_cost_micros", AS_INTEGER(figures.host_cost_micros),
         "Wall time x the host's hourly basis x this share of the desktop-seconds. In an untrusted tier, its own "
         "desktop time x the standard hour"},
        {"cost_per_valid_episode_micros", COST_PER(figures.score.valid_episodes)},
        {"cost_per_verified_reward_micros", COST_PER(figures.score.verified_rewards)},
        {COST_NOTE_MEMBER},
        {NULL, AS(show_score, &figures.score)},
    };
    return OBJECT("Metrics", "The window since the daemon started or the workspace last reset it", members);
}

static void reset_metrics(Request *request)
{
    supervisor_reset_metrics(request->supervisor, request->caller.workspace);
    respond(request, request);
}

const Route metrics_routes[] = {
    {"GET", "/v1/metrics", "getMetrics", "The workspace's window", respond_with_request, MEMBER,
     .answer = show_metrics},
    {"POST", "/v1/metrics/reset", "resetMetrics", "Begin a new window", reset_metrics, MEMBER, .answer = show_metrics},
    {"GET", "/v1/desktops/{id}/metrics", "getDesktopMetrics", "A desktop's share of the window", respond_with_request,
     MEMBER | NEVER_TOUCHES, find_desktop, .answer = show_metrics},
    {0},
};

/* In Prometheus' text, every label's value is a workspace's name or one of deskd's words, so none needs escaping. */

#define MIB 1048576.0

typedef struct Figures {
    const char *workspace;
    Account account;
    Counts counts;
    int64_t waiting;
    size_t buffered_bytes;
} Figures;

/* Returns `name`. */
static const char *begin_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP deskd_%s %s\n# TYPE deskd_%s %s\n", name, help, name, type);
    return name;
}

static void sample(FILE *out, const char *name, const Figures *of, const char *label, const char *word, double value)
{
    fprintf(out, "deskd_%s{workspace=\"%s\"", name, of->workspace);
    if (label)
        fprintf(out, ",%s=\"%s\"", label, word);
    fprintf(out, "} %.15g\n", value);
}

static void write_workspaces(FILE *out, const Figures *first, const Figures *end)
{
    const char *name = begin_family(out, "workspace_used", "gauge",
                                    "Use against each limit, in its own unit. Money is measured cost (not billed).");
    for (const Figures *each = first; each < end; each++)
        for (LimitId id = 0; id < LIMIT_COUNT; id++)
            if (limit_is_metered(id))
                sample(out, name, each, "limit", limit_rows[id].name, (double)each->account.used[id]);

    name = begin_family(out, "workspace_limit", "gauge", "Each limit in force, where there is one.");
    for (const Figures *each = first; each < end; each++)
        for (LimitId id = 0; id < LIMIT_COUNT; id++)
            if (limit_is_metered(id) && each->account.limits.value[id] != UNLIMITED)
                sample(out, name, each, "limit", limit_rows[id].name, (double)each->account.limits.value[id]);

    name = begin_family(out, "waiting_starts", "gauge", "Starts in the queue.");
    for (const Figures *each = first; each < end; each++)
        sample(out, name, each, NULL, NULL, (double)each->waiting);

    name = begin_family(out, "buffered_bytes", "gauge", "What counts against buffer_mib_per_workspace.");
    for (const Figures *each = first; each < end; each++)
        sample(out, name, each, NULL, NULL, (double)each->buffered_bytes);

    begin_family(out, "start_duration_seconds", "summary", "From a desktop's slot until it takes commands.");
    for (const Figures *each = first; each < end; each++) {
        sample(out, "start_duration_seconds_sum", each, NULL, NULL, (double)each->counts.start_ms / SECOND_MS);
        sample(out, "start_duration_seconds_count", each, NULL, NULL, (double)each->counts.started);
    }

    name = begin_family(out, "desktop_closes_total", "counter", "Desktops closed, by cause.");
    for (const Figures *each = first; each < end; each++)
        for (CloseCause cause = CLOSE_CLIENT; cause < CLOSE_CAUSE_COUNT; cause++)
            sample(out, name, each, "cause", close_cause_names[cause], (double)each->counts.closed[cause]);

    name = begin_family(out, "refusals_total", "counter", "Requests answered with an error, by code.");
    for (const Figures *each = first; each < end; each++)
        for (RefusalCode code = REFUSAL_INVALID_REQUEST; code < REFUSAL_COUNT; code++)
            sample(out, name, each, "code", refusal_forms[code].code, (double)each->counts.refused[code]);

    name = begin_family(out, "desktop_seconds_total", "counter", "Time that desktops have lived.");
    for (const Figures *each = first; each < end; each++)
        sample(out, name, each, NULL, NULL, (double)each->counts.desktop_ms / SECOND_MS);
}

static void write_gauge(FILE *out, const char *name, const char *help, double value)
{
    begin_family(out, name, "gauge", help);
    fprintf(out, "deskd_%s %.15g\n", name, value);
}

static void write_host(FILE *out, const Supervisor *supervisor)
{
    HostUse use = supervisor_host_use(supervisor);
    const HostCaps *caps = supervisor_caps(supervisor);
    Refusal problem;
    write_gauge(out, "available", "1 while libvirt and the database can be used.",
                supervisor_is_available(supervisor, &problem));
    write_gauge(out, "desktops", "Live desktops.", (double)use.desktops);
    write_gauge(out, "frozen_desktops", "Desktops that are frozen until the host's disk has room.", (double)use.frozen);
    write_gauge(out, "max_desktops", "The host's cap on desktops.", (double)caps->max_desktops);
    write_gauge(out, "states", "Saved states that count against the host's cap.", (double)use.states);
    write_gauge(out, "max_states", "The host's cap on saved states.", (double)caps->max_states);
    write_gauge(out, "published_images", "Published images that count against the host's cap.", (double)use.published);
    write_gauge(out, "max_published", "The host's cap on published images.", (double)caps->max_published);
    write_gauge(out, "paused_desktops", "Paused desktops that count against the host's cap.", (double)use.paused);
    write_gauge(out, "max_paused", "The host's cap on paused desktops.", (double)caps->max_paused);
    write_gauge(out, "memory_available_bytes", "Memory that desktops could still take.",
                (double)use.memory_available_mib * MIB);
    write_gauge(out, "disk_available_bytes", "Free disk under the data folder.", (double)use.disk_available_mib * MIB);
    write_gauge(out, "disk_reserve_bytes", "The host's min_free_disk_mib.", (double)caps->min_free_disk_mib * MIB);
    write_gauge(out, "host_spend_dollars",
                "Measured cost (not billed) of this period, plus what live leases can still cost.",
                (double)use.spend_micros / 1e6);
}

static void get_prometheus(Request *request)
{
    const Supervisor *supervisor = request->supervisor;
    AUTO_FREE Figures *figures = NULL;
    size_t count = 0;
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(supervisor, workspace));) {
        figures = memory_grow(figures, count, sizeof(Figures));
        figures[count++] =
            (Figures){workspace_record(workspace)->name,
                      supervisor_admission_facts(supervisor, &(Caller){.workspace = workspace}).workspace,
                      supervisor_counts(supervisor, workspace), supervisor_waiting(supervisor, workspace),
                      buffers_held_bytes(request->api->parts.buffers, workspace_record(workspace)->name)};
    }

    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = memory_checked(open_memstream(&text, &size));
    write_host(out, supervisor);
    write_workspaces(out, figures, figures + count);
    fclose(out);
    respond_bytes(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

const Route prometheus_routes[] = {
    {"GET", "/metrics", "getPrometheus", "Prometheus metrics", get_prometheus, METRICS, .media = "text/plain"},
    {0},
};

/* A workspace's window of measured cost, and the host's figures for Prometheus. */
#include <stdio.h>

#include <deskd/cost.h>

#include "../lookup.h"
#include "tables.h"

#define COST_PER(count) INTEGER_IF((count) > 0, share_of(figures.host_cost_micros, 1, count))

static json_t *show_window(const void *subject)
{
    const Request *it = subject;
    Metrics figures = it ? supervisor_metrics(it->supervisor, it->caller.workspace, it->target) : (Metrics){0};
    const Member members[] = {
        {"wall_seconds", AS_RATIO(figures.wall_ms, SECOND_MS)},
        {"desktop_seconds", AS_RATIO(figures.desktop_ms, SECOND_MS)},
        {"host_cost_micros", AS_INTEGER(figures.host_cost_micros),
         "Wall time x the host's hourly basis x this share of the desktop-seconds"},
        {"cost_per_valid_episode_micros", COST_PER(figures.score.valid_episodes)},
        {"cost_per_verified_reward_micros", COST_PER(figures.score.verified_rewards)},
        {COST_NOTE_MEMBER},
        {NULL, AS(show_score, &figures.score)},
    };
    return OBJECT("Metrics", "The window since the daemon started or the workspace last reset it", members);
}

static void reset_window(Request *request)
{
    supervisor_reset_metrics(request->supervisor, request->caller.workspace);
    respond(request, request);
}

const Route window_routes[] = {
    {"GET", "/v1/metrics", "getMetrics", "The workspace's window", respond_with_request, MEMBER, .answer = show_window},
    {"POST", "/v1/metrics/reset", "resetMetrics", "Begin a new window", reset_window, MEMBER, .answer = show_window},
    {"GET", "/v1/desktops/{id}/metrics", "getDesktopMetrics", "A desktop's share of the window", respond_with_request,
     MEMBER | NEVER_TOUCHES, find_desktop, .answer = show_window},
    {0},
};

/* In Prometheus' text, every label's value is a workspace's name or one of deskd's words, so none needs escaping. */

#define MIB 1048576.0

typedef struct Subject {
    const char *name;
    AdmissionFacts facts;
    Counts counts;
    int64_t waiting;
} Subject;

typedef struct Family {
    const char *name;
    const char *type;
    const char *help;
    void (*write)(FILE *out, const char *name, const Subject *subject);
} Family;

static void sample(FILE *out, const char *name, const Subject *subject, const char *label, const char *word,
                   double value)
{
    fprintf(out, "deskd_%s{workspace=\"%s\"", name, subject->name);
    if (label)
        fprintf(out, ",%s=\"%s\"", label, word);
    fprintf(out, "} %.15g\n", value);
}

static void write_used(FILE *out, const char *name, const Subject *subject)
{
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (limit_is_metered(id))
            sample(out, name, subject, "limit", limit_rows[id].name, (double)subject->facts.workspace.used[id]);
}

static void write_limits(FILE *out, const char *name, const Subject *subject)
{
    const int64_t *limits = subject->facts.workspace.limits.value;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (limit_is_metered(id) && limits[id] != UNLIMITED)
            sample(out, name, subject, "limit", limit_rows[id].name, (double)limits[id]);
}

static void write_waiting(FILE *out, const char *name, const Subject *subject)
{
    sample(out, name, subject, NULL, NULL, (double)subject->waiting);
}

static void write_starts(FILE *out, const char *name, const Subject *subject)
{
    char series[NAME_SIZE];
    sample(out, TEXT_FORMAT(series, "%s_sum", name), subject, NULL, NULL, (double)subject->counts.start_ms / SECOND_MS);
    sample(out, TEXT_FORMAT(series, "%s_count", name), subject, NULL, NULL, (double)subject->counts.started);
}

static void write_closes(FILE *out, const char *name, const Subject *subject)
{
    for (CloseCause cause = CLOSE_CLIENT; cause < CLOSE_CAUSE_COUNT; cause++)
        sample(out, name, subject, "cause", close_cause_names[cause], (double)subject->counts.closed[cause]);
}

static void write_refusals(FILE *out, const char *name, const Subject *subject)
{
    for (RefusalCode code = REFUSAL_INVALID_REQUEST; code < REFUSAL_COUNT; code++)
        sample(out, name, subject, "code", refusal_forms[code].code, (double)subject->counts.refused[code]);
}

static void write_desktop_time(FILE *out, const char *name, const Subject *subject)
{
    sample(out, name, subject, NULL, NULL, (double)subject->counts.desktop_ms / SECOND_MS);
}

static const Family families[] = {
    {"workspace_used", "gauge", "Use against each limit, in its own unit. Money is measured cost (not billed).",
     write_used},
    {"workspace_limit", "gauge", "Each limit in force, where there is one.", write_limits},
    {"waiting_starts", "gauge", "Starts in the queue.", write_waiting},
    {"start_duration_seconds", "summary", "From a desktop's slot until it takes commands.", write_starts},
    {"desktop_closes_total", "counter", "Desktops closed, by cause.", write_closes},
    {"refusals_total", "counter", "Requests answered with an error, by code.", write_refusals},
    {"desktop_seconds_total", "counter", "Time that desktops have lived.", write_desktop_time},
};

static void write_host(FILE *out, const Supervisor *supervisor)
{
    HostUse use = supervisor_host_use(supervisor);
    const HostCaps *caps = supervisor_caps(supervisor);
    Refusal problem;
    const struct {
        const char *name;
        const char *help;
        double value;
    } gauges[] = {
        {"available", "1 while libvirt and the database can be used.", supervisor_is_available(supervisor, &problem)},
        {"desktops", "Live desktops.", (double)use.desktops},
        {"max_desktops", "The host's cap on desktops.", (double)caps->max_desktops},
        {"states", "Saved states.", (double)use.states},
        {"max_states", "The host's cap on saved states.", (double)caps->max_states},
        {"memory_available_bytes", "Memory that desktops could still take.", (double)use.memory_available_mib * MIB},
        {"disk_available_bytes", "Free disk under the data folder.", (double)use.disk_available_mib * MIB},
        {"host_spend_dollars", "Measured cost (not billed) of this period, plus what live leases can still cost.",
         (double)use.spend_micros / 1e6},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(gauges); i++)
        fprintf(out, "# HELP deskd_%s %s\n# TYPE deskd_%s gauge\ndeskd_%s %.15g\n", gauges[i].name, gauges[i].help,
                gauges[i].name, gauges[i].name, gauges[i].value);
}

static void get_prometheus(Request *request)
{
    const Supervisor *supervisor = request->supervisor;
    AUTO_FREE Subject *subjects = NULL;
    size_t count = 0;
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(supervisor, workspace));) {
        subjects = memory_grow(subjects, count, sizeof(Subject));
        subjects[count++] =
            (Subject){workspace_record(workspace)->name,
                      supervisor_admission_facts(supervisor, &(Caller){.workspace = workspace}),
                      supervisor_counts(supervisor, workspace), supervisor_waiting(supervisor, workspace)};
    }

    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = memory_checked(open_memstream(&text, &size));
    write_host(out, supervisor);
    for (const Family *family = families; family < families + ARRAY_LENGTH(families); family++) {
        fprintf(out, "# HELP deskd_%s %s\n# TYPE deskd_%s %s\n", family->name, family->help, family->name,
                family->type);
        for (size_t i = 0; i < count; i++)
            family->write(out, family->name, &subjects[i]);
    }
    fclose(out);
    respond_bytes(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

const Route prometheus_routes[] = {
    {"GET", "/metrics", "getPrometheus", "Prometheus metrics", get_prometheus, METRICS, .media = "text/plain"},
    {0},
};

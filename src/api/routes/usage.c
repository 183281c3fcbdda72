#include "handlers.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/cost.h>
#include <deskd/memory.h>
#include <deskd/usage.h>

typedef struct UsageJob {
    UsageQuery query;
    Report *report;
} UsageJob;

static void stop_report(Request *request, const Refusal *why)
{
    UsageJob *job = request->job;
    report_free(job->report);
    job->report = NULL;
}

static void ask_for_more(Request *request)
{
    report_continue(((UsageJob *)request->job)->report);
}

static void send_piece(void *context, const ReportPiece *piece, const Error *error)
{
    Request *request = context;
    if (error) {
        refuse(&request->refusal, error->code == EFBIG ? REFUSAL_TOO_LARGE : REFUSAL_UNAVAILABLE, "%s", error->message);
        request_cut(request, &request->refusal);
        return;
    }
    const char *type = ((UsageJob *)request->job)->query.as_csv ? "text/csv; charset=utf-8" : "application/json";
    if (piece->is_first)
        request_send(request, 200, stream_new(request, type, piece->report_size, ask_for_more));
    stream_push(request, piece->bytes, piece->size);
    if (piece->is_last) {
        stop_report(request, NULL);
        stream_end(request, true);
    }
}

static void start_report(void *context, const Outcome *outcome)
{
    Request *request = context;
    UsageJob *job = request->job;
    if (request->is_abandoned || request->api->stopping) {
        respond_error(request, REFUSAL_UNAVAILABLE, "the report was cut short.");
        return;
    }
    const char *owner = request->role == ROLE_OPERATOR ? "" : workspace_record(request->workspace)->name;
    request->stop = stop_report;
    job->report = report_start(request->api->parts.store, owner, usage_report_source(&job->query), send_piece, request);
}

static void clear_job(void *job)
{
    free(((UsageJob *)job)->query.unwritten);
}

/* Takes both "group_by=a,b" and "group_by=a&group_by=b". */
static void read_groups(Fields *fields, UsageQuery *query)
{
    json_t *lists = field_json(fields, "group_by");
    for (size_t i = 0; i < json_array_size(lists); i++) {
        AUTO_FREE char *list = text_new("%s", json_string_value(json_array_get(lists, i)));
        char *rest;
        for (char *name = strtok_r(list, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
            if (!usage_group_exists(name))
                field_refuse(fields, "group_by",
                             "takes day, run, resource, key, image, workspace or label:NAME, not \"%.64s\"", name);
            else if (query->group_count == USAGE_GROUPS_MAX)
                field_refuse(fields, "group_by", "takes at most %d names", USAGE_GROUPS_MAX);
            else
                text_format(query->groups[query->group_count++], TITLE_SIZE, "%s", name);
        }
    }
}

static bool spans_workspaces(const Request *request, const UsageQuery *query)
{
    for (size_t i = 0; i < query->group_count; i++)
        if (text_equal(query->groups[i], "workspace"))
            return request_spans_host(request);
    return false;
}

void report_usage(Request *request)
{
    Fields *fields = &request->query;
    UsageJob *job = request_new_job(request, sizeof(UsageJob), clear_job);
    UsageQuery *query = &job->query;
    int64_t now_ms = supervisor_now_ms(request->supervisor);
    int64_t from_ms = field_time_ms(fields, "from", -1);
    query->to_ms = field_time_ms(fields, "to", period_end_ms(PERIOD_MONTH, MAX(now_ms, from_ms)));
    query->from_ms = from_ms >= 0 ? from_ms : period_start_ms(PERIOD_MONTH, MIN(now_ms, MAX(query->to_ms - 1, 0)));
    if (query->to_ms < query->from_ms)
        field_refuse(fields, "to", "must not be before \"from\"");
    read_groups(fields, query);
    query->as_csv = field_word(fields, "format", (const char *const[]){"json", "csv", NULL}, 0);
    if (!request_is_valid(request))
        return;

    if (!spans_workspaces(request, query))
        TEXT_COPY(query->workspace, workspace_record(request->workspace)->name);
    query->unwritten = supervisor_unwritten_rows(request->supervisor, &query->unwritten_count);
    supervisor_flush(request->supervisor, (Reply){.done = start_report, .context = request});
}

#include "handlers.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/cost.h>
#include <deskd/memory.h>

#include "../csv.h"

typedef struct UsageJob {
    UsageQuery query;
    UsageReport report;
    bool as_csv;
} UsageJob;

static json_t *render_sums(const UsageSums *sums)
{
    const Member members[] = {
        {"desktop_seconds", render_ratio(sums->desktop_ms, SECOND_MS)},
        {"state_seconds", render_ratio(sums->state_ms, SECOND_MS)},
        {"vcpu_seconds", render_ratio(sums->vcpu_ms, SECOND_MS)},
        {"gib_seconds", render_ratio(sums->mib_ms, 1024 * SECOND_MS)},
        {"amount_micros", json_integer(sums->amount_micros)},
    };
    return RENDER_OBJECT(members);
}

static json_t *render_item(const UsageQuery *query, const UsageItem *item)
{
    json_t *object = json_object();
    for (size_t i = 0; i < query->group_count; i++)
        json_object_set_new(object, query->groups[i], item->groups[i] ? json_string(item->groups[i]) : json_null());
    json_object_update_new(object, render_sums(&item->sums));
    return object;
}

/* The item's names or its values, then the same money in dollars. */
static json_t *render_csv_row(const UsageQuery *query, const UsageItem *item, bool names)
{
    json_auto_t *object = render_item(query, item);
    json_object_set_new(object, COST_NOTE, render_ratio(item->sums.amount_micros, 1000000));
    json_t *row = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        json_array_append_new(row, names ? json_string(name) : json_incref(value));
    return row;
}

static void respond_csv(Request *request, const UsageJob *job)
{
    json_auto_t *rows = json_pack("[o]", render_csv_row(&job->query, &(UsageItem){0}, true));
    for (size_t i = 0; i < job->report.count; i++)
        json_array_append_new(rows, render_csv_row(&job->query, &job->report.items[i], false));
    size_t size;
    AUTO_FREE char *text = csv_from_rows(rows, &size);
    respond_bytes(request, 200, "text/csv; charset=utf-8", text, size);
}

static void respond_report(Request *request)
{
    const UsageJob *job = request->job;
    if (job->as_csv) {
        respond_csv(request, job);
        return;
    }
    json_t *items = json_array();
    for (size_t i = 0; i < job->report.count; i++)
        json_array_append_new(items, render_item(&job->query, &job->report.items[i]));
    const Member members[] = {
        {"from", render_time(job->query.from_ms)},  {"to", render_time(job->query.to_ms)}, {"items", items},
        {"total", render_sums(&job->report.total)}, {"note", json_string(COST_NOTE)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

static int read_report(Store *reader, void *data, Error *error)
{
    UsageJob *job = data;
    return store_report_usage(reader, &job->query, &job->report, error);
}

static void clear_job(void *data)
{
    UsageJob *job = data;
    usage_report_clear(&job->report);
    free(job->query.unwritten);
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
    job->as_csv = field_word(fields, "format", (const char *const[]){"json", "csv", NULL}, 0);
    if (!request_is_valid(request))
        return;

    if (!spans_workspaces(request, query))
        TEXT_COPY(query->workspace, workspace_record(request->workspace)->name);
    query->unwritten = supervisor_unwritten_rows(request->supervisor, &query->unwritten_count);
    request_read(request, READ_REPORT, read_report, respond_report);
}

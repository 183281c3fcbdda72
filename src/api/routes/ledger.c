/* The ledger: its rows, adjustments to it, and the usage report that sums it. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/cost.h>
#include <deskd/usage.h>

#include "../paging.h"
#include "audit.h"

/* Nine million dollars: a million such rows still add up within 64 bits. */
#define ADJUSTMENT_MICROS_MAX INT64_C(9000000000000)

static json_t *show_row_with(const LedgerRow *it, bool has_note)
{
    const Member members[] = {
        {"kind", AS_WORD(kind_names[it->kind], kind_names),
         "The `resource` of a clean copy, a task's capture or a pause is the desktop that it came from"},
        {"workspace", AS_TEXT(it->workspace)},
        {"resource", TEXT_OR_NULL(it->resource)},
        {"image", TEXT_OR_NULL(it->image)},
        {"run", TEXT_OR_NULL(it->run)},
        {"key", TEXT_OR_NULL(it->key)},
        {"start", AS_TIME(it->start_ms)},
        {"end", AS_TIME(it->end_ms)},
        {"milliseconds", AS_INTEGER(it->end_ms - it->start_ms)},
        {"vcpus", AS_INTEGER(it->vcpus)},
        {"memory_mib", AS_INTEGER(it->memory_mib)},
        {"network_bytes", AS_INTEGER(it->network_bytes), "Counted in this time. They have no price"},
        {"price_version", AS_INTEGER(it->price_version), "The one in force at `start`"},
        {"amount_micros", AS_INTEGER(it->amount_micros)},
        {"reason", AS_TEXT(it->reason), "Of an adjustment", ONLY_IF(it->kind == KIND_ADJUSTMENT)},
        {COST_NOTE_MEMBER, ONLY_IF(has_note)},
    };
    return OBJECT("LedgerRow", "A resource's life within one UTC minute, or an adjustment. Rows never change", members);
}

static json_t *show_row(const void *subject)
{
    return show_row_with(subject, false);
}

static json_t *show_ledger(const void *subject)
{
    const Page *it = subject;
    const Member members[] = {{NULL, .value = show_page(it, show_row)}, {COST_NOTE_MEMBER}};
    return OBJECT(NULL, NULL, members);
}

typedef struct LedgerPage {
    Paging paging;
    LedgerFilter filter;
} LedgerPage;

#define FROM "from", "A date or a time", TIME
#define TO "to", "A date or a time, exclusive", TIME

static void check_period(Fields *query, int64_t from_ms, int64_t to_ms)
{
    if (to_ms < from_ms)
        field_refuse(query, "to", "must not be before the start of the period");
}

static void check_ledger_period(Request *request, Fields *query, void *values)
{
    check_period(query, ((LedgerPage *)values)->filter.from_ms, ((LedgerPage *)values)->filter.to_ms);
}

static const Field ledger_parameters[] = {
    {"resource", "A desktop, a state or a published image", TEXT(ID_SIZE), AT(LedgerPage, filter.resource)},
    {FROM, AT(LedgerPage, filter.from_ms)},
    {TO, AT(LedgerPage, filter.to_ms), IF_ABSENT(NEVER_MS), .then = check_ledger_period},
    {INCLUDE(page_by_time)},
    {END},
};

static int read_rows(Store *reader, void *job, Error *error)
{
    LedgerPage *page = job;
    return store_list_ledger(reader, &page->filter, &page->paging.rows, error);
}

static void add_row(Request *request, const Rows *rows, size_t index)
{
    const LedgerRow *row = (LedgerRow *)rows->records + index;
    page_add(request, row, "%" PRId64 ".%" PRId64, row->start_ms, row->id);
}

static void list_ledger(Request *request)
{
    LedgerPage *page = request->job;
    TEXT_COPY(page->filter.workspace, request_workspace(request));
    page->filter.limit = page->paging.limit + 1;
    page->filter.after_start_ms = page->paging.filter.after;
    text_to_integer(page->paging.filter.after_id, 0, INT64_MAX, &page->filter.after_id);
    page_read(request, read_rows, add_row);
}

typedef struct Adjustment {
    LedgerRow row;
    LeaseRecord about;
} Adjustment;

static void check_effective_at(Request *request, Fields *body, void *values)
{
    LedgerRow *row = &((Adjustment *)values)->row;
    int64_t now_ms = request_now_ms(request);
    int64_t at_ms = field_json(body, "effective_at") ? row->start_ms : now_ms;
    /* A client's "now" may be a little ahead of deskd's. */
    if (at_ms <= 0 || at_ms > now_ms + MINUTE_MS)
        field_refuse(body, "effective_at", "must be after 1970 and not in the future");
    row->start_ms = row->end_ms = MIN(at_ms, now_ms);
}

static const Field adjustment_form[] = {
    {"amount_micros", "Negative for a refund", INTEGER(-ADJUSTMENT_MICROS_MAX, ADJUSTMENT_MICROS_MAX),
     AT(Adjustment, row.amount_micros), REQUIRED},
    {"effective_at", "A date or a time. Now by default", TIME, AT(Adjustment, row.start_ms),
     .then = check_effective_at},
    {"resource", TEXT(ID_SIZE), AT(Adjustment, row.resource)},
    {INCLUDE(required_reason)},
    {END},
};

static json_t *show_adjustment(const void *subject)
{
    return show_row_with(subject, true);
}

static int find_lease(Store *reader, void *job, Error *error)
{
    Adjustment *adjustment = job;
    int result = store_find_lease(reader, adjustment->row.resource, &adjustment->about, error);
    return result == -ENOENT ? 0 : result;
}

static void adjust(Request *request)
{
    Adjustment *adjustment = request->job;
    LedgerRow *row = &adjustment->row;
    const LeaseRecord *about = &adjustment->about;
    if (*row->resource &&
        (!*about->id || (!request_spans_host(request) && !text_equal(about->workspace, row->workspace)))) {
        respond_error(request, REFUSAL_NOT_FOUND,
                      "workspace \"%s\" has had no desktop, state or published image \"%s\".", row->workspace,
                      row->resource);
        return;
    }
    if (*row->resource)
        TEXT_COPY(row->workspace, about->workspace);
    TEXT_COPY(row->image, about->image);
    TEXT_COPY(row->run, about->run);
    TEXT_COPY(row->key, about->key);

    size_t count;
    const Prices *versions = supervisor_prices(request->supervisor, &count);
    row->price_version = prices_at(versions, count, row->start_ms)->version;
    json_t *made = json_pack("{sI so}", "amount_micros", (json_int_t)row->amount_micros, "effective_at",
                             render_time(row->start_ms));
    supervisor_catch_up(request->supervisor);
    supervisor_adjust(request->supervisor, row,
                      audit_of(request, "ledger.adjust", row->workspace, row->resource, NULL, made),
                      reply_with(request, row));
}

static void create_adjustment(Request *request)
{
    LedgerRow *row = &((Adjustment *)request->job)->row;
    row->kind = KIND_ADJUSTMENT;
    TEXT_COPY(row->workspace, request_workspace(request));
    TEXT_COPY(row->reason, audit_reason(request));
    if (*row->resource)
        request_read(request, READ_LOOKUP, find_lease, adjust);
    else
        adjust(request);
}

/* Each end that is left out is that of the month which holds the other end, or now. */
static void complete_period(Request *request, Fields *fields, void *values)
{
    UsageQuery *query = values;
    int64_t now_ms = request_now_ms(request);
    if (!field_json(fields, "to"))
        query->to_ms = period_end_ms(PERIOD_MONTH, MAX(now_ms, query->from_ms));
    if (query->from_ms < 0)
        query->from_ms = period_start_ms(PERIOD_MONTH, MIN(now_ms, MAX(query->to_ms - 1, 0)));
    check_period(fields, query->from_ms, query->to_ms);
}

/* Takes both "group_by=a,b" and "group_by=a&group_by=b". */
static void read_groups(Request *request, Fields *fields, void *values)
{
    UsageQuery *query = values;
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

static const Field usage_parameters[] = {
    {FROM, AT(UsageQuery, from_ms), IF_ABSENT(-1)},
    {TO, AT(UsageQuery, to_ms), .then = complete_period},
    {"group_by", "`day`, `run`, `resource`, `key`, `image`, `label:NAME` or `workspace`", STEP(read_groups),
     .schema = "{'type': 'array', 'items': {'type': 'string'}}"},
    {"format", WORD(WORDS("json", "csv")), AT(UsageQuery, as_csv), DEFAULT(0)},
    {END},
};

/* The store writes the report, off the event loop. */
static json_t *describe_usage(const void *unused)
{
    return schema_ref("Usage");
}

static void report_usage(Request *request)
{
    UsageQuery *query = request->job;
    bool spans_host = false;
    for (size_t i = 0; i < query->group_count; i++)
        spans_host |= text_equal(query->groups[i], "workspace") && request_spans_host(request);
    TEXT_COPY(query->workspace, spans_host ? "" : request_workspace(request));
    query->for_operator = request->role == ROLE_OPERATOR;
    query->unwritten = supervisor_unwritten_rows(request->supervisor, &query->unwritten_count);
    respond_report(request, query->as_csv ? "text/csv; charset=utf-8" : "application/json", usage_report_source(query));
}

const Route ledger_routes[] = {
    {"GET", "/v1/ledger", "listLedger", "List ledger rows", list_ledger, MEMBER, JOB(LedgerPage), ledger_parameters,
     .item = show_row, .answer = show_ledger},
    {"POST", "/v1/ledger/adjustments", "adjust", "Add a row, such as a refund. It counts toward that period's spend",
     create_adjustment, OPERATOR | IDEMPOTENT, JOB(Adjustment), .body = adjustment_form, .answer = show_adjustment},
    {"GET", "/v1/usage", "getUsage", "Sum the ledger and the open minutes; this month by default", report_usage, MEMBER,
     JOB(UsageQuery), usage_parameters, .answer = describe_usage, .media = "text/csv"},
    {0},
};

#include "handlers.h"

#include <errno.h>

#include <deskd/cost.h>

/* Nine million dollars: a million such rows still add up within 64 bits. */
#define ADJUSTMENT_MICROS_MAX INT64_C(9000000000000)

typedef struct Adjustment {
    LedgerRow row;
    Record about;
} Adjustment;

static const char *answer_with_row(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (!request->answer) {
        json_t *row = render_ledger_row(&((Adjustment *)request->job)->row);
        json_object_set_new(row, "note", json_string(COST_NOTE));
        request->answer = render_dump(row);
    }
    return request->answer;
}

static void on_adjusted(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_answer(context, answer_with_row(context, outcome));
}

static int find_resource(Store *reader, void *job, Error *error)
{
    Adjustment *adjustment = job;
    int result = store_find_record(reader, adjustment->row.resource, &adjustment->about, error);
    return result == -ENOENT ? 0 : result;
}

static void adjust(Request *request)
{
    Adjustment *adjustment = request->job;
    LedgerRow *row = &adjustment->row;
    const Record *about = &adjustment->about;
    if (*row->resource &&
        (!*about->id || (!request_spans_host(request) && !text_equal(about->workspace, row->workspace)))) {
        respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has had no desktop or state \"%s\".",
                      row->workspace, row->resource);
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
                      reply_with_answer(request, on_adjusted, answer_with_row));
}

void create_adjustment(Request *request)
{
    Fields *body = &request->body;
    LedgerRow *row = &((Adjustment *)request_new_job(request, sizeof(Adjustment), NULL))->row;
    int64_t now_ms = supervisor_now_ms(request->supervisor);
    field_require(body, "amount_micros");
    row->kind = KIND_ADJUSTMENT;
    row->amount_micros = field_integer(body, "amount_micros", -ADJUSTMENT_MICROS_MAX, ADJUSTMENT_MICROS_MAX, 0);
    int64_t at_ms = field_time_ms(body, "effective_at", now_ms);
    /* A client's "now" may be a little ahead of deskd's. */
    if (at_ms <= 0 || at_ms > now_ms + MINUTE_MS)
        field_refuse(body, "effective_at", "must be after 1970 and not in the future");
    row->start_ms = row->end_ms = at_ms < now_ms ? at_ms : now_ms;
    TEXT_COPY(row->workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(row->resource, field_text(body, "resource", sizeof(row->resource), ""));
    TEXT_COPY(row->reason, audit_read_reason(request, true));
    if (!request_is_valid(request))
        return;
    if (*row->resource)
        request_read(request, READ_LOOKUP, find_resource, adjust);
    else
        adjust(request);
}

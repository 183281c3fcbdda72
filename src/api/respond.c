#include "request.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "render.h"

enum {
    EVENT_BYTES_MAX = 8192
};

static const struct {
    unsigned status;
    const char *code;
} refusal_forms[] = {
    [REFUSAL_INVALID_REQUEST] = {400, "invalid_request"},
    [REFUSAL_UNAUTHENTICATED] = {401, "unauthenticated"},
    [REFUSAL_FORBIDDEN] = {403, "forbidden"},
    [REFUSAL_WORKSPACE_SUSPENDED] = {403, "workspace_suspended"},
    [REFUSAL_QUOTA_EXCEEDED] = {403, "quota_exceeded"},
    [REFUSAL_BUDGET_EXCEEDED] = {403, "budget_exceeded"},
    [REFUSAL_ILLEGAL_DURATION] = {403, "illegal_duration"},
    [REFUSAL_NOT_FOUND] = {404, "not_found"},
    [REFUSAL_CONFLICT] = {409, "conflict"},
    [REFUSAL_GONE] = {410, "gone"},
    [REFUSAL_TOO_LARGE] = {413, "too_large"},
    [REFUSAL_OVERLOADED] = {429, "overloaded"},
    [REFUSAL_RATE_LIMITED] = {429, "rate_limited"},
    [REFUSAL_DESKTOP_FAILED] = {502, "desktop_failed"},
    [REFUSAL_UNAVAILABLE] = {503, "unavailable"},
};

const char *refusal_code_name(RefusalCode code)
{
    return refusal_forms[code].code;
}

struct MHD_Response *response_new(const char *content_type, const void *bytes, size_t size)
{
    struct MHD_Response *response =
        memory_checked(MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    return response;
}

static struct MHD_Response *new_json_response(json_t *body)
{
    AUTO_FREE char *text = render_dump(body);
    return response_new("application/json", text, strlen(text));
}

void respond_bytes(Request *request, unsigned status, const char *content_type, const void *bytes, size_t size)
{
    request_send(request, status, response_new(content_type, bytes, size));
}

void respond_json(Request *request, unsigned status, json_t *body)
{
    request_send(request, status, new_json_response(body));
}

static json_t *render_details(const Request *request, const Refusal *refusal, const Record *gone)
{
    const Excess *excess = &refusal->excess;
    /* A grant shows a screen, not the record behind it. */
    if (refusal->code == REFUSAL_GONE && request->route->flags & ROUTE_PUBLIC)
        return json_pack("{so}", "closed_reason", render_text(gone->closed_reason));
    if (refusal->code == REFUSAL_GONE)
        return render_record(gone);
    if (refusal->code == REFUSAL_INVALID_REQUEST)
        return json_pack("{so}", "field", render_text(refusal->field));
    if (!excess->limit)
        return json_object();
    const Member members[] = {
        {"level", render_text(level_names[excess->level])},
        {"limit", render_text(excess->limit)},
        {"max", json_integer(excess->max)},
        {"used", json_integer(excess->used)},
        {"requested", json_integer(excess->requested)},
        {"resets_at", excess->resets_at_ms ? render_time(excess->resets_at_ms) : NULL},
        {"choices", json_incref(request->choices)},
    };
    return RENDER_OBJECT(members);
}

json_t *render_refusal(const Request *request, const Refusal *refusal, const Record *gone)
{
    return json_pack("{ss so so}", "code", refusal_forms[refusal->code].code, "message", render_text(refusal->message),
                     "details", render_details(request, refusal, gone));
}

/* Only a limit's refusal is an event. A rate's is not, or a flood of requests would become one of writes. */
static void note_refusal(Request *request, const Refusal *refusal, json_t *body)
{
    bool is_event = (refusal->excess.limit && refusal->code != REFUSAL_RATE_LIMITED) ||
                    refusal->code == REFUSAL_WORKSPACE_SUSPENDED;
    json_t *details = is_event ? json_pack("{so ss ss}", "key", render_text(request->key), "method",
                                           request->route->method, "route", request->route->path)
                               : NULL;
    json_object_update_new(details, json_deep_copy(body));
    /* The choices for a run each repeat its scripts, and events are bounded by their number alone. */
    if (details && json_dumpb(details, NULL, 0, JSON_COMPACT) > EVENT_BYTES_MAX)
        json_object_del(json_object_get(details, "details"), "choices");
    supervisor_note_refusal(request->supervisor, request->workspace, refusal->code, details);
}

/* Slots free up whenever a client closes a desktop, which nobody can foresee; a second is the best guess. */
static int64_t retry_after_seconds(const Request *request, const Refusal *refusal)
{
    return MAX(1, howmany(refusal->excess.resets_at_ms - supervisor_now_ms(request->supervisor), SECOND_MS));
}

void respond_refusal(Request *request, const Refusal *refusal, const Record *gone)
{
    json_t *body = render_refusal(request, refusal, gone);
    if (request->workspace && request->route)
        note_refusal(request, refusal, body);
    struct MHD_Response *response = new_json_response(body);
    char seconds[NAME_SIZE];
    if (refusal_forms[refusal->code].status == 429)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER,
                                TEXT_FORMAT(seconds, "%" PRId64, retry_after_seconds(request, refusal)));
    if (refusal->code == REFUSAL_UNAUTHENTICATED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    request_send(request, refusal_forms[refusal->code].status, response);
}

void respond_error(Request *request, RefusalCode code, const char *format, ...)
{
    Refusal refusal = {.code = code};
    va_list list;
    va_start(list, format);
    text_vformat(refusal.message, sizeof(refusal.message), format, list);
    va_end(list);
    respond_refusal(request, &refusal, NULL);
}

bool respond_if_refused(Request *request, const Outcome *outcome)
{
    if (outcome->refusal)
        respond_refusal(request, outcome->refusal, outcome->count ? outcome->records[0] : NULL);
    return outcome->refusal != NULL;
}

/* An answer is made once, so that the client and the receipt get the same one. */

static const char *answer_with_record(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (!request->answer)
        request->answer = render_dump(render_record(outcome->records[0]));
    return request->answer;
}

static const char *answer_with_items(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (!request->answer) {
        json_t *items = json_array();
        for (size_t i = 0; i < outcome->count; i++)
            json_array_append_new(items, render_record(outcome->records[i]));
        request->answer = render_dump(render_page(items, NULL));
    }
    return request->answer;
}

void respond_answer(Request *request, const char *answer)
{
    respond_bytes(request, request->route->flags & ROUTE_IDEMPOTENT ? 201 : 200, "application/json", answer,
                  strlen(answer));
}

static void send_record(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_answer(context, answer_with_record(context, outcome));
}

static void send_items(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_answer(context, answer_with_items(context, outcome));
}

Reply reply_with_answer(Request *request, void (*done)(void *request, const Outcome *outcome),
                        const char *(*answer)(void *request, const Outcome *outcome))
{
    return (Reply){done, request, request->claim ? &request->receipt : NULL, answer};
}

Reply reply_with_record(Request *request)
{
    return reply_with_answer(request, send_record, answer_with_record);
}

Reply reply_with_items(Request *request)
{
    return reply_with_answer(request, send_items, answer_with_items);
}

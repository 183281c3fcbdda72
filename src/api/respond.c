#include "respond.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    EVENT_BYTES_MAX = 8192
};

/* No inline script or style, so text from a user or a guest cannot become either. */
#define CONTENT_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

void respond_bytes(Request *request, unsigned status, const char *content_type, const void *bytes, size_t size)
{
    charge_set(&request->charge, &request->answer_bytes, size);
    http_respond(request->http, status, content_type, bytes, size);
    request_finish(request);
}

void respond_end(Request *request, bool whole)
{
    http_end(request->http, whole);
    request_finish(request);
}

json_t *route_show(const Route *route, const void *subject)
{
    return route->answer ? route->answer(subject) : show_page(subject, route->item);
}

const char *request_answer(Request *request, const void *subject)
{
    if (!request->answer)
        request->answer = render_dump(route_show(request->route, subject));
    return request->answer;
}

void respond_text(Request *request, const char *answer)
{
    AUTO_FREE char *rendered = request->answer;
    request->answer = NULL;
    size_t size = strlen(answer);
    /* A GET has changed nothing, so it can still be refused now that its size is known. */
    if (text_equal(request->route->method, "GET") &&
        !charge_try(&request->charge, &request->answer_bytes, size, &request->refusal))
        respond_refusal(request, &request->refusal);
    else
        respond_bytes(request, route_status(request->route), "application/json", answer, size);
}

void respond(Request *request, const void *subject)
{
    respond_text(request, request_answer(request, subject));
}

void respond_with_request(Request *request)
{
    respond(request, request);
}

static const char *content_type_of(const char *name)
{
    static const char *const endings[] = {".css", ".html", ".js", ".json", ".svg", NULL};
    static const char *const types[] = {"text/css; charset=utf-8", "text/html; charset=utf-8",
                                        "text/javascript; charset=utf-8", "application/json", "image/svg+xml"};
    int index = strchr(name, '.') ? text_index(endings, strrchr(name, '.')) : -1;
    return index < 0 ? "application/octet-stream" : types[index];
}

static const Embedded *find_file(const Request *request, const char *name)
{
    const Embedded *file = request->route->files;
    while (file->name && !text_equal(file->name, name))
        file++;
    return file->name ? file : NULL;
}

static void send_file(Request *request, unsigned status, const Embedded *file)
{
    http_respond_static(request->http, status, content_type_of(file->name), file->start,
                        (size_t)(file->end - file->start));
    http_add_header(request->http, "Content-Security-Policy", CONTENT_POLICY);
    /* A page's address may hold a token. */
    http_add_header(request->http, "Referrer-Policy", "no-referrer");
    request_finish(request);
}

void respond_with_file(Request *request)
{
    const char *name = request->route->file ? request->route->file : request->argument;
    const Embedded *file = find_file(request, name);
    if (file)
        send_file(request, 200, file);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "there is no file \"%.64s\".", name);
}

/* A person who opens a page gets that page, whose script then meets the refusal and puts it in words. Under a name
 * that deskd does not go by, the script would be refused too. */
static bool opens_page(const Request *request, const Refusal *refusal)
{
    const char *accept = http_header(request->http, "Accept");
    return request->route && request->route->file && accept && strstr(accept, "text/html") &&
           refusal->code != REFUSAL_FORBIDDEN;
}

/* Only a limit's refusal is an event. A rate's is not, or a flood of requests would become one of writes. */
static void note_refusal(Request *request, const Refusal *refusal, json_t *body)
{
    bool is_event = (refusal->excess.limit && refusal->code != REFUSAL_RATE_LIMITED) ||
                    refusal->code == REFUSAL_WORKSPACE_SUSPENDED;
    json_t *details = is_event ? json_pack("{so ss ss}", "key", render_text(request->caller.key), "method",
                                           request->route->method, "route", request->route->path)
                               : NULL;
    json_object_update_new(details, json_deep_copy(body));
    /* The choices for a run each repeat its scripts. And the workspace reads this event even if the operator asked. */
    if (details && (json_dumpb(details, NULL, 0, JSON_COMPACT) > EVENT_BYTES_MAX || refusal_is_by_host_spend(refusal)))
        json_object_del(json_object_get(details, "details"), "choices");
    supervisor_note_refusal(request->supervisor, request->caller.workspace, refusal->code, details);
}

static void add_host_spend(const Request *request, json_t *details)
{
    AdmissionFacts facts = supervisor_admission_facts(request->supervisor, &request->caller);
    json_object_set_new(details, "max", json_integer(facts.switches.host_spend_cap_micros));
    json_object_set_new(details, "used", json_integer(facts.host.spend_micros));
}

void respond_problem(Request *request, Problem problem)
{
    const Refusal *refusal = problem.refusal;
    unsigned status = refusal_forms[refusal->code].status;
    if (opens_page(request, refusal)) {
        send_file(request, status, find_file(request, request->route->file));
        return;
    }
    problem.hides_record = request->route && request->route->flags & PUBLIC;
    json_t *body = show_problem(&problem);
    if (request->caller.workspace && request->route)
        note_refusal(request, refusal, body);
    if (request->role == ROLE_OPERATOR && refusal_is_by_host_spend(refusal))
        add_host_spend(request, json_object_get(body, "details"));
    AUTO_FREE char *text = render_dump(body);
    charge_set(&request->charge, &request->answer_bytes, strlen(text));
    http_respond(request->http, status, "application/json", text, strlen(text));

    /* Slots free up whenever a client closes a desktop, which nobody can foresee; a second is the best guess. */
    int64_t wait = MAX(1, howmany(refusal->excess.resets_at_ms - request_now_ms(request), SECOND_MS));
    char seconds[NAME_SIZE];
    if (status == 429)
        http_add_header(request->http, "Retry-After", TEXT_FORMAT(seconds, "%" PRId64, wait));
    if (status == 401)
        http_add_header(request->http, "WWW-Authenticate", "Bearer");
    request_finish(request);
}

void respond_refusal(Request *request, const Refusal *refusal)
{
    respond_problem(request, (Problem){.refusal = refusal});
}

void respond_error(Request *request, RefusalCode code, const char *format, ...)
{
    Refusal refusal = {.code = code};
    va_list list;
    va_start(list, format);
    text_vformat(refusal.message, sizeof(refusal.message), format, list);
    va_end(list);
    respond_refusal(request, &refusal);
}

void respond_not_found(Request *request, const char *noun, const char *id)
{
    respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has no %s \"%.64s\".", request_workspace(request), noun,
                  id);
}

bool respond_if_refused(Request *request, const Outcome *outcome)
{
    if (outcome->refusal)
        respond_problem(request,
                        (Problem){.refusal = outcome->refusal, .gone = outcome->count ? outcome->records[0] : NULL});
    return outcome->refusal != NULL;
}

const char *render_outcome(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (request->subject)
        return request_answer(request, request->subject);
    if (!request->route->item || request->answer)
        return request_answer(request, outcome->count ? outcome->records[0] : NULL);
    Page page = {.items = request_own_json(request, json_array())};
    for (size_t i = 0; i < outcome->count; i++)
        json_array_append_new(page.items, request->route->item(outcome->records[i]));
    return request_answer(request, &page);
}

void send_outcome(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_text(context, render_outcome(context, outcome));
}

Reply reply_with_records(Request *request)
{
    return (Reply){send_outcome, request, request->receipt, render_outcome};
}

Reply reply_with(Request *request, const void *subject)
{
    request->subject = subject;
    return reply_with_records(request);
}

bool request_may_begin(Request *request)
{
    bool may_begin = !request->is_abandoned && !request->api->is_stopping;
    if (!may_begin)
        respond_error(request, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
    return may_begin;
}

void request_cut(Request *request, const Refusal *why)
{
    Cancel cancel = request->cancel;
    if (!cancel && http_phase(request->http) == HTTP_WORKING) {
        supervisor_withdraw(request->supervisor, request, why);
        return;
    }
    request->cancel = NULL;
    if (cancel)
        cancel(request, why);
    if (http_phase(request->http) >= HTTP_STREAMING)
        respond_end(request, false);
    else
        respond_refusal(request, why);
}

void request_cut_all(const Index *index, const char *name, const Refusal *why)
{
    for (TrackedRequest *each = index_first(index, name); each; each = index_next(&each->entry))
        request_cut(each->request, why);
}

#include "handlers.h"

/* Holds what a Terms points to. */
typedef struct TermValues {
    int64_t ttl;
    int64_t idle_timeout;
    char labels[LABELS_SIZE];
} TermValues;

static Terms read_terms(Fields *body, Kind kind, const char *inherited_labels, TermValues *values)
{
    Terms terms = {0};
    /* A state can have no lifetime, which is what its null says. */
    if (kind == KIND_STATE ? field_is_given(body, "ttl") : field_json(body, "ttl") != NULL) {
        values->ttl = field_integer(body, "ttl", INT64_MIN, INT64_MAX, 0);
        terms.ttl = &values->ttl;
    }
    if (kind == KIND_DESKTOP && field_json(body, "idle_timeout")) {
        values->idle_timeout = field_integer(body, "idle_timeout", INT64_MIN, INT64_MAX, 0);
        terms.idle_timeout = &values->idle_timeout;
    }
    if (kind == KIND_STATE && field_is_given(body, "name"))
        terms.name = field_text(body, "name", TITLE_SIZE, "");
    if (field_json(body, "labels"))
        terms.labels = labels_read(body, inherited_labels, values->labels);
    return terms;
}

void get_resource(Request *request)
{
    if (request_is_valid(request))
        respond_json(request, 200, render_record(resource_record(request->target)));
}

void amend_resource(Request *request)
{
    TermValues values;
    const Record *record = resource_record(request->target);
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->key);
    Terms terms = read_terms(&request->body, record->kind, NO_LABELS, &values);
    if (!request_is_valid(request))
        return;
    bool may_lengthen = record->kind == KIND_DESKTOP && terms.ttl && (*terms.ttl <= 0 || *terms.ttl > record->ttl);
    if (may_lengthen && key && !key_may_extend(key, record))
        respond_error(request, REFUSAL_FORBIDDEN,
                      "a key with a vCPU-second quota may extend only the desktops that it started.");
    else
        supervisor_amend(request->supervisor, request->target, &terms, reply_with_record(request));
}

void close_resource(Request *request)
{
    Resource *target = request->target;
    if (request_is_valid(request))
        supervisor_close(request->supervisor, &target, 1, reply_with_record(request));
}

void save_desktop(Request *request)
{
    TermValues values;
    Terms terms = read_terms(&request->body, KIND_STATE, resource_record(request->target)->labels, &values);
    Caller caller = request_caller(request);
    if (request_is_valid(request))
        supervisor_save(request->supervisor, &caller, request->target, &terms, reply_with_record(request));
}

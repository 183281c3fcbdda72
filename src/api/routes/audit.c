#include "audit.h"

const char *audit_reason(const Request *request)
{
    const char *reason = json_string_value(json_object_get(request->body.object, "reason"));
    return reason ? reason : "";
}

static void check_reason(Request *request, Fields *body, void *values)
{
    if (!*audit_reason(request))
        field_refuse(body, "reason", "is required: the operator's changes are audited with it");
}

#define REASON "reason", "Why, for the audit", TEXT(TITLE_SIZE)

const Field optional_reason[] = {{REASON, .title = "Reason"}, {END}};
const Field required_reason[] = {{REASON, REQUIRED_BY_STEP, .then = check_reason, .schema = "{'minLength': 1}"}, {END}};

/* Members of nested objects go by dotted names, such as "ceilings.max_ttl". */
static void flatten(json_t *flat, const char *prefix, json_t *object) /* NOLINT(misc-no-recursion) */
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        AUTO_FREE char *path = text_new("%s%s%s", prefix, name, json_is_object(value) ? "." : "");
        if (json_is_object(value))
            flatten(flat, path, value);
        else
            json_object_set(flat, path, value);
    }
}

static json_t *differences(json_t *before, json_t *after)
{
    json_auto_t *old = json_object();
    json_auto_t *new = json_object();
    flatten(old, "", before);
    flatten(new, "", after);
    json_auto_t *either = json_copy(new);
    json_object_update_missing(either, old);

    json_t *changes = json_object();
    const char *name;
    json_t *unused;
    json_object_foreach (either, name, unused) {
        json_t *change = json_pack("{sO? sO?}", "old", json_object_get(old, name), "new", json_object_get(new, name));
        if (!json_equal(json_object_get(change, "old"), json_object_get(change, "new")))
            json_object_set(changes, name, change);
        json_decref(change);
    }
    return changes;
}

const Audit *audit_of(Request *request, const char *action, const char *workspace, const char *subject, json_t *before,
                      json_t *after)
{
    Audit *audit = request_allocate(request, sizeof(Audit));
    TEXT_COPY(audit->entry.action, action);
    TEXT_COPY(audit->entry.workspace, workspace);
    TEXT_COPY(audit->entry.subject, subject);
    TEXT_COPY(audit->entry.key, request->credential);
    TEXT_COPY(audit->entry.reason, audit_reason(request));
    audit->changes = request_own(request, render_dump(differences(before, after)), free);
    json_decref(before);
    json_decref(after);
    return audit;
}

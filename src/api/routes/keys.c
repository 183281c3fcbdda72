#include "handlers.h"

#include <deskd/lease.h>

typedef struct KeyChange {
    KeyRecord key;
    char secret[SECRET_SIZE]; /* of a new one */
} KeyChange;

/* The host's keys are stored under a workspace, but are none of its owners' business. */
static bool is_for_host(const KeyRecord *key)
{
    return key->role == ROLE_OPERATOR || key->role == ROLE_METRICS;
}

static bool is_visible(const Request *request, const KeyRecord *key)
{
    return is_for_host(key) ? request->role == ROLE_OPERATOR
                            : text_equal(key->workspace, workspace_record(request->workspace)->name);
}

static json_t *render_key(const KeyRecord *key)
{
    const Member members[] = {
        {"id", render_text(key->id)},
        {"workspace", render_text(is_for_host(key) ? "" : key->workspace)},
        {"role", render_text(role_names[key->role])},
        {"name", render_text(key->name)},
        {"limits", render_limits(&key->limits, LIMITS_OF_KEY)},
        {"is_console", json_boolean(key->is_stand_in)},
        {"parent", render_text(key->parent)},
        {"created_at", render_time(key->created_at_ms)},
        {"expires_at", render_time(key->expires_at_ms)},
        {"revoked_at", render_time(key->revoked_at_ms)},
    };
    return RENDER_OBJECT(members);
}

static void on_key_put(void *context, const Outcome *outcome)
{
    Request *request = context;
    const KeyChange *change = request->job;
    if (respond_if_refused(request, outcome))
        return;
    json_t *body = render_key(&change->key);
    if (*change->secret)
        json_object_set_new(body, "secret", json_string(change->secret));
    respond_json(request, *change->secret ? 201 : 200, body);
}

static void put(Request *request, const char *action, json_t *before)
{
    const KeyRecord *key = &((KeyChange *)request->job)->key;
    supervisor_put_key(
        request->supervisor, key,
        audit_of(request, action, is_for_host(key) ? "" : key->workspace, key->id, before, render_key(key)),
        (Reply){.done = on_key_put, .context = request});
}

void keys_issue(Request *request, const KeyRecord *model)
{
    /* Each key's sign-ins are counted apart, so that a member cannot use up the workspace's keys. */
    int64_t used = 0;
    int64_t max = model->is_stand_in ? STAND_INS_MAX : KEYS_MAX;
    for (const KeyRecord *key = NULL; (key = supervisor_next_key(request->supervisor, key));)
        used += text_equal(key->workspace, model->workspace) && key->is_stand_in == model->is_stand_in &&
                text_equal(key->parent, model->parent);
    if (used >= max) {
        refuse_excess(&request->refusal, REFUSAL_QUOTA_EXCEEDED, (Excess){LEVEL_HOST, "keys", max, used, 1, 0},
                      "there are %d such keys already, the most there can be. Revoke some.", (int)max);
        respond_refusal(request, &request->refusal, NULL);
        return;
    }
    KeyChange *change = request_new_job(request, sizeof(KeyChange), NULL);
    change->key = *model;
    change->key.created_at_ms = supervisor_now_ms(request->supervisor);
    secret_new(&change->key, change->secret);
    put(request, "key.create", NULL);
}

void keys_revoke(Request *request, const KeyRecord *key)
{
    KeyChange *change = request_new_job(request, sizeof(KeyChange), NULL);
    change->key = *key;
    change->key.revoked_at_ms = supervisor_now_ms(request->supervisor);
    put(request, "key.revoke", render_key(key));
}

void create_key(Request *request)
{
    Fields *body = &request->body;
    field_require(body, "role");
    KeyRecord key = {.role = (Role)field_word(body, "role", role_names, ROLE_MEMBER), .limits = limits_all(UNLIMITED)};
    TEXT_COPY(key.workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(key.name, field_text(body, "name", sizeof(key.name), ""));
    int64_t ttl = field_integer(body, "ttl", 1, LEASE_SECONDS_MAX, 0);
    key.expires_at_ms = ttl ? supervisor_now_ms(request->supervisor) + ttl * SECOND_MS : NEVER_MS;
    if (is_for_host(&key) && field_json(body, "limits"))
        field_refuse(body, "limits", "apply only to the keys of members and owners");
    limits_read_member(body, "limits", LIMITS_OF_KEY, &key.limits);
    audit_read_reason(request, false);
    if (!request_is_valid(request))
        return;

    if (is_for_host(&key) && request->role != ROLE_OPERATOR)
        respond_error(request, REFUSAL_FORBIDDEN, "only the operator can make a key with the role %s.",
                      role_names[key.role]);
    else
        keys_issue(request, &key);
}

void revoke_key(Request *request)
{
    audit_read_reason(request, false);
    if (!request_is_valid(request))
        return;
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->arguments[0]);
    if (key && (request_spans_host(request) || is_visible(request, key)))
        keys_revoke(request, key);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has no valid key \"%.64s\".",
                      workspace_record(request->workspace)->name, request->arguments[0]);
}

void list_keys(Request *request)
{
    int64_t limit = paging_read_limit(&request->query);
    Cursor after = paging_read_cursor(&request->query);
    if (!request_is_valid(request))
        return;

    /* Keys made within one millisecond are in no order of id, so the cursor's own key marks the place among them. */
    bool is_past = !supervisor_find_key(request->supervisor, after.id);
    json_t *items = json_array();
    Cursor last = {0};
    for (const KeyRecord *key = NULL;
         (key = supervisor_next_key(request->supervisor, key)) && (int64_t)json_array_size(items) <= limit;) {
        if (is_past && key->created_at_ms >= after.at_ms && is_visible(request, key)) {
            json_array_append_new(items, render_key(key));
            last = (int64_t)json_array_size(items) <= limit ? paging_cursor(key->created_at_ms, key->id) : last;
        }
        is_past |= text_equal(key->id, after.id);
    }
    respond_json(request, 200, paging_render(items, limit, &last));
}

void get_caller(Request *request)
{
    if (!request_is_valid(request))
        return;
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->credential);
    const Member members[] = {
        {"role", render_text(role_names[request->role])},
        {"workspace", render_text(workspace_record(request->workspace)->name)},
        {"key", render_text(request->key)},
        {"expires_at", render_time(key ? key->expires_at_ms : 0)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

/* Keys, and among them those that the console gets by signing in. */
#include <deskd/lease.h>

#include "../auth/auth.h"
#include "../paging.h"
#include "audit.h"
#include "limit_fields.h"

typedef struct KeyChange {
    KeyRecord key;
    char secret[SECRET_SIZE]; /* of a new one */
    int64_t cancelled_runs;   /* of one that is revoked */
    int64_t ttl;
    const char *token; /* of a sign-in */
} KeyChange;

/* The host's keys are stored under a workspace, but are none of its owners' business. */
static bool is_for_host(const KeyRecord *key)
{
    return key->role == ROLE_OPERATOR || key->role == ROLE_METRICS;
}

static bool is_visible(const Request *request, const KeyRecord *key)
{
    return is_for_host(key) ? request->role == ROLE_OPERATOR : text_equal(key->workspace, request_workspace(request));
}

/* With no `change`, `it` is the supervisor's own record. */
static json_t *show_key_with(const KeyRecord *it, const KeyChange *change)
{
    const Member members[] = {
        {"id", AS_TEXT(it->id)},
        {"workspace", TEXT_OR_NULL(is_for_host(it) ? "" : it->workspace),
         "Null for the roles `operator` and `metrics`"},
        {"role", AS(show_role, &it->role)},
        {"name", TEXT_OR_NULL(it->name)},
        {"limits", AS(show_key_limits, &it->limits)},
        {"is_console", AS_BOOLEAN(it->is_stand_in), "Made by signing in to the console"},
        {"parent", TEXT_OR_NULL(it->parent), "The key that signed in"},
        {"created_at", AS_TIME(it->created_at_ms)},
        {"expires_at", TIME_OR_NULL(it->expires_at_ms)},
        {"revoked_at", TIME_OR_NULL(it->revoked_at_ms)},
        {"running_runs", AS_INTEGER(change ? 0 : key_running_runs(it)),
         "In a list: how many runs revoking it would cancel", ONLY_IF(!change)},
        {"cancelled_runs", AS_INTEGER(change ? change->cancelled_runs : 0),
         "When it is revoked: how many runs that cancelled", ONLY_IF(change && it->revoked_at_ms && !it->is_stand_in)},
        {"secret", AS_TEXT(change ? change->secret : ""),
         "Shown once, when the key is made. A repeat under an `Idempotency-Key` lacks it",
         ONLY_IF(change && *change->secret)},
    };
    return OBJECT("Key", NULL, members);
}

static json_t *show_key(const void *subject)
{
    return show_key_with(subject, NULL);
}

static json_t *show_changed_key(const void *subject)
{
    const KeyChange *change = subject;
    return change ? show_key_with(&change->key, change) : show_key(NULL);
}

static const Audit *audit_key(Request *request, const char *action, json_t *before)
{
    const KeyChange *change = request->job;
    const KeyRecord *key = &change->key;
    json_t *after = show_key_with(key, &(KeyChange){.cancelled_runs = change->cancelled_runs}); /* never the secret */
    return audit_of(request, action, is_for_host(key) ? "" : key->workspace, key->id, before, after);
}

/* A receipt is stored, so unlike the first answer it has no secret. */
static const char *render_receipt(void *context, const Outcome *outcome)
{
    Request *request = context;
    KeyChange *change = request->job;
    AUTO_FREE char *text = render_dump(show_changed_key(&(KeyChange){.key = change->key}));
    return json_string_value(request_own_json(request, json_string(text)));
}

static void issue(Request *request)
{
    KeyChange *change = request->job;
    change->key.created_at_ms = request_now_ms(request);
    secret_new(&change->key, change->secret);
    Reply reply = reply_with(request, change);
    reply.answer = render_receipt;
    supervisor_add_key(request->supervisor, &change->key, audit_key(request, "key.create", NULL), reply);
}

static void revoke_valid(Request *request, const KeyRecord *key)
{
    KeyChange *change = request->job;
    change->key = *key;
    json_t *before = show_changed_key(change);
    change->key.revoked_at_ms = request_now_ms(request);
    change->cancelled_runs = key_running_runs(key);
    supervisor_revoke_key(request->supervisor, key->id, audit_key(request, "key.revoke", before),
                          reply_with(request, change));
}

static void read_limits(Request *request, Fields *body, void *values)
{
    KeyRecord *key = &((KeyChange *)values)->key;
    key->limits = limits_all(UNLIMITED);
    if (is_for_host(key) && field_json(body, "limits"))
        field_refuse(body, "limits", "apply only to the keys of members and owners");
    limits_read_member(body, "limits", LIMITS_OF_KEY, &key->limits);
}

static const Field key_form[] = {
    {"role", "`operator` and `metrics` are the operator's to make", WORD(role_names), AT(KeyChange, key.role), REQUIRED,
     .view = show_role},
    {"name", TEXT(TITLE_SIZE), AT(KeyChange, key.name)},
    {"ttl", "Without one it never expires", INTEGER(1, LEASE_SECONDS_MAX), AT(KeyChange, ttl)},
    {"limits", CUSTOM(read_limits, show_key_limits)},
    {INCLUDE(optional_reason)},
    {END},
};

static void create_key(Request *request)
{
    KeyChange *change = request->job;
    TEXT_COPY(change->key.workspace, request_workspace(request));
    change->key.expires_at_ms = change->ttl ? request_now_ms(request) + change->ttl * SECOND_MS : NEVER_MS;
    if (is_visible(request, &change->key))
        issue(request);
    else
        respond_error(request, REFUSAL_FORBIDDEN, "only the operator can make a key with the role %s.",
                      role_names[change->key.role]);
}

/* It may be missing through a revocation that a crash would undo. */
static void on_missing_recorded(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (!respond_if_refused(request, outcome))
        respond_not_found(request, "valid key", request->argument);
}

static void revoke_key(Request *request)
{
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->argument);
    if (key && (request_spans_host(request) || is_visible(request, key)))
        revoke_valid(request, key);
    else
        supervisor_await_commit(request->supervisor, (Reply){.done = on_missing_recorded, .context = request});
}

static void list_keys(Request *request)
{
    const PageFilter *page = &((Paging *)request->job)->filter;
    /* Keys made within one millisecond are in no order of id, so the cursor's own key marks the place among them. */
    const KeyRecord *key = supervisor_find_key(request->supervisor, page->after_id);
    key = key && is_visible(request, key) ? key : NULL;
    while ((key = supervisor_next_key(request->supervisor, key)))
        if (key->created_at_ms >= page->after && is_visible(request, key) &&
            !page_add_at(request, key, key->created_at_ms, key->id))
            break;
    respond_page(request);
}

static json_t *show_caller(const void *subject)
{
    const Request *it = subject;
    const KeyRecord *key = it ? supervisor_find_key(it->supervisor, it->credential) : NULL;
    const Member members[] = {
        {"role", AS(show_role, &it->role)},
        {"workspace", AS_TEXT(request_workspace(it))},
        {"key", TEXT_OR_NULL(it->caller.key), "Null for the operator without a key"},
        {"expires_at", TIME_OR_NULL(key ? key->expires_at_ms : 0)},
    };
    return OBJECT("Caller", NULL, members);
}

const Route key_routes[] = {
    {"GET", "/v1/me", "getCaller", "Who is calling", respond_with_request, MEMBER | REMEDY, .answer = show_caller},
    {"POST", "/v1/keys", "createKey", "Make a key", create_key, OWNER | IDEMPOTENT, JOB(KeyChange), .body = key_form,
     .answer = show_changed_key},
    {"GET", "/v1/keys", "listKeys", "List valid keys", list_keys, OWNER | REMEDY, JOB(Paging), page_by_time,
     .item = show_key},
    {"DELETE", "/v1/keys/{id}", "revokeKey",
     "Revoke a key, with its streams, grants and queued requests, and cancel its runs", revoke_key, OWNER | REMEDY,
     JOB(KeyChange), .body = optional_reason, .answer = show_changed_key},
    {0},
};

static json_t *show_link(const void *subject)
{
    const SignInLink *it = subject;
    const Member members[] = {
        {"token", AS_TEXT(it->token)}, {"url", AS_TEXT(it->url)}, {"expires_at", AS_TIME(it->expires_at_ms)}};
    return OBJECT(NULL, NULL, members);
}

static void create_link(Request *request)
{
    const SignInLink *link = sign_in_link_issue(request);
    if (link)
        respond(request, link);
    else
        respond_refusal(request, &request->refusal);
}

static const Field sign_in_form[] = {{"token", TEXT(TITLE_SIZE), AT(KeyChange, token), REQUIRED}, {END}};

static void sign_in(Request *request)
{
    KeyChange *change = request->job;
    if (sign_in_link_redeem(request, change->token, &change->key))
        issue(request);
    else
        respond_refusal(request, &request->refusal);
}

static void sign_out(Request *request)
{
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->credential);
    if (key && key->is_stand_in)
        revoke_valid(request, key);
    else
        respond_error(request, REFUSAL_CONFLICT, "this caller is not a console that has signed in.");
}

const Route sign_in_routes[] = {
    {"POST", "/v1/console/links", "createConsoleLink", "Make a single-use link that signs in as the caller",
     create_link, MEMBER | REMEDY, .status = 201, show_link},
    {"POST", "/v1/console/session", "openConsoleSession", "Trade a link's token for a key that lasts up to 8 hours",
     sign_in, PUBLIC, JOB(KeyChange), .body = sign_in_form, 201, show_changed_key},
    {"DELETE", "/v1/console/session", "closeConsoleSession", "Sign out, which revokes the calling console's key",
     sign_out, MEMBER | SIGNS_OUT, JOB(KeyChange), .answer = show_changed_key},
    {0},
};

/* Making, listing and revoking links to the viewer. */
#include "../auth/auth.h"
#include "../paging.h"

typedef struct NewGrant {
    Grant grant;
    int64_t ttl_ms;
    char token[TOKEN_SIZE];
    char url[2 * URL_SIZE];
} NewGrant;

static const Field grant_form[] = {
    {"ttl", "It ends sooner if the caller's key does", SECONDS(7 * DAY_MS), AT(NewGrant, ttl_ms), DEFAULT(HOUR_MS)},
    {"control", "Whether it takes input", BOOLEAN, AT(NewGrant, grant.control), DEFAULT(false)},
    {"name", "Who or what it is for", TEXT(TITLE_SIZE), AT(NewGrant, grant.name)},
    {"reuse", "If the caller has made one with `reuse` and the same `name` and `control`, renew that and give it again",
     BOOLEAN, AT(NewGrant, grant.is_reused), DEFAULT(false)},
    {END},
};

static json_t *show_grant(const void *subject)
{
    const Grant *it = subject;
    const Member members[] = {
        {"id", AS_TEXT(it->id)},
        {"name", TEXT_OR_NULL(it->name)},
        {"control", AS_BOOLEAN(it->control)},
        {"key", TEXT_OR_NULL(it->maker.key), "The key that made it"},
        {"key_name", TEXT_OR_NULL(it->maker_name), "That key's, or `operator`"},
        {"created_at", AS_TIME(it->created_at_ms)},
        {"last_used_at", TIME_OR_NULL(it->last_used_at_ms), "Null if nobody has opened it"},
        {"expires_at", AS_TIME(it->expires_at_ms)},
    };
    return OBJECT("Grant", "A link to the viewer", members);
}

static json_t *show_new_grant(const void *subject)
{
    const NewGrant *it = subject;
    const Member members[] = {
        {"token", AS_TEXT(it->token)},
        {"url", AS_TEXT(it->url), "Only a path if there is no TCP listener"},
        {NULL, AS(show_grant, &it->grant)},
    };
    return OBJECT(NULL, NULL, members);
}

static void create_grant(Request *request)
{
    NewGrant *job = request->job;
    TEXT_COPY(job->grant.desktop, request->target_id);
    if (!grant_issue(request, &job->grant, job->ttl_ms, job->token)) {
        respond_refusal(request, &request->refusal);
        return;
    }
    TEXT_FORMAT(job->url, "%s/v1/view/%s", request->api->url, job->token);
    respond(request, job);
}

static void list_grants(Request *request)
{
    const PageFilter *page = &((Paging *)request->job)->filter;
    /* Grants made within one millisecond are in no order of id, so the cursor's own grant marks the place. */
    const Grant *grant = grant_with_id(request->api, request->target_id, page->after_id);
    while ((grant = grant_next(request->api, request->target_id, grant)))
        if (grant->created_at_ms >= page->after && !page_add_at(request, grant, grant->created_at_ms, grant->id))
            break;
    respond_page(request);
}

static json_t *show_revoked(const void *subject)
{
    const int64_t *it = subject;
    const Member members[] = {{"revoked", AS_INTEGER(*it), "How many"}};
    return OBJECT(NULL, NULL, members);
}

static void revoke_grants(Request *request)
{
    int64_t count = 0;
    for (const Grant *grant; (grant = grant_next(request->api, request->target_id, NULL)); count++)
        grant_revoke(request->api, grant);
    respond(request, &count);
}

static const Field grant_parameter[] = {{"grant", "Its `id`", TEXT(0), REQUIRED, .place = IN_PATH}, {END}};

static void revoke_grant(Request *request)
{
    const Grant *grant = grant_with_id(request->api, request->target_id, request->last_argument);
    if (!grant) {
        respond_error(request, REFUSAL_NOT_FOUND,
                      "desktop %s has no link \"%.64s\". It may have expired or been revoked.", request->target_id,
                      request->last_argument);
        return;
    }
    Grant revoked = *grant;
    grant_revoke(request->api, grant);
    respond(request, &revoked);
}

const Route grant_routes[] = {
    {"POST", "/v1/desktops/{id}/grants", "createGrant", "Make a link to the viewer, which needs no key", create_grant,
     MEMBER | MAY_NOT_TOUCH | NEVER_WAKES, find_desktop, JOB(NewGrant), .body = grant_form, 201, show_new_grant},
    {"GET", "/v1/desktops/{id}/grants", "listGrants", "List a desktop's valid grants, without their tokens",
     list_grants, MEMBER | NEVER_TOUCHES, find_desktop, JOB(Paging), page_by_time, .item = show_grant},
    {"DELETE", "/v1/desktops/{id}/grants", "revokeGrants", "Revoke all of a desktop's grants", revoke_grants,
     MEMBER | MAY_NOT_TOUCH | NEVER_WAKES, find_desktop, .answer = show_revoked},
    {"DELETE", "/v1/desktops/{id}/grants/{grant}", "revokeGrant", "Revoke one grant", revoke_grant,
     MEMBER | NEVER_TOUCHES, find_desktop, .parameters = grant_parameter, .answer = show_grant},
    {0},
};

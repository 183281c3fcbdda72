#include "auth.h"

#include <inttypes.h>
#include <sys/param.h>

#include "../respond.h"
#include "../senders.h"

enum {
    GRANTS_PER_DESKTOP_MAX = 256,
    REQUESTS_PER_GRANT_MAX = 4,
    /* The grants of a closed desktop are kept, to say why it closed, until there are this many in all. */
    GRANTS_KEPT = 1024,
    /* From then on each new grant has this many old ones looked at, so the dead go faster than new ones come. */
    GRANTS_SWEPT = 4,
};

typedef struct Issued {
    Grant grant; /* first, so that a pointer to it leads here */
    /* The token is kept only as a hash, whose comparison tells a guesser nothing by its timing. */
    char token_hash[FINGERPRINT_SIZE];
    char reused_token[TOKEN_SIZE]; /* but one that is reused has to be given out again */
    char credential[ID_SIZE];
    int64_t frames_paid_until_ms;
    IndexEntry in_all, of_token, of_desktop;
} Issued;

const Refusal grant_ended = {.code = REFUSAL_UNAUTHENTICATED,
                             .message = "this link has expired or was revoked. Ask for a new one."};

static void drop(Api *api, Issued *issued)
{
    senders_end(api, &issued->grant);
    index_remove(&issued->in_all);
    index_remove(&issued->of_token);
    index_remove(&issued->of_desktop);
    free(issued);
}

void grants_clear(Api *api)
{
    for (Issued *issued; (issued = index_first(&api->grants, ""));)
        drop(api, issued);
}

static bool has_ended(const Api *api, const Issued *issued)
{
    return issued->grant.expires_at_ms <= supervisor_now_ms(api->parts.supervisor) ||
           (*issued->credential && !supervisor_find_key(api->parts.supervisor, issued->credential));
}

/* Returns how many the desktop has left. */
static int64_t drop_ended(Api *api, const char *desktop)
{
    for (Issued *issued = index_first(&api->grants, desktop), *next; issued; issued = next) {
        next = index_next(&issued->of_desktop);
        if (has_ended(api, issued))
            drop(api, issued);
    }
    return (int64_t)index_count(&api->grants, desktop);
}

static void sweep(Api *api)
{
    Index *index = &api->grants;
    for (int i = 0; i < GRANTS_SWEPT && index_count(index, "") >= GRANTS_KEPT; i++) {
        Issued *oldest = index_first(index, "");
        if (has_ended(api, oldest) || !supervisor_find_lease(api->parts.supervisor, oldest->grant.desktop))
            drop(api, oldest);
        else
            index_add(index, "", &oldest->in_all, oldest);
    }
}

static Issued *find_reusable(const Request *request, const Grant *like)
{
    Issued *issued = like->is_reused ? index_first(&request->api->grants, like->desktop) : NULL;
    while (issued &&
           !(issued->grant.is_reused && issued->grant.control == like->control &&
             text_equal(issued->grant.name, like->name) && text_equal(issued->credential, request->credential)))
        issued = index_next(&issued->of_desktop);
    return issued;
}

static Issued *add(Request *request, const Grant *model, char token[TOKEN_SIZE])
{
    Issued *issued = NEW(Issued);
    issued->grant = *model;
    id_new(ID_GRANT, issued->grant.id);
    issued->grant.maker = request->caller;
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->caller.key);
    TEXT_COPY(issued->grant.maker_name, key && key->role != ROLE_OPERATOR ? key->name : "operator");
    issued->grant.created_at_ms = request_now_ms(request);
    TEXT_COPY(issued->credential, request->credential);
    token_new(token);
    id_fingerprint(token, issued->token_hash);
    TEXT_COPY(issued->reused_token, model->is_reused ? token : "");

    Index *index = &request->api->grants;
    index_add(index, "", &issued->in_all, issued);
    index_add(index, issued->token_hash, &issued->of_token, issued);
    index_add(index, model->desktop, &issued->of_desktop, issued);
    return issued;
}

bool grant_issue(Request *request, Grant *grant, int64_t ttl_ms, char token[TOKEN_SIZE])
{
    sweep(request->api);
    int64_t used = drop_ended(request->api, grant->desktop);
    Issued *issued = find_reusable(request, grant);
    if (issued)
        text_format(token, TOKEN_SIZE, "%s", issued->reused_token);
    else if (used < GRANTS_PER_DESKTOP_MAX)
        issued = add(request, grant, token);
    else
        return refuse_excess(
            &request->refusal, REFUSAL_QUOTA_EXCEEDED,
            (Excess){LEVEL_HOST, "max_grants", GRANTS_PER_DESKTOP_MAX, used, 1, 0},
            "this desktop has %d links, the most there can be. Revoke some, or wait for one to expire.",
            GRANTS_PER_DESKTOP_MAX);
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->credential);
    issued->grant.expires_at_ms = MIN(request_now_ms(request) + ttl_ms, key ? key->expires_at_ms : NEVER_MS);
    *grant = issued->grant;
    return true;
}

const Grant *grant_next(const Api *api, const char *desktop, const Grant *after)
{
    const Issued *issued =
        after ? index_next(&((const Issued *)after)->of_desktop) : index_first(&api->grants, desktop);
    while (issued && has_ended(api, issued))
        issued = index_next(&issued->of_desktop);
    return issued ? &issued->grant : NULL;
}

const Grant *grant_with_id(const Api *api, const char *desktop, const char *id)
{
    const Grant *grant = grant_next(api, desktop, NULL);
    while (grant && !text_equal(grant->id, id))
        grant = grant_next(api, desktop, grant);
    return grant;
}

void grant_revoke(Api *api, const Grant *grant)
{
    Issued *issued = (Issued *)grant;
    for (Request *viewer; (viewer = index_first(&api->viewers, issued->token_hash));) {
        index_remove(&viewer->as_viewer);
        request_cut(viewer, &grant_ended);
    }
    drop(api, issued);
}

static Issued *find(Request *request)
{
    char token_hash[FINGERPRINT_SIZE];
    id_fingerprint(request->argument, token_hash);
    Issued *issued = index_first(&request->api->grants, token_hash);
    if (issued && !has_ended(request->api, issued))
        return issued;
    request->refusal = grant_ended;
    return NULL;
}

const Grant *grant_find(Request *request)
{
    const Issued *issued = find(request);
    return issued ? &issued->grant : NULL;
}

bool grant_admit(Request *request)
{
    Issued *issued = find(request);
    Index *viewers = &request->api->viewers;
    if (!issued)
        return false;
    if (index_count(viewers, issued->token_hash) >= REQUESTS_PER_GRANT_MAX)
        return refuse(&request->refusal, REFUSAL_RATE_LIMITED,
                      "a grant may have %d requests in progress. Wait for one to end.", REQUESTS_PER_GRANT_MAX);
    /* Or a workspace's grants could take all the connections that the server has. */
    int64_t max = request->api->parts.rates->pending_per_workspace;
    if (request_track(request, &request->api->viewers_by_workspace,
                      workspace_record(issued->grant.maker.workspace)->name) >= max)
        return refuse(&request->refusal, REFUSAL_RATE_LIMITED,
                      "this workspace's viewers have %" PRId64
                      " requests in progress (pending_per_workspace). Wait for "
                      "some to end.",
                      max);
    index_add(viewers, issued->token_hash, &request->as_viewer, request);
    issued->grant.last_used_at_ms = request_now_ms(request);
    request->caller = issued->grant.maker;
    TEXT_COPY(request->credential, issued->credential);
    auth_watch_key(request);
    return true;
}

bool grant_take_frames(Request *request, size_t count)
{
    Issued *issued = find(request);
    if (!issued)
        return false;
    /* A second's worth may be taken at once, so that a steady viewer is not refused for its jitter. */
    int64_t rate = request->api->parts.rates->frames_per_second;
    int64_t now_ms = request_now_ms(request);
    int64_t paid_until_ms = MAX(issued->frames_paid_until_ms, now_ms) + (int64_t)count * (SECOND_MS / rate);
    if (paid_until_ms > now_ms + SECOND_MS)
        return refuse(&request->refusal, REFUSAL_RATE_LIMITED, "a grant gives %" PRId64 " frames a second.", rate);
    issued->frames_paid_until_ms = paid_until_ms;
    return true;
}

#include "auth.h"

#include <inttypes.h>
#include <sys/param.h>

#include "../respond.h"

enum {
    GRANTS_PER_DESKTOP_MAX = 256,
    REQUESTS_PER_GRANT_MAX = 4,
    /* The grants of a closed desktop are kept, to say why it closed, until there are this many in all. */
    GRANTS_KEPT = 1024,
    /* From then on each new grant has this many old ones looked at, so the dead go faster than new ones come. */
    GRANTS_SWEPT = 4,
};

typedef struct Issued {
    Grant grant;
    /* The token is kept only as a hash, whose comparison tells a guesser nothing by its timing. */
    char token_hash[FINGERPRINT_SIZE];
    Caller maker;
    char credential[ID_SIZE];
    int64_t frames_paid_until_ms;
    IndexEntry in_all, of_token, of_desktop;
} Issued;

const Refusal grant_ended = {.code = REFUSAL_UNAUTHENTICATED,
                             .message = "this link has expired or was revoked. Ask for a new one."};

static void drop(Issued *issued)
{
    index_remove(&issued->in_all);
    index_remove(&issued->of_token);
    index_remove(&issued->of_desktop);
    free(issued);
}

void grants_clear(Api *api)
{
    for (Issued *issued; (issued = index_first(&api->grants, ""));)
        drop(issued);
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
            drop(issued);
    }
    return (int64_t)index_count(&api->grants, desktop);
}

static void sweep(Api *api)
{
    Index *index = &api->grants;
    for (int i = 0; i < GRANTS_SWEPT && index_count(index, "") >= GRANTS_KEPT; i++) {
        Issued *oldest = index_first(index, "");
        if (has_ended(api, oldest) || !supervisor_find_lease(api->parts.supervisor, oldest->grant.desktop))
            drop(oldest);
        else
            index_add(index, "", &oldest->in_all, oldest);
    }
}

bool grant_issue(Request *request, const Grant *model, char token[TOKEN_SIZE])
{
    sweep(request->api);
    int64_t used = drop_ended(request->api, model->desktop);
    if (used >= GRANTS_PER_DESKTOP_MAX)
        return refuse_excess(
            &request->refusal, REFUSAL_QUOTA_EXCEEDED,
            (Excess){LEVEL_HOST, "max_grants", GRANTS_PER_DESKTOP_MAX, used, 1, 0},
            "this desktop has %d grants, the most there can be. Revoke them, or wait for one to expire.",
            GRANTS_PER_DESKTOP_MAX);
    Issued *issued = NEW(Issued);
    *issued = (Issued){.grant = *model, .maker = request->caller};
    TEXT_COPY(issued->credential, request->credential);
    token_new(token);
    id_fingerprint(token, issued->token_hash);

    Index *index = &request->api->grants;
    index_add(index, "", &issued->in_all, issued);
    index_add(index, issued->token_hash, &issued->of_token, issued);
    index_add(index, model->desktop, &issued->of_desktop, issued);
    return true;
}

int64_t grants_revoke(Api *api, const char *desktop)
{
    int64_t count = drop_ended(api, desktop);
    for (Issued *issued; (issued = index_first(&api->grants, desktop));) {
        char token_hash[FINGERPRINT_SIZE];
        TEXT_COPY(token_hash, issued->token_hash);
        drop(issued);
        for (Request *viewer; (viewer = index_first(&api->viewers, token_hash));) {
            index_remove(&viewer->as_viewer);
            request_cut(viewer, &grant_ended);
        }
    }
    return count;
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
    const Issued *issued = find(request);
    Index *viewers = &request->api->viewers;
    if (!issued)
        return false;
    if (index_count(viewers, issued->token_hash) >= REQUESTS_PER_GRANT_MAX)
        return refuse(&request->refusal, REFUSAL_RATE_LIMITED,
                      "a grant may have %d requests in progress. Wait for one to end.", REQUESTS_PER_GRANT_MAX);
    /* Or a workspace's grants could take all the connections that the server has. */
    int64_t max = request->api->parts.rates->pending_per_workspace;
    if (request_track(request, &request->api->viewers_by_workspace, workspace_record(issued->maker.workspace)->name) >=
        max)
        return refuse(&request->refusal, REFUSAL_RATE_LIMITED,
                      "this workspace's viewers have %" PRId64
                      " requests in progress (pending_per_workspace). Wait for "
                      "some to end.",
                      max);
    index_add(viewers, issued->token_hash, &request->as_viewer, request);
    request->caller = issued->maker;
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

#include "grants.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "handlers.h"

#define DEFAULT_TTL_MS HOUR_MS
#define TTL_MAX_MS (7 * DAY_MS)

enum {
    TOKEN_BYTES = 24,
    GRANTS_PER_DESKTOP_MAX = 256,
    REQUESTS_PER_GRANT_MAX = 4,
    /* The grants of a closed desktop are kept, to say why it closed, until there are this many in all. */
    GRANTS_KEPT = 1024,
};

static void hash_token(const char *token, unsigned char hash[TOKEN_HASH_SIZE])
{
    crypto_generichash(hash, TOKEN_HASH_SIZE, (const unsigned char *)token, strlen(token), NULL, 0);
}

static size_t drop_where(Api *api, bool (*matches)(const Grant *grant, const void *context), const void *context)
{
    size_t count = 0;
    for (Grant *grant = TAILQ_FIRST(&api->grants), *next; grant; grant = next) {
        next = TAILQ_NEXT(grant, link);
        if (matches(grant, context)) {
            TAILQ_REMOVE(&api->grants, grant, link);
            free(grant);
            count++;
        }
    }
    return count;
}

static bool is_by_key(const Grant *grant, const void *key)
{
    return !key || text_equal(grant->key, key) || text_equal(grant->credential, key);
}

static bool is_for_desktop(const Grant *grant, const void *desktop)
{
    return text_equal(grant->desktop, desktop);
}

static bool has_expired(const Grant *grant, const void *supervisor)
{
    return grant->expires_at_ms <= supervisor_now_ms(supervisor);
}

static bool has_lost_its_desktop(const Grant *grant, const void *supervisor)
{
    return !supervisor_find_resource(supervisor, grant->desktop);
}

void grants_drop(Api *api, const char *key)
{
    drop_where(api, is_by_key, key);
}

static bool make_room(Request *request)
{
    Api *api = request->api;
    drop_where(api, has_expired, request->supervisor);
    int64_t all = 0;
    int64_t used = 0;
    const Grant *grant;
    TAILQ_FOREACH (grant, &api->grants, link) {
        all++;
        used += is_for_desktop(grant, request->target_id);
    }
    if (all >= GRANTS_KEPT)
        drop_where(api, has_lost_its_desktop, request->supervisor);
    Excess excess = {
        .level = LEVEL_HOST, .limit = "max_grants", .max = GRANTS_PER_DESKTOP_MAX, .used = used, .requested = 1};
    return used < excess.max ||
           refuse_excess(&request->refusal, REFUSAL_QUOTA_EXCEEDED, excess,
                         "this desktop has %d grants, the most there can be. Revoke them, or wait for one to expire.",
                         GRANTS_PER_DESKTOP_MAX);
}

void create_grant(Request *request)
{
    int64_t ttl_ms = field_duration_ms(&request->body, "ttl", TTL_MAX_MS, DEFAULT_TTL_MS);
    bool control = field_boolean(&request->body, "control", false);
    if (!request_is_valid(request))
        return;
    if (!make_room(request)) {
        respond_refusal(request, &request->refusal, NULL);
        return;
    }

    unsigned char secret[TOKEN_BYTES];
    char token[2 * TOKEN_BYTES + 1];
    randombytes_buf(secret, sizeof(secret));
    sodium_bin2hex(token, sizeof(token), secret, sizeof(secret));

    Grant *grant = NEW(Grant);
    hash_token(token, grant->token_hash);
    TEXT_COPY(grant->desktop, request->target_id);
    TEXT_COPY(grant->workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(grant->key, request->key);
    TEXT_COPY(grant->credential, request->credential);
    grant->control = control;
    grant->expires_at_ms = supervisor_now_ms(request->supervisor) + ttl_ms;
    TAILQ_INSERT_TAIL(&request->api->grants, grant, link);

    AUTO_FREE char *url = text_new("%s/v1/view/%s", request->api->url, token);
    respond_json(request, 201,
                 json_pack("{ss so sb so}", "token", token, "url", render_text(url), "control", control, "expires_at",
                           render_time(grant->expires_at_ms)));
}

static const Refusal no_grant = {
    .code = REFUSAL_UNAUTHENTICATED,
    .message = "this link has expired or was revoked. Ask for a new one.",
};

void request_lose_grant(Request *request)
{
    request_cut(request, &no_grant);
}

void revoke_grants(Request *request)
{
    if (!request_is_valid(request))
        return;
    drop_where(request->api, has_expired, request->supervisor);
    size_t count = drop_where(request->api, is_for_desktop, request->target_id);
    Request *other;
    TAILQ_FOREACH (other, &request->api->requests, link)
        if (text_equal(other->target_id, request->target_id) && other->route->flags & ROUTE_PUBLIC)
            request_lose_grant(other);
    respond_json(request, 200, json_pack("{sI}", "revoked", (json_int_t)count));
}

static Grant *find_grant(const Request *request)
{
    /* Comparing hashes tells a guesser nothing by its timing. */
    unsigned char hash[TOKEN_HASH_SIZE];
    hash_token(request->arguments[0], hash);
    Grant *grant;
    TAILQ_FOREACH (grant, &request->api->grants, link)
        if (memcmp(grant->token_hash, hash, sizeof(hash)) == 0 && !has_expired(grant, request->supervisor))
            return grant;
    return NULL;
}

Grant *request_grant(Request *request)
{
    Grant *grant = find_grant(request);
    if (!grant)
        respond_refusal(request, &no_grant, NULL);
    return grant;
}

bool request_fits_grant(Request *request)
{
    int count = 0;
    const Request *other;
    TAILQ_FOREACH (other, &request->api->requests, link)
        count += other != request && other->is_dispatched && !other->status &&
                 text_equal(other->arguments[0], request->arguments[0]);
    if (count >= REQUESTS_PER_GRANT_MAX)
        respond_error(request, REFUSAL_RATE_LIMITED, "a grant may have %d requests in progress. Wait for one to end.",
                      REQUESTS_PER_GRANT_MAX);
    return count < REQUESTS_PER_GRANT_MAX;
}

bool request_take_frames(Request *request, size_t count, Refusal *refusal)
{
    Grant *grant = find_grant(request);
    if (!grant)
        return refuse(refusal, no_grant.code, "%s", no_grant.message);
    /* A second's worth may be taken at once, so that a steady viewer is not refused for its jitter. */
    int64_t rate = request->api->parts.rates->frames_per_second;
    int64_t now_ms = supervisor_now_ms(request->supervisor);
    int64_t paid_until_ms = MAX(grant->frames_paid_until_ms, now_ms) + (int64_t)count * (SECOND_MS / rate);
    if (paid_until_ms > now_ms + SECOND_MS)
        return refuse(refusal, REFUSAL_RATE_LIMITED, "a grant gives %" PRId64 " frames a second.", rate);
    grant->frames_paid_until_ms = paid_until_ms;
    return true;
}

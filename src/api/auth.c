/* Who is calling, whether they may use the route, and whether they may now. */
#include "request.h"

#include <sodium.h>
#include <string.h>

#include <deskd/figure.h>

#define SECRET_PREFIX "deskd_"
#define BEARER "Bearer "

enum {
    SECRET_RANDOM_BYTES = 24,
    ID_DIGITS = 12,
};

/* A secret is 192 random bits, so a fast hash protects it as well as a slow one. */
static void hash_secret(const char *secret, char hex[SECRET_HASH_SIZE])
{
    unsigned char hash[(SECRET_HASH_SIZE - 1) / 2];
    crypto_generichash(hash, sizeof(hash), (const unsigned char *)secret, strlen(secret), NULL, 0);
    sodium_bin2hex(hex, SECRET_HASH_SIZE, hash, sizeof(hash));
}

void secret_new(KeyRecord *key, char secret[SECRET_SIZE])
{
    unsigned char bytes[SECRET_RANDOM_BYTES];
    char digits[2 * SECRET_RANDOM_BYTES + 1];
    randombytes_buf(bytes, sizeof(bytes));
    id_new(ID_KEY, key->id);
    text_format(secret, SECRET_SIZE, SECRET_PREFIX "%s_%s", key->id + 2,
                sodium_bin2hex(digits, sizeof(digits), bytes, sizeof(bytes)));
    hash_secret(secret, key->secret_hash);
}

/* A secret starts with its key's id, which is public. Only the comparison of the rest must take constant time. */
static const KeyRecord *find_key(const Supervisor *supervisor, const char *header)
{
    if (strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return NULL;
    const char *secret = header + strlen(BEARER) + strspn(header + strlen(BEARER), " ");
    char id[ID_SIZE];
    char hash[SECRET_HASH_SIZE];
    TEXT_FORMAT(id, "%c-%.*s", ID_KEY, ID_DIGITS, secret + strnlen(secret, strlen(SECRET_PREFIX)));
    hash_secret(secret, hash);
    const KeyRecord *key = supervisor_find_key(supervisor, id);
    return key && sodium_memcmp(hash, key->secret_hash, sizeof(hash)) == 0 ? key : NULL;
}

/* NULL, with the refusal, for a source that has failed too often or for a key that is not valid. */
static const KeyRecord *check_key(Request *request, const char *header)
{
    const Rates *rates = request->api->parts.rates;
    Rate rate = {rates->failed_auth_per_second, SECOND_MS, rates->failed_auth_burst};
    int64_t now_ms = supervisor_now_ms(request->supervisor);
    /* Calls with no key are counted apart. Any web page can make those, and must not lock out its visitor's keys. */
    OriginBuckets *failures = header ? &request->api->wrong_keys : &request->api->missing_keys;
    int64_t wait_ms = origin_wait_ms(failures, request_peer(request)->origin, rate, now_ms);
    if (wait_ms > 0) {
        refuse_excess(&request->refusal, REFUSAL_RATE_LIMITED,
                      (Excess){LEVEL_HOST, "failed_auth_per_second", rate.count, rate.count, 1, now_ms + wait_ms},
                      "too many calls from here had no valid key. Try again in %s ms.", figure_count(wait_ms).text);
        return NULL;
    }

    const KeyRecord *key = header ? find_key(request->supervisor, header) : NULL;
    if (!key) {
        origin_take(failures, request_peer(request)->origin, rate, now_ms);
        refuse(&request->refusal, REFUSAL_UNAUTHENTICATED, "%s",
               header ? "this key is wrong, has expired or was revoked."
                      : "send a key, as \"Authorization: Bearer KEY\" or in DESKD_KEY. Only root and the daemon's "
                        "user, on its socket, need none.");
    }
    return key;
}

bool request_authenticate(Request *request)
{
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header && request_peer(request)->is_operator) {
        request->role = ROLE_OPERATOR;
        return true;
    }
    const KeyRecord *key = check_key(request, header);
    if (!key)
        return false;
    request->role = key->role;
    TEXT_COPY(request->credential, key->id);
    TEXT_COPY(request->key, key->is_stand_in ? key->parent : key->id);
    if (key->role == ROLE_MEMBER || key->role == ROLE_OWNER)
        request->workspace = supervisor_find_workspace(request->supervisor, key->workspace);
    return true;
}

static bool role_allows(Request *request)
{
    static const unsigned opened_by[] = {
        [ROLE_MEMBER] = ROUTE_MEMBER, [ROLE_OWNER] = ROUTE_MEMBER | ROUTE_OWNER, [ROLE_METRICS] = ROUTE_METRICS};
    const Route *route = request->route;
    return request->role == ROLE_OPERATOR || route->flags & opened_by[request->role] ||
           refuse(&request->refusal, REFUSAL_FORBIDDEN, "%s %s is for %s, and this key's role is %s.", route->method,
                  route->path,
                  route->flags & ROUTE_MEMBER    ? "a workspace's members"
                  : route->flags & ROUTE_OWNER   ? "a workspace's owners"
                  : route->flags & ROUTE_METRICS ? "the operator and Prometheus"
                                                 : "the operator",
                  role_names[request->role]);
}

static bool is_within(Request *request, Excess pending)
{
    return pending.used < pending.max ||
           refuse_excess(&request->refusal, REFUSAL_RATE_LIMITED, pending,
                         "this %s has %s requests in progress, the most that it may. Wait for some to end.",
                         level_names[pending.level], figure_count(pending.used).text);
}

/* A viewer's requests have their grant's bound, and must not lock out the key behind it. */
static bool has_few_pending(Request *request)
{
    const Rates *rates = request->api->parts.rates;
    Excess key = {LEVEL_KEY, "pending_per_key", rates->pending_per_key, 0, 1, 0};
    Excess workspace = {LEVEL_WORKSPACE, "pending_per_workspace", rates->pending_per_workspace, 0, 1, 0};
    const Request *other;
    TAILQ_FOREACH (other, &request->api->requests, link) {
        if (other == request || !other->route || other->route->flags & ROUTE_PUBLIC)
            continue;
        key.used += text_equal(other->key, request->key);
        workspace.used += request->workspace && *other->key && other->workspace == request->workspace;
    }
    return is_within(request, key) && is_within(request, workspace);
}

bool request_authorize(Request *request)
{
    unsigned flags = request->route->flags;
    if (flags & ROUTE_PUBLIC)
        return true;
    if (!*request->key)
        return role_allows(request);
    const Rates *rates = request->api->parts.rates;
    Rate rate = {rates->requests_per_second, SECOND_MS, rates->request_burst};
    RateLane lane = !request->workspace || flags & ROUTE_CLOSES           ? LANE_NONE
                    : flags & ROUTE_REMEDY && request->role == ROLE_OWNER ? LANE_REMEDY
                                                                          : LANE_ORDINARY;
    return (flags & ROUTE_CLOSES || lane == LANE_REMEDY || has_few_pending(request)) &&
           supervisor_allows_request(request->supervisor, request->key, rate, lane, &request->refusal) &&
           role_allows(request);
}

static const Refusal key_ended = {.code = REFUSAL_UNAUTHENTICATED, .message = "this key has expired or was revoked."};

bool request_key_holds(Request *request)
{
    if (!*request->credential || supervisor_find_key(request->supervisor, request->credential))
        return true;
    respond_refusal(request, &key_ended, NULL);
    return false;
}

void auth_end_key(void *context, const char *key)
{
    Api *api = context;
    grants_drop(api, key);
    Request *request;
    TAILQ_FOREACH (request, &api->requests, link)
        if (text_equal(request->key, key) || text_equal(request->credential, key))
            request_cut(request, &key_ended);
}

Caller request_caller(const Request *request)
{
    Caller caller = {.workspace = request->workspace};
    TEXT_COPY(caller.key, request->key);
    return caller;
}

bool request_spans_host(const Request *request)
{
    return request->role == ROLE_OPERATOR && !field_is_given(&request->query, "workspace");
}

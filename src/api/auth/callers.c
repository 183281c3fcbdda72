#include "auth.h"

#include <string.h>

#include <deskd/figure.h>

#include "../respond.h"

/* Whether the Host header names this daemon, and not some site that has pointed its name at our address. */
static bool names_this_host(const Request *request)
{
    /* No browser reaches the Unix socket, and under TLS the certificate has settled the name. */
    if (http_peer(request->http).family == AF_UNIX || request->api->has_tls)
        return true;
    const char *header = http_header(request->http, "Host");
    char given[URL_SIZE];
    char ours[URL_SIZE];
    host_of(header ? header : "", given);
    return host_is_loopback(given) || strcasecmp(given, host_of(strstr(request->api->url, "//") + 2, ours)) == 0;
}

/* Refuses a call that has no valid key. Only such calls wait for a source's failures: everyone behind a proxy is one
 * source, so a single program with a revoked key would lock them all out. */
static bool refuse_stranger(Request *request, const char *header)
{
    const Rates *rates = request->api->parts.rates;
    Rate rate = {rates->failed_auth_per_second, SECOND_MS, rates->failed_auth_burst};
    Origin origin = {http_peer(request->http).family, http_peer(request->http).address};
    int64_t now_ms = request_now_ms(request);
    OriginBuckets *failures = header ? &request->api->wrong_keys : &request->api->missing_keys;
    int64_t wait_ms = origin_wait_ms(failures, origin, rate, now_ms);
    if (wait_ms > 0)
        return refuse_excess(
            &request->refusal, REFUSAL_RATE_LIMITED,
            (Excess){LEVEL_HOST, "failed_auth_per_second", rate.count, rate.count, 1, now_ms + wait_ms},
            "too many calls from here had no valid key. Try again in %s.", figure_wait(wait_ms).text);
    origin_take(failures, origin, rate, now_ms);
    return refuse(&request->refusal, REFUSAL_UNAUTHENTICATED, "%s",
                  header ? "this key is wrong, has expired or was revoked."
                         : "send a key, as \"Authorization: Bearer KEY\" or in DESKD_KEY. Only root and the daemon's "
                           "user, on its socket, need none.");
}

bool auth_identify(Request *request)
{
    if (request->route && request->route->flags & PUBLIC)
        return names_this_host(request) ||
               refuse(&request->refusal, REFUSAL_FORBIDDEN,
                      "deskd does not go by the name in the Host header. Use its address, or set public_url under "
                      "[api].");
    const char *header = http_header(request->http, "Authorization");
    if (!header && http_peer(request->http).is_admin) {
        request->role = ROLE_OPERATOR;
        return true;
    }
    const KeyRecord *key = header ? key_find_by_header(request->supervisor, header) : NULL;
    if (!key)
        return refuse_stranger(request, header);
    request->role = key->role;
    TEXT_COPY(request->credential, key->id);
    TEXT_COPY(request->caller.key, key->is_stand_in ? key->parent : key->id);
    if (key->role == ROLE_MEMBER || key->role == ROLE_OWNER)
        request->caller.workspace = supervisor_find_workspace(request->supervisor, key->workspace);
    auth_watch_key(request);
    return true;
}

bool role_may_call(Role role, unsigned flags)
{
    static const unsigned opened_by[] = {
        [ROLE_MEMBER] = MEMBER, [ROLE_OWNER] = MEMBER | OWNER, [ROLE_METRICS] = METRICS};
    return role == ROLE_OPERATOR || flags & opened_by[role];
}

static bool role_allows(Request *request)
{
    const Route *route = request->route;
    return role_may_call(request->role, route->flags) ||
           refuse(&request->refusal, REFUSAL_FORBIDDEN, "%s %s is for %s, and this key's role is %s.", route->method,
                  route->path,
                  route->flags & MEMBER    ? "a workspace's members"
                  : route->flags & OWNER   ? "a workspace's owners"
                  : route->flags & METRICS ? "the operator and Prometheus"
                                           : "the operator",
                  role_names[request->role]);
}

static bool is_within(Request *request, Excess pending)
{
    return pending.used < pending.max ||
           refuse_with_advice(&request->refusal, REFUSAL_RATE_LIMITED, pending,
                              (LimitSource){pending.level, .setting = pending.limit},
                              "this %s has %s requests in progress, the most that it may. Wait for some to end",
                              level_names[pending.level], figure_count(pending.used).text);
}

static RateLane lane_of(const Request *request)
{
    const Route *route = request->route;
    if (!request->caller.workspace || route->flags & CLOSES)
        return LANE_NONE;
    if (!(route->flags & REMEDY) || request->role != ROLE_OWNER)
        return LANE_ORDINARY;
    return text_equal(route->method, "GET") ? LANE_REMEDY_READ : LANE_REMEDY;
}

/* A sign-out that is well formed ends its key, so one free try is enough. It is counted against the console's own key,
 * which nothing else is. Further tries are ordinary requests. */
static bool is_free_sign_out(Request *request)
{
    const Rate once_a_minute = {1, MINUTE_MS, 1};
    return request->route->flags & SIGNS_OUT && !text_equal(request->credential, request->caller.key) &&
           supervisor_allows_request(request->supervisor, request->credential, once_a_minute, LANE_NONE, &(Refusal){0});
}

static bool rates_allow(Request *request)
{
    const Rates *rates = request->api->parts.rates;
    Excess key = {LEVEL_KEY, "pending_per_key", rates->pending_per_key, 0, 1, 0};
    Excess workspace = {LEVEL_WORKSPACE, "pending_per_workspace", rates->pending_per_workspace, 0, 1, 0};
    key.used = request_track(request, &request->api->pending_by_key, request->caller.key);
    if (request->caller.workspace)
        workspace.used = request_track(request, &request->api->pending_by_workspace, request_workspace(request));

    Rate rate = {rates->requests_per_second, SECOND_MS, rates->request_burst};
    RateLane lane = lane_of(request);
    bool is_urgent = request->route->flags & CLOSES || lane == LANE_REMEDY || lane == LANE_REMEDY_READ;
    bool allows = is_free_sign_out(request) ||
                  ((is_urgent || (is_within(request, key) && is_within(request, workspace))) &&
                   supervisor_allows_request(request->supervisor, request->caller.key, rate, lane, &request->refusal));
    if (!allows)
        supervisor_note_rate_refusal(request->supervisor, request->caller.key, &request->refusal);
    return allows;
}

bool auth_allows(Request *request)
{
    return request->route->flags & PUBLIC || ((!*request->caller.key || rates_allow(request)) && role_allows(request));
}

bool auth_enter_workspace(Request *request, const char *name)
{
    Workspace *own = request->caller.workspace;
    name = name ? name : own ? request_workspace(request) : DEFAULT_WORKSPACE;
    Workspace *named = supervisor_find_workspace(request->supervisor, name);
    /* To a key, every other workspace is one that does not exist. */
    if (!named || (own && named != own))
        return refuse(&request->refusal, REFUSAL_NOT_FOUND, "there is no workspace \"%s\".", name);
    request->caller.workspace = named;
    if (!own && *request->caller.key)
        request_track(request, &request->api->pending_by_workspace, name);
    return true;
}

static const Refusal key_ended = {.code = REFUSAL_UNAUTHENTICATED, .message = "this key has expired or was revoked."};

bool auth_key_holds(Request *request)
{
    if (!*request->credential || supervisor_find_key(request->supervisor, request->credential))
        return true;
    respond_refusal(request, &key_ended);
    return false;
}

void auth_watch_key(Request *request)
{
    request_track(request, &request->api->requests_by_key, request->credential);
    if (!text_equal(request->caller.key, request->credential))
        request_track(request, &request->api->requests_by_key, request->caller.key);
}

void auth_on_key_ended(void *api, const char *key)
{
    request_cut_all(&((Api *)api)->requests_by_key, key, &key_ended);
}

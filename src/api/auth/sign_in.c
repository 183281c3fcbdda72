#include "auth.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#define LINK_LIFE_MS (5 * MINUTE_MS)
#define SESSION_LIFE_MS (8 * HOUR_MS)

enum {
    LINKS_PER_WORKSPACE = 8
};

/* The operator's links are counted apart from any workspace's. */
static bool shares_allowance(const SignInLink *link, const Request *request)
{
    return link->role == ROLE_OPERATOR ? request->role == ROLE_OPERATOR
                                       : text_equal(link->workspace, request_workspace(request));
}

/* The one that expires first, but a workspace's own once it has many, so that it cannot push out others' links. */
static SignInLink *choose_link_to_replace(const Request *request)
{
    SignInLink *links = request->api->links;
    SignInLink *first = links;
    SignInLink *own = NULL;
    int own_count = 0;
    for (SignInLink *link = links; link < links + SIGN_IN_LINKS_MAX; link++) {
        first = link->expires_at_ms < first->expires_at_ms ? link : first;
        if (request_now_ms(request) < link->expires_at_ms && shares_allowance(link, request)) {
            own_count++;
            own = own && own->expires_at_ms <= link->expires_at_ms ? own : link;
        }
    }
    return own && own_count >= LINKS_PER_WORKSPACE ? own : first;
}

const SignInLink *sign_in_link_issue(Request *request)
{
    if (!text_equal(request->credential, request->caller.key))
        refuse(&request->refusal, REFUSAL_FORBIDDEN, "a console's key cannot sign in again. Run: deskctl console");
    else if (!*request->api->url)
        refuse(&request->refusal, REFUSAL_CONFLICT,
               "the console needs the TCP listener. Put \"listen = 127.0.0.1:7411\" under [api] in deskd.conf and "
               "restart deskd.");
    if (request->refusal.code)
        return NULL;

    SignInLink *link = choose_link_to_replace(request);
    *link = (SignInLink){.role = request->role, .expires_at_ms = request_now_ms(request) + LINK_LIFE_MS};
    token_new(link->token);
    TEXT_FORMAT(link->url, "%s/console/#token=%s", request->api->url, link->token);
    TEXT_COPY(link->key, request->caller.key);
    TEXT_COPY(link->workspace, request_workspace(request));
    return link;
}

bool sign_in_link_redeem(Request *request, const char *token, KeyRecord *key)
{
    SignInLink *links = request->api->links;
    int64_t now_ms = request_now_ms(request);
    for (SignInLink *link = links; link < links + SIGN_IN_LINKS_MAX && strlen(token) == TOKEN_SIZE - 1; link++) {
        const KeyRecord *parent = supervisor_find_key(request->supervisor, link->key);
        if (sodium_memcmp(link->token, token, TOKEN_SIZE) != 0 || now_ms >= link->expires_at_ms ||
            (*link->key && !parent))
            continue;
        *key = (KeyRecord){.role = link->role, .is_stand_in = true, .limits = limits_all(UNLIMITED)};
        TEXT_FORMAT(key->name, "console of %s", !parent ? "the operator" : *parent->name ? parent->name : parent->id);
        key->expires_at_ms = MIN(now_ms + SESSION_LIFE_MS, parent ? parent->expires_at_ms : NEVER_MS);
        TEXT_COPY(key->workspace, link->workspace);
        TEXT_COPY(key->parent, link->key);
        TEXT_COPY(request->credential, link->key);
        link->expires_at_ms = 0;
        return true;
    }
    return refuse(&request->refusal, REFUSAL_UNAUTHENTICATED,
                  "this link has been used or has expired. Get a new one with: deskctl console");
}

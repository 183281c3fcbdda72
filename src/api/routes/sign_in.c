/* Signing in to the console. A link carries a token in its fragment, which no server sees; the page trades that, once,
 * for a key that stands in for whoever asked for the link. */
#include "handlers.h"

#include <sodium.h>
#include <string.h>

#define LINK_LIFE_MS (5 * MINUTE_MS)
#define SESSION_LIFE_MS (8 * HOUR_MS)

static bool is_from_same_quarter(const SignInLink *link, const Request *request)
{
    return link->role == ROLE_OPERATOR ? request->role == ROLE_OPERATOR
                                       : text_equal(link->workspace, workspace_record(request->workspace)->name);
}

/* The one that expires first, but a workspace's own once it has many, so that it cannot push out others' links. */
static SignInLink *find_place(const Request *request, int64_t now_ms)
{
    SignInLink *links = request->api->links;
    SignInLink *place = links;
    SignInLink *own = NULL;
    int own_count = 0;
    for (SignInLink *link = links; link < links + SIGN_IN_LINKS_MAX; link++) {
        place = link->expires_at_ms < place->expires_at_ms ? link : place;
        if (now_ms < link->expires_at_ms && is_from_same_quarter(link, request)) {
            own_count++;
            own = own && own->expires_at_ms <= link->expires_at_ms ? own : link;
        }
    }
    return own && own_count >= SIGN_IN_LINKS_PER_WORKSPACE ? own : place;
}

void create_console_link(Request *request)
{
    if (!request_is_valid(request))
        return;
    if (!text_equal(request->credential, request->key)) {
        respond_error(request, REFUSAL_FORBIDDEN, "a console's key cannot sign in again. Run: deskctl console");
        return;
    }
    if (!*request->api->url) {
        respond_error(request, REFUSAL_CONFLICT,
                      "the console needs the TCP listener. Put \"listen = 127.0.0.1:7411\" under [api] in deskd.conf "
                      "and restart deskd.");
        return;
    }

    int64_t now_ms = supervisor_now_ms(request->supervisor);
    SignInLink *link = find_place(request, now_ms);
    unsigned char bytes[sizeof(link->token) / 2];
    randombytes_buf(bytes, sizeof(bytes));
    *link = (SignInLink){.role = request->role, .expires_at_ms = now_ms + LINK_LIFE_MS};
    sodium_bin2hex(link->token, sizeof(link->token), bytes, sizeof(bytes));
    TEXT_COPY(link->key, request->key);
    TEXT_COPY(link->workspace, workspace_record(request->workspace)->name);

    char url[2 * URL_SIZE];
    TEXT_FORMAT(url, "%s/console/#token=%s", request->api->url, link->token);
    respond_json(request, 201,
                 json_pack("{ss so so}", "token", link->token, "url", render_text(url), "expires_at",
                           render_time(link->expires_at_ms)));
}

static SignInLink *find_link(Request *request, const char *token)
{
    SignInLink *links = request->api->links;
    for (SignInLink *link = links; link < links + SIGN_IN_LINKS_MAX && strlen(token) == sizeof(link->token) - 1; link++)
        if (sodium_memcmp(link->token, token, sizeof(link->token)) == 0 &&
            supervisor_now_ms(request->supervisor) < link->expires_at_ms &&
            (!*link->key || supervisor_find_key(request->supervisor, link->key)))
            return link;
    refuse(&request->refusal, REFUSAL_UNAUTHENTICATED,
           "this link has been used or has expired. Get a new one with: deskctl console");
    return NULL;
}

void open_console_session(Request *request)
{
    field_require(&request->body, "token");
    const char *token = field_text(&request->body, "token", TITLE_SIZE, "");
    if (!request_is_valid(request))
        return;
    SignInLink *link = find_link(request, token);
    if (!link) {
        respond_refusal(request, &request->refusal, NULL);
        return;
    }

    KeyRecord key = {
        .role = link->role,
        .name = "console",
        .is_stand_in = true,
        .limits = limits_all(UNLIMITED),
        .expires_at_ms = supervisor_now_ms(request->supervisor) + SESSION_LIFE_MS,
    };
    TEXT_COPY(key.workspace, link->workspace);
    TEXT_COPY(key.parent, link->key);
    TEXT_COPY(request->credential, link->key);
    link->expires_at_ms = 0;
    keys_issue(request, &key);
}

void close_console_session(Request *request)
{
    if (!request_is_valid(request))
        return;
    const KeyRecord *key = supervisor_find_key(request->supervisor, request->credential);
    if (key && key->is_stand_in)
        keys_revoke(request, key);
    else
        respond_error(request, REFUSAL_CONFLICT, "this caller is not a console that has signed in.");
}

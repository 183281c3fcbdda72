/* Who is calling, whether they may use the route, and whether they may now. Unless it says otherwise, a function that
 * returns false has filled `request->refusal`. */
#pragma once

#include "../request.h"

enum {
    SECRET_SIZE = 80,
    TOKEN_SIZE = 49,
    SIGN_IN_LINKS_MAX = 256,
};

/* keys.c: secrets, and the hosts to which they may be sent */

/* 192 random bits, in hex. */
void token_new(char token[TOKEN_SIZE]);
/* Gives `key` its id and the hash of a new secret. */
void secret_new(KeyRecord *key, char secret[SECRET_SIZE]);
/* The valid key whose secret is in that Authorization header, or NULL. */
const KeyRecord *key_find_by_header(const Supervisor *supervisor, const char *header);
/* The HOST of "HOST", "HOST:PORT" or "[HOST]:PORT", with any path after it. */
char *host_of(const char *authority, char host[URL_SIZE]);
bool host_is_loopback(const char *host);

/* callers.c: roles, rates, and the requests in progress under each key */

/* Finds the caller's key and role, and for a member or an owner the workspace. A public route needs none. */
bool auth_identify(Request *request);
/* Whether a route with these flags is open to a key of that role. */
bool role_may_call(Role role, unsigned flags);
/* The rates, then the role. */
bool auth_allows(Request *request);
/* Settles the workspace to act in. `name` is the one that was asked for, or NULL. */
bool auth_enter_workspace(Request *request, const char *name);
/* For a request that has waited since: true if its key is still valid, or else answers. */
bool auth_key_holds(Request *request);
/* Has the request cut if its key or its credential ends. */
void auth_watch_key(Request *request);
void auth_on_key_ended(void *api, const char *key);

/* grants.c: a grant lets whoever holds its token see one desktop, and perhaps drive it. They live in memory only. */

typedef struct Grant {
    char id[ID_SIZE];
    char desktop[ID_SIZE];
    char name[TITLE_SIZE];
    bool control;
    bool is_reused;
    Caller maker;
    char maker_name[TITLE_SIZE];
    int64_t created_at_ms, last_used_at_ms, expires_at_ms;
} Grant;

extern const Refusal grant_ended;

void grants_clear(Api *api);
/* Completes `grant`, which has its desktop, name, control and is_reused, and issues it in the caller's name; or renews
 * the caller's earlier one like it, if both are reused. It ends with the caller's key. */
bool grant_issue(Request *request, Grant *grant, int64_t ttl_ms, char token[TOKEN_SIZE]);
/* A desktop's valid grants, the oldest first. `after` is NULL for that one. */
const Grant *grant_next(const Api *api, const char *desktop, const Grant *after);
const Grant *grant_with_id(const Api *api, const char *desktop, const char *id);
/* Ends it and its requests. */
void grant_revoke(Api *api, const Grant *grant);
/* The grant whose token is in the request's path, or NULL with the refusal. It is good until the loop runs again. */
const Grant *grant_find(Request *request);
/* Counts the request among that grant's few, and makes its caller the one who made the grant. */
bool grant_admit(Request *request);
/* Counts `count` frames against that grant's rate. */
bool grant_take_frames(Request *request, size_t count);

/* sign_in.c: a link to the console carries a token in its fragment, which no server sees. The page trades that, once,
 * for a key that stands in for whoever asked for the link. */

typedef struct SignInLink {
    char token[TOKEN_SIZE];
    char url[2 * URL_SIZE];
    Role role;
    char key[ID_SIZE];
    char workspace[NAME_SIZE];
    int64_t expires_at_ms;
} SignInLink;

/* NULL with the refusal. */
const SignInLink *sign_in_link_issue(Request *request);
/* Uses up the link, and describes the key that it is worth. */
bool sign_in_link_redeem(Request *request, const char *token, KeyRecord *key);

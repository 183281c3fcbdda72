/* A grant lets whoever holds its token see one desktop, and perhaps drive it. Grants are kept in memory only. */
#pragma once

#include "../request.h"

enum {
    TOKEN_HASH_SIZE = 32
};

struct Grant {
    TAILQ_ENTRY(Grant) link;
    unsigned char token_hash[TOKEN_HASH_SIZE];
    char desktop[ID_SIZE];
    char workspace[NAME_SIZE];
    char key[ID_SIZE];        /* of whoever made it */
    char credential[ID_SIZE]; /* that they sent, which may be a console's */
    bool control;
    int64_t expires_at_ms;
    int64_t frames_paid_until_ms;
};

/* The grant whose token is in the request's path; or NULL, having answered. It is good until the loop runs again. */
Grant *request_grant(Request *request);
/* Whether that grant may have one more request in progress; if not, answers. */
bool request_fits_grant(Request *request);
/* Ends a request whose grant is no more. */
void request_lose_grant(Request *request);
/* Counts `count` frames against that grant's rate and returns true, or fills `refusal`. */
bool request_take_frames(Request *request, size_t count, Refusal *refusal);

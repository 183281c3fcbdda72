#include "auth.h"

#include <arpa/inet.h>
#include <sodium.h>
#include <string.h>

#define SECRET_PREFIX "deskd_"
#define BEARER "Bearer "

enum {
    ID_DIGITS = 12
};

_Static_assert((int)SECRET_HASH_SIZE == FINGERPRINT_SIZE, "a secret is stored as its fingerprint");

void token_new(char token[TOKEN_SIZE])
{
    unsigned char bytes[TOKEN_SIZE / 2];
    randombytes_buf(bytes, sizeof(bytes));
    sodium_bin2hex(token, TOKEN_SIZE, bytes, sizeof(bytes));
}

/* A secret is 192 random bits, so a fast hash protects it as well as a slow one. */
void secret_new(KeyRecord *key, char secret[SECRET_SIZE])
{
    char token[TOKEN_SIZE];
    token_new(token);
    id_new(ID_KEY, key->id);
    text_format(secret, SECRET_SIZE, SECRET_PREFIX "%s_%s", key->id + 2, token);
    id_fingerprint(secret, key->secret_hash);
}

/* A secret starts with its key's id, which is public. Only the comparison of the rest must take constant time. */
const KeyRecord *key_find_by_header(const Supervisor *supervisor, const char *header)
{
    if (strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return NULL;
    const char *secret = header + strlen(BEARER) + strspn(header + strlen(BEARER), " ");
    char id[ID_SIZE];
    char hash[SECRET_HASH_SIZE];
    TEXT_FORMAT(id, "%c-%.*s", ID_KEY, ID_DIGITS, secret + strnlen(secret, strlen(SECRET_PREFIX)));
    id_fingerprint(secret, hash);
    const KeyRecord *key = supervisor_find_key(supervisor, id);
    return key && sodium_memcmp(hash, key->secret_hash, sizeof(hash)) == 0 ? key : NULL;
}

char *host_of(const char *authority, char host[URL_SIZE])
{
    bool bracketed = *authority == '[';
    authority += bracketed;
    return text_format(host, URL_SIZE, "%.*s", (int)strcspn(authority, bracketed ? "]" : ":/"), authority);
}

bool host_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

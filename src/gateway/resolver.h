/* Asks the host's resolver, or the one in the settings, through c-ares. Only names that have been allowed come here. */
#pragma once

#include <deskd/network.h>

enum {
    ADDRESSES_MAX = 8
};

typedef struct Addresses {
    Address items[ADDRESSES_MAX]; /* IPv4 first */
    size_t count;
} Addresses;

typedef struct Resolved {
    Verdict verdict;
    Addresses addresses; /* of resolver_find */
    uint8_t *message;    /* of resolver_ask: the whole answer, or NULL if none came */
    size_t message_size;
} Resolved;

typedef struct Lookup Lookup;
/* Runs later, and never after resolver_cancel. The lookup is gone by then. */
typedef void (*LookupDone)(void *context, const Resolved *resolved);

/* Whether the addresses are known without asking: it is an address, the host's name, or was found a moment ago. */
bool resolver_recall(const char *host, Addresses *addresses);
Lookup *resolver_find(const char *name, LookupDone done, void *context);
/* For records other than addresses. */
Lookup *resolver_ask(const char *name, uint16_t type, LookupDone done, void *context);
/* Takes NULL too. */
void resolver_cancel(Lookup *lookup);

/* What a desktop may reach: its rules, the operator's settings, and the decisions that follow from both. Pure
 * functions, which deskd uses to check a request and the gateway to judge each lookup and connection. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include <deskd/error.h>

/* A desktop's name for the host's 127.0.0.1, since its own is another. */
#define NETWORK_HOST_NAME "host.internal"

enum {
    NETWORK_SIZE = 4096,
    NETWORK_RULES_MAX = 200,
    HOST_NAME_SIZE = 256,
    ADDRESS_TEXT_SIZE = 46,
    ANY_PORT = 0,
};

/* IPv6, or IPv4 as ::ffff:A.B.C.D. */
typedef struct Address {
    uint8_t bytes[16];
} Address;

/* Takes dotted decimal without leading zeros, or IPv6 without brackets. */
bool address_parse(const char *text, Address *address);
char *address_format(const Address *address, char text[ADDRESS_TEXT_SIZE]);
/* `ipv4` is in the host's byte order. */
Address address_from_ipv4(uint32_t ipv4);
bool address_is_ipv4(const Address *address);
bool address_is_loopback(const Address *address);
/* False for every range that is set aside from the internet, and for IPv6 that stands for such an IPv4 address. */
bool address_is_public(const Address *address);

/* Puts a name in lower case and drops a final dot. False unless it is then labels of a-z, 0-9, "-" and "_", within
 * DNS's lengths, of which the last is no number. */
bool host_name_clean(const char *text, char name[HOST_NAME_SIZE]);
/* Reads HOST[:PORT], where IPv6 with a port is in brackets. `host` becomes a clean name, or an address as
 * address_format writes it. Without a port, `*port` is ANY_PORT. */
bool host_port_parse(const char *text, char host[HOST_NAME_SIZE], uint16_t *port);

/* A desktop's network as records hold it: its rules in their plain form, joined by spaces, with "!" before each that
 * denies. The empty text is "none", and "*" is "public". */
typedef struct Network {
    char rules[NETWORK_SIZE];
} Network;

/* The words of the limit max_network, in rising order. */
typedef enum Reach {
    REACH_NONE,
    REACH_LISTED,
    REACH_PUBLIC,
} Reach;

extern const char *const reach_names[];

/* Reads "none", "public" or {"allow", "deny"} as people type them. An error names the rule, and what to write. */
int network_from_json(const json_t *json, Network *network, Error *error);
json_t *network_to_json(const Network *network);
Reach network_reach(const Network *network);

/* [network] in deskd.conf. An empty string is a setting that was left out. */
typedef struct NetworkSettings {
    Network private;                 /* addresses and ranges only */
    char resolver[64];               /* A.B.C.D:PORT or [IPV6]:PORT */
    bool proxy_resolves;             /* resolver = proxy: the proxy gets names, and no address is checked */
    char proxy_host[HOST_NAME_SIZE]; /* a name, or an address without brackets */
    uint16_t proxy_port;
    char proxy_credentials[512]; /* USER:PASSWORD in base64 */
} NetworkSettings;

/* Adds an address or a range, as an operator types it, to `private`. */
int network_add_private(NetworkSettings *settings, const char *typed, Error *error);

/* Why a lookup or a connection was refused, or came to nothing. */
typedef enum Verdict {
    VERDICT_ALLOWED,
    VERDICT_NO_NETWORK,      /* the desktop's network is "none" */
    VERDICT_NO_RULE,         /* for that name or address */
    VERDICT_OTHER_PORT,      /* a rule has it, but not with this port */
    VERDICT_DENIED,          /* by a rule in "deny" */
    VERDICT_PRIVATE,         /* the address is private or the host's, and not in [network] private */
    VERDICT_PRIVATE_UNNAMED, /* it is in there, but only "*" allows it */
    VERDICT_OTHER_SITE,      /* the Host or TLS name is not allowed */
    VERDICT_NO_SITE,         /* there is no Host or TLS name that could be read */
    VERDICT_STALE_ADDRESS,   /* it stood for a name that the gateway no longer knows */
    VERDICT_NOT_CARRIED,     /* neither TCP nor DNS */
    VERDICT_TOO_MANY,        /* connections or lookups at once */
    VERDICT_OUT_OF_BYTES,    /* network_bytes_per_month is used up */
    /* From here on it was allowed. */
    VERDICT_WITHDRAWN, /* and later ended by a change of rules */
    VERDICT_CUT_OFF,   /* and later ended by network_bytes_per_month */
    VERDICT_MADE_ROOM, /* and later ended, when idle, for a new connection */
    VERDICT_NO_SUCH_NAME,
    VERDICT_RESOLVER_FAILED,
    VERDICT_NOT_LISTENING,
    VERDICT_UNREACHABLE,
    VERDICT_PROXY_FAILED,
    VERDICT_COUNT,
} Verdict;

bool verdict_was_allowed(Verdict verdict);
/* A word for programs, such as "no_rule", and a sentence for people. Both are empty for VERDICT_ALLOWED. */
const char *verdict_code(Verdict verdict);
const char *verdict_reason(Verdict verdict);

/* Where a guest wants to go. */
typedef struct Target {
    const char *host; /* a clean name, or an address as address_format writes it */
    uint16_t port;    /* ANY_PORT for a lookup, which passes if a connection to some port could */
} Target;

/* The first decision, before anything is resolved. It also judges a Host or TLS name. */
Verdict network_judge_target(const Network *network, Target target);
/* The second, for a target that passed: `address` is the target's own, or one to which its name resolved. */
Verdict network_judge_address(const Network *network, const NetworkSettings *settings, Target target,
                              const Address *address, bool is_the_hosts);

/* On ports 80 and 443, for an allowed target whose connection names no site. `readable` is true for well-formed TLS or
 * HTTP that only lacks the name, and false for any other bytes. */
bool network_allows_nameless(const Network *network, Target target, bool readable);

/* One line of a desktop's list of connections. */
typedef struct ConnectionRecord {
    int64_t at_ms; /* by the host's UTC clock */
    char host[HOST_NAME_SIZE];
    uint16_t port; /* 53 for a lookup, and 0 for a protocol without ports */
    Verdict verdict;
    int64_t bytes_out;
    int64_t bytes_in;
} ConnectionRecord;

enum {
    CONNECTIONS_KEPT = 500
};

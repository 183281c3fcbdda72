/* One rule of a network, and its plain form: HOST[/BITS][:PORT], with IPv6 in brackets if a port follows. */
#pragma once

#include <deskd/network.h>

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
    ADDRESS_BITS = 128,
    IPV4_PREFIX_BITS = 96, /* of ::ffff: */
    RULE_TEXT_SIZE = HOST_NAME_SIZE + sizeof("!*.:65535"),
};

/* The addresses of one family that share their first `bits` with `first`. */
typedef struct AddressRange {
    Address first;
    int bits; /* of all 128, also for IPv4 */
} AddressRange;

/* The range of that many bits in which `address` lies. */
AddressRange address_range_around(const Address *address, int bits);
bool address_range_holds(const AddressRange *range, const Address *address);
bool address_range_holds_public(const AddressRange *range);
/* The IPv4 address to which a NAT64 router takes this one, or else the address itself. */
Address address_behind_nat64(const Address *address);
/* False for the unspecified address, multicast and broadcast. */
bool address_is_one_host(const Address *address);

typedef enum RuleKind {
    RULE_ANY,        /* "*" */
    RULE_NAME,       /* "example.com" */
    RULE_SUBDOMAINS, /* "*.example.com" */
    RULE_RANGE,      /* also of one address */
} RuleKind;

typedef struct NetworkRule {
    bool denies;
    RuleKind kind;
    char name[HOST_NAME_SIZE]; /* without "*." */
    AddressRange range;
    uint16_t port; /* or ANY_PORT */
} NetworkRule;

/* Cuts HOST[:PORT] in two, in place, and returns the host without its brackets. `*port` is NULL if there is none.
 * Returns NULL if there are brackets around anything but IPv6. */
char *host_port_split(char *text, char **port);
bool port_parse(const char *text, uint16_t *port);
/* Reads ADDRESS[/BITS]. Bits of the address beyond those are kept. */
bool address_range_parse(const char *text, AddressRange *range);

/* Reads the rule at `*cursor`, which starts as a Network's `rules`, and moves on. False at the end. */
bool network_rule_next(const char **cursor, NetworkRule *rule);
/* Leaves out the "!" of a rule that denies. */
char *network_rule_format(const NetworkRule *rule, char text[RULE_TEXT_SIZE]);

/* Reads a rule as people type it. An error names the rule, and what to write. */
int network_rule_from_typed(const char *typed, size_t length, bool denies, NetworkRule *rule, Error *error);

/* The decisions. Each reads the rules from their text, which takes microseconds and leaves nothing to keep in step. */
#include "network_rule.h"

#include <netinet/in.h>
#include <string.h>

enum {
    /* A range of fewer bits is no longer a list of sites. */
    LISTED_IPV4_BITS_MIN = IPV4_PREFIX_BITS + 8,
    LISTED_IPV6_BITS_MIN = 32,
};

/* What rules are held against: a name, an address, or both. */
typedef struct Place {
    const char *name; /* may be NULL */
    bool has_address;
    Address address;
} Place;

/* Which rules cover a place and a port. */
typedef struct Findings {
    bool denied;
    bool by_star;
    bool by_name;
    bool by_address;
    bool on_other_port;
    bool some_name_is_denied; /* on that port, be it this name or another */
} Findings;

static Place place_of(const char *host)
{
    Place place = {.has_address = true};
    if (address_parse(host, &place.address))
        return place;
    return (Place){host, strcmp(host, NETWORK_HOST_NAME) == 0, address_from_ipv4(INADDR_LOOPBACK)};
}

static bool is_by_name(const NetworkRule *rule)
{
    return rule->kind == RULE_NAME || rule->kind == RULE_SUBDOMAINS;
}

static bool is_below(const char *name, const char *domain)
{
    size_t length = strlen(name);
    size_t tail = strlen(domain);
    return length > tail && name[length - tail - 1] == '.' && strcmp(name + length - tail, domain) == 0;
}

static bool covers_place(const NetworkRule *rule, const Place *place)
{
    if (rule->kind == RULE_ANY)
        return true;
    if (is_by_name(rule))
        return place->name &&
               (rule->kind == RULE_NAME ? strcmp(place->name, rule->name) == 0 : is_below(place->name, rule->name));
    if (!place->has_address)
        return false;
    Address behind = rule->denies ? address_behind_nat64(&place->address) : place->address;
    return address_range_holds(&rule->range, &place->address) || address_range_holds(&rule->range, &behind);
}

static bool covers_port(const NetworkRule *rule, uint16_t port)
{
    if (rule->port != ANY_PORT)
        return port == rule->port;
    return rule->denies || !is_by_name(rule) || port == HTTP_PORT || port == HTTPS_PORT;
}

static Findings find_for_port(const Network *network, const Place *place, uint16_t port)
{
    Findings found = {0};
    NetworkRule rule;
    for (const char *cursor = network->rules; network_rule_next(&cursor, &rule);) {
        bool has_port = covers_port(&rule, port);
        found.some_name_is_denied |= rule.denies && has_port && is_by_name(&rule);
        if (!covers_place(&rule, place))
            continue;
        if (rule.denies)
            found.denied |= has_port;
        else if (!has_port)
            found.on_other_port = true;
        else if (rule.kind == RULE_ANY)
            found.by_star = true;
        else if (rule.kind == RULE_RANGE)
            found.by_address = true;
        else
            found.by_name = true;
    }
    return found;
}

static bool has_bit(const uint8_t *bits, uint16_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

/* A rule counts if "deny" leaves it a port. */
static Findings find_for_lookup(const Network *network, const Place *place)
{
    uint8_t denied[(UINT16_MAX + 1) / 8] = {0};
    NetworkRule rule;
    for (const char *cursor = network->rules; network_rule_next(&cursor, &rule);)
        if (rule.denies && covers_place(&rule, place))
            denied[rule.port / 8] |= 1 << rule.port % 8;
    if (has_bit(denied, ANY_PORT))
        return (Findings){.denied = true};

    Findings found = {0};
    for (const char *cursor = network->rules; network_rule_next(&cursor, &rule);) {
        if (rule.denies || !covers_place(&rule, place))
            continue;
        bool is_for_web = rule.port == ANY_PORT && is_by_name(&rule);
        if (is_for_web ? has_bit(denied, HTTP_PORT) && has_bit(denied, HTTPS_PORT) : has_bit(denied, rule.port))
            found.denied = true;
        else if (rule.kind == RULE_ANY)
            found.by_star = true;
        else
            return (Findings){.by_name = is_by_name(&rule), .by_address = !is_by_name(&rule)};
    }
    found.denied &= !found.by_star;
    return found;
}

Verdict network_judge_target(const Network *network, Target target)
{
    if (!*network->rules)
        return VERDICT_NO_NETWORK;
    Place place = place_of(target.host);
    Findings found =
        target.port == ANY_PORT ? find_for_lookup(network, &place) : find_for_port(network, &place, target.port);
    if (found.denied)
        return VERDICT_DENIED;
    if (found.by_name || found.by_address)
        return VERDICT_ALLOWED;
    if (found.by_star)
        return strcmp(target.host, NETWORK_HOST_NAME) == 0 ? VERDICT_PRIVATE_UNNAMED : VERDICT_ALLOWED;
    return found.on_other_port ? VERDICT_OTHER_PORT : VERDICT_NO_RULE;
}

Verdict network_judge_address(const Network *network, const NetworkSettings *settings, Target target,
                              const Address *address, bool is_the_hosts)
{
    Place place = {place_of(target.host).name, true, *address};
    Findings found = find_for_port(network, &place, target.port);
    if (found.denied)
        return VERDICT_DENIED;
    if (address_is_public(address) && !is_the_hosts)
        return VERDICT_ALLOWED;
    if (!address_is_one_host(address) || !find_for_port(&settings->private, &place, target.port).by_address)
        return VERDICT_PRIVATE;
    return found.by_name || found.by_address ? VERDICT_ALLOWED : VERDICT_PRIVATE_UNNAMED;
}

bool network_allows_nameless(const Network *network, Target target, bool readable)
{
    Place place = place_of(target.host);
    Findings found = find_for_port(network, &place, target.port);
    return (found.by_star && !found.some_name_is_denied) || (found.by_address && readable);
}

static bool is_too_wide_to_be_listed(const AddressRange *range)
{
    /* A range that begins in or holds NAT64's is as wide as the IPv4 range behind it. */
    Address behind = address_behind_nat64(&range->first);
    return range->bits < (address_is_ipv4(&behind) ? LISTED_IPV4_BITS_MIN : LISTED_IPV6_BITS_MIN) &&
           address_range_holds_public(range);
}

Reach network_reach(const Network *network)
{
    NetworkRule rule;
    for (const char *cursor = network->rules; network_rule_next(&cursor, &rule);)
        if (!rule.denies &&
            (rule.kind == RULE_ANY || (rule.kind == RULE_RANGE && is_too_wide_to_be_listed(&rule.range))))
            return REACH_PUBLIC;
    return *network->rules ? REACH_LISTED : REACH_NONE;
}

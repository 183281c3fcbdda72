/* Names, ports and rules in their plain form. */
#include "network_rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    NAME_LENGTH_MAX = 253,
    LABEL_LENGTH_MAX = 63,
};

/* Resolvers take a name that ends in a number, such as 0x7f.1, for an address. */
static bool is_number(const char *label)
{
    if (label[0] == '0' && label[1] == 'x')
        return !label[2 + strspn(label + 2, DIGITS "abcdef")];
    return !label[strspn(label, DIGITS)];
}

bool host_name_clean(const char *text, char name[HOST_NAME_SIZE])
{
    size_t length = strnlen(text, HOST_NAME_SIZE);
    if (length > 0 && text[length - 1] == '.')
        length--;
    if (length > NAME_LENGTH_MAX)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    name[length] = '\0';

    for (const char *label = name;; label += length + 1) {
        length = strspn(label, "abcdefghijklmnopqrstuvwxyz-_" DIGITS);
        if (length == 0 || length > LABEL_LENGTH_MAX)
            return false;
        if (label[length] != '.')
            return !label[length] && !is_number(label);
    }
}

/* Returns -1 for anything but a few digits. */
static long parse_number(const char *text)
{
    size_t length = strspn(text, DIGITS);
    return length > 0 && length <= strlen("65535") && !text[length] ? strtol(text, NULL, 10) : -1;
}

bool port_parse(const char *text, uint16_t *port)
{
    long number = parse_number(text);
    *port = (uint16_t)number;
    return number > 0 && number <= UINT16_MAX;
}

char *host_port_split(char *text, char **port)
{
    char *colon = strchr(text, ':');
    if (*text == '[') {
        char *end = strchr(text++, ']');
        if (!end || !colon || colon > end || (end[1] && end[1] != ':'))
            return NULL;
        *port = end[1] ? end + 2 : NULL;
        *end = '\0';
    } else if (colon && !strchr(colon + 1, ':')) {
        *port = colon + 1;
        *colon = '\0';
    } else {
        *port = NULL;
    }
    return text;
}

bool host_port_parse(const char *text, char host[HOST_NAME_SIZE], uint16_t *port)
{
    char copy[RULE_TEXT_SIZE];
    char *port_text;
    Address address;
    if (!memccpy(copy, text, '\0', sizeof(copy)))
        return false;
    const char *host_text = host_port_split(copy, &port_text);
    *port = ANY_PORT;
    if (!host_text || (port_text && !port_parse(port_text, port)))
        return false;
    if (!address_parse(host_text, &address))
        return host_name_clean(host_text, host);
    address_format(&address, host);
    return true;
}

bool address_range_parse(const char *text, AddressRange *range)
{
    char first[ADDRESS_TEXT_SIZE];
    size_t length = strcspn(text, "/");
    if (length >= sizeof(first))
        return false;
    *(char *)mempcpy(first, text, length) = '\0';
    int most = strchr(first, ':') ? ADDRESS_BITS : ADDRESS_BITS - IPV4_PREFIX_BITS;
    long bits = text[length] ? parse_number(text + length + 1) : most;
    range->bits = ADDRESS_BITS - most + (int)bits;
    return bits >= 0 && bits <= most && address_parse(first, &range->first);
}

static bool parse_plain(const char *plain, size_t length, NetworkRule *rule)
{
    char text[RULE_TEXT_SIZE];
    char *port;
    if (length >= sizeof(text))
        return false;
    *(char *)mempcpy(text, plain, length) = '\0';
    rule->denies = *text == '!';
    rule->port = ANY_PORT;
    const char *host = host_port_split(text + rule->denies, &port);
    if (!host || (port && !port_parse(port, &rule->port)))
        return false;

    if (*host == '*')
        rule->kind = host[1] ? RULE_SUBDOMAINS : RULE_ANY;
    else
        rule->kind = address_range_parse(host, &rule->range) ? RULE_RANGE : RULE_NAME;
    return memccpy(rule->name, host + (rule->kind == RULE_SUBDOMAINS ? strlen("*.") : 0), '\0', sizeof(rule->name));
}

bool network_rule_next(const char **cursor, NetworkRule *rule)
{
    const char *start = *cursor;
    if (!*start)
        return false;
    const char *end = strchrnul(start, ' ');
    *cursor = *end ? end + 1 : end;
    /* A damaged rule may have been one that denies. */
    if (!parse_plain(start, (size_t)(end - start), rule))
        *rule = (NetworkRule){.denies = true, .kind = RULE_ANY};
    return true;
}

char *network_rule_format(const NetworkRule *rule, char text[RULE_TEXT_SIZE])
{
    char *end = text;
    if (rule->kind == RULE_RANGE) {
        char first[ADDRESS_TEXT_SIZE];
        bool is_ipv4 = address_is_ipv4(&rule->range.first);
        bool has_brackets = !is_ipv4 && rule->port != ANY_PORT;
        end += sprintf(end, "%s%s", has_brackets ? "[" : "", address_format(&rule->range.first, first));
        if (rule->range.bits < ADDRESS_BITS)
            end += sprintf(end, "/%d", rule->range.bits - (is_ipv4 ? IPV4_PREFIX_BITS : 0));
        end = stpcpy(end, has_brackets ? "]" : "");
    } else {
        end = stpcpy(end, rule->kind == RULE_SUBDOMAINS ? "*." : "");
        end = stpcpy(end, rule->kind == RULE_ANY ? "*" : rule->name);
    }
    if (rule->port != ANY_PORT)
        sprintf(end, ":%d", rule->port);
    return text;
}

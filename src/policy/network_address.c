/* Addresses, and which of them are on the internet. */
#include "network_rule.h"

#include <arpa/inet.h>
#include <string.h>

#include <deskd/memory.h>

/* clang-format off */
#define IPV4(a, b, c, d, bits) {{{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_PREFIX_BITS + (bits)}
#define IPV6(a, b, bits) {{{(a) >> 8, (a) & 0xff, (b) >> 8, (b) & 0xff}}, bits}
/* clang-format on */

static const AddressRange all_ipv4 = IPV4(0, 0, 0, 0, 0);
static const AddressRange nat64 = IPV6(0x64, 0xff9b, 96);

/* After IANA's special-purpose address registries. The few anycast addresses in these that it calls global lead to the
 * nearest server, which may be the operator's. */
static const AddressRange set_aside[] = {
    IPV4(0, 0, 0, 0, 8),        /* this network */
    IPV4(10, 0, 0, 0, 8),       /* private */
    IPV4(100, 64, 0, 0, 10),    /* shared behind a provider's NAT */
    IPV4(127, 0, 0, 0, 8),      /* loopback */
    IPV4(168, 63, 129, 16, 32), /* not IANA's: where Azure gives a machine its settings and secrets */
    IPV4(169, 254, 0, 0, 16),   /* link-local */
    IPV4(172, 16, 0, 0, 12),    /* private */
    IPV4(192, 0, 0, 0, 24),     /* protocol assignments */
    IPV4(192, 0, 2, 0, 24),     /* documentation */
    IPV4(192, 88, 99, 0, 24),   /* 6to4 relays */
    IPV4(192, 168, 0, 0, 16),   /* private */
    IPV4(198, 18, 0, 0, 15),    /* benchmarks */
    IPV4(198, 51, 100, 0, 24),  /* documentation */
    IPV4(203, 0, 113, 0, 24),   /* documentation */
    IPV4(224, 0, 0, 0, 3),      /* multicast, reserved and broadcast */
    IPV6(0, 0, 3),              /* below global unicast: loopback, IPv4-compatible, local NAT64 */
    IPV6(0x2001, 0, 23),        /* protocol assignments, with Teredo */
    IPV6(0x2001, 0xdb8, 32),    /* documentation */
    IPV6(0x2002, 0, 16),        /* 6to4 */
    IPV6(0x3fff, 0, 20),        /* documentation */
    IPV6(0x4000, 0, 2),         /* above global unicast */
    IPV6(0x8000, 0, 1),         /* the same, with unique local, link-local and multicast */
};

bool address_parse(const char *text, Address *address)
{
    *address = all_ipv4.first;
    return inet_pton(AF_INET, text, address->bytes + IPV4_PREFIX_BITS / 8) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

char *address_format(const Address *address, char text[ADDRESS_TEXT_SIZE])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + IPV4_PREFIX_BITS / 8, text, ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
    return text;
}

Address address_from_ipv4(uint32_t ipv4)
{
    Address address = all_ipv4.first;
    uint32_t bytes = htonl(ipv4);
    memcpy(address.bytes + IPV4_PREFIX_BITS / 8, &bytes, sizeof(bytes));
    return address;
}

bool address_is_ipv4(const Address *address)
{
    return memcmp(address, &all_ipv4.first, IPV4_PREFIX_BITS / 8) == 0;
}

AddressRange address_range_around(const Address *address, int bits)
{
    AddressRange range = {.bits = bits};
    memcpy(&range.first, address, (size_t)bits / 8);
    if (bits % 8)
        range.first.bytes[bits / 8] = address->bytes[bits / 8] & (uint8_t)(0xff00 >> bits % 8);
    return range;
}

bool address_range_holds(const AddressRange *range, const Address *address)
{
    AddressRange around = address_range_around(address, range->bits);
    return memcmp(&around.first, &range->first, sizeof(Address)) == 0 &&
           address_is_ipv4(address) == address_is_ipv4(&range->first);
}

static bool is_in(const AddressRange *ranges, size_t count, const AddressRange *inner)
{
    for (size_t i = 0; i < count; i++)
        if (ranges[i].bits <= inner->bits && address_range_holds(&ranges[i], &inner->first))
            return true;
    return false;
}

Address address_behind_nat64(const Address *address)
{
    Address behind = *address;
    if (address_range_holds(&nat64, address))
        memcpy(&behind, &all_ipv4.first, IPV4_PREFIX_BITS / 8);
    return behind;
}

bool address_range_holds_public(const AddressRange *range)
{
    if (range->bits < nat64.bits && address_range_holds(range, &nat64.first))
        return true;
    return !is_in(set_aside, ARRAY_LENGTH(set_aside),
                  &(AddressRange){address_behind_nat64(&range->first), range->bits});
}

bool address_is_public(const Address *address)
{
    return address_range_holds_public(&(AddressRange){*address, ADDRESS_BITS});
}

bool address_is_loopback(const Address *address)
{
    static const AddressRange loopback[] = {IPV4(127, 0, 0, 0, 8), {{{[15] = 1}}, ADDRESS_BITS}};
    return is_in(loopback, ARRAY_LENGTH(loopback), &(AddressRange){*address, ADDRESS_BITS});
}

bool address_is_one_host(const Address *address)
{
    static const AddressRange others[] = {
        IPV4(0, 0, 0, 0, 32), IPV4(224, 0, 0, 0, 4), IPV4(255, 255, 255, 255, 32), IPV6(0, 0, 128), IPV6(0xff00, 0, 8),
    };
    return !is_in(others, ARRAY_LENGTH(others), &(AddressRange){address_behind_nat64(address), ADDRESS_BITS});
}

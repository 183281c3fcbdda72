#include <string.h>

#include <deskd/memory.h>
#include <deskd/network.h>
#include <deskd/text.h>

#include "support.h"

#define ONES ":ffff:ffff:ffff:ffff:ffff:ffff"

static Address parsed(const char *text)
{
    Address address;
    cr_assert(address_parse(text, &address), "%s", text);
    return address;
}

static bool is_public(const char *prefix, const char *text)
{
    AUTO_FREE char *joined = text_new("%s%s", prefix, text);
    Address address = parsed(joined);
    return address_is_public(&address);
}

Test(network_address, each_reserved_range_ends_where_it_should)
{
    /* The public address before, the first, the last, and the public one after. */
    static const char *const edges[][4] = {
        {NULL, "0.0.0.0", "0.255.255.255", "1.0.0.0"},
        {"9.255.255.255", "10.0.0.0", "10.255.255.255", "11.0.0.0"},
        {"100.63.255.255", "100.64.0.0", "100.127.255.255", "100.128.0.0"},
        {"126.255.255.255", "127.0.0.0", "127.255.255.255", "128.0.0.0"},
        {"168.63.129.15", "168.63.129.16", "168.63.129.16", "168.63.129.17"},
        {"169.253.255.255", "169.254.0.0", "169.254.255.255", "169.255.0.0"},
        {"172.15.255.255", "172.16.0.0", "172.31.255.255", "172.32.0.0"},
        {"191.255.255.255", "192.0.0.0", "192.0.0.255", "192.0.1.0"},
        {"192.0.1.255", "192.0.2.0", "192.0.2.255", "192.0.3.0"},
        {"192.88.98.255", "192.88.99.0", "192.88.99.255", "192.88.100.0"},
        {"192.167.255.255", "192.168.0.0", "192.168.255.255", "192.169.0.0"},
        {"198.17.255.255", "198.18.0.0", "198.19.255.255", "198.20.0.0"},
        {"198.51.99.255", "198.51.100.0", "198.51.100.255", "198.51.101.0"},
        {"203.0.112.255", "203.0.113.0", "203.0.113.255", "203.0.114.0"},
        {"223.255.255.255", "224.0.0.0", "255.255.255.255", NULL},
        {NULL, "::", "1fff:ffff" ONES, "2000::"},
        {"2000:ffff" ONES, "2001::", "2001:1ff" ONES, "2001:200::"},
        {"2001:db7" ONES, "2001:db8::", "2001:db8" ONES, "2001:db9::"},
        {"2001:ffff" ONES, "2002::", "2002:ffff" ONES, "2003::"},
        {"3ffe:ffff" ONES, "3fff::", "3fff:fff" ONES, "3fff:1000::"},
        {"3fff:ffff" ONES, "4000::", "7fff:ffff" ONES, NULL},
        {NULL, "8000::", "ffff:ffff" ONES, NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(edges); i++) {
        for (size_t j = 0; j < 4; j++) {
            const char *text = edges[i][j];
            bool is_outside = j == 0 || j == 3;
            if (text)
                cr_assert_eq(is_public("", text), is_outside, "%s", text);
            if (text && strchr(text, '.'))
                cr_assert(is_public("::ffff:", text) == is_outside && is_public("64:ff9b::", text) == is_outside, "%s",
                          text);
        }
    }
}

Test(network_address, no_form_of_ipv6_hides_a_private_address)
{
    static const char *const hidden[] = {
        "::1",
        "fe80::1",
        "fec0::1",
        "fd00::1",
        "ff02::1",
        "::10.0.0.1",
        "::ffff:0:10.0.0.1",
        "64:ff9b:1::10.0.0.1",
        "64:ff9b::1:10.0.0.1",
        "2002:a00:1::",
        "2001:0:b00:1::f5ff:fffe",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(hidden); i++)
        cr_assert_not(is_public("", hidden[i]), "%s", hidden[i]);
}

Test(network_address, an_address_has_one_spelling)
{
    char text[ADDRESS_TEXT_SIZE];
    Address mapped = parsed("::FFFF:7f00:102");
    Address made = address_from_ipv4(0x7f000102);
    Address six = parsed("0:0:0:0:0:0:0:1");
    Address other = parsed("128.0.0.1");
    cr_assert_arr_eq(&mapped, &made, sizeof(Address));
    cr_assert_str_eq(address_format(&mapped, text), "127.0.1.2");
    cr_assert_str_eq(address_format(&six, text), "::1");
    cr_assert(address_is_ipv4(&mapped) && !address_is_ipv4(&six));
    cr_assert(address_is_loopback(&mapped) && address_is_loopback(&six) && !address_is_loopback(&other));

    static const char *const others[] = {"",           "010.1.1.1", "0x7f.1", "127.1",
                                         "2130706433", "1.2.3.4.",  "[::1]",  "fe80::1%lo"};
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        cr_assert_not(address_parse(others[i], &other), "%s", others[i]);
}

Test(network_address, a_name_is_cleaned_or_refused)
{
    char name[HOST_NAME_SIZE];
    cr_assert(host_name_clean("_A-1.0x7f.Test.", name));
    cr_assert_str_eq(name, "_a-1.0x7f.test");

    static const char *const others[] = {"",     ".",   ".a",     "a..b", "a..",   "a b",
                                         "a:80", "*.a", "é.test", "a.1",  "127.1", "a.0X7F"};
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        cr_assert_not(host_name_clean(others[i], name), "%s", others[i]);

    char text[2 * HOST_NAME_SIZE];
    cr_assert(host_name_clean(TEXT_FORMAT(text, "%063d.%063d.%063d.%060da.", 0, 0, 0, 0), name) && strlen(name) == 253);
    cr_assert_not(host_name_clean(TEXT_FORMAT(text, "%063d.%063d.%063d.%061da", 0, 0, 0, 0), name));
    cr_assert_not(host_name_clean(TEXT_FORMAT(text, "%064d.a", 0), name));
}

#include <string.h>

#include <deskd/memory.h>
#include <deskd/network.h>
#include <deskd/text.h>

#include "support.h"

static Network network_of(const char *rules)
{
    Network network;
    TEXT_COPY(network.rules, rules);
    return network;
}

typedef struct TargetCase {
    const char *rules;
    const char *host;
    uint16_t port;
    Verdict verdict;
} TargetCase;

static void check_targets(const TargetCase *cases, size_t count)
{
    for (const TargetCase *one = cases; one < cases + count; one++) {
        Network network = network_of(one->rules);
        char host[HOST_NAME_SIZE];
        uint16_t no_port;
        cr_assert(host_port_parse(one->host, host, &no_port));
        Verdict verdict = network_judge_target(&network, (Target){host, one->port});
        cr_assert_eq(verdict, one->verdict, "%s, %s:%d: \"%s\"", one->rules, host, one->port, verdict_code(verdict));
    }
}

Test(network_judge, a_name_matches_whole_labels)
{
    static const TargetCase cases[] = {
        {"", "a.test", 80, VERDICT_NO_NETWORK},           {"a.test", "A.TEST.", 80, VERDICT_ALLOWED},
        {"a.test", "xa.test", 80, VERDICT_NO_RULE},       {"a.test", "a.test.b.test", 80, VERDICT_NO_RULE},
        {"a.test", "x.a.test", 80, VERDICT_NO_RULE},      {"a.test", "b.test", 443, VERDICT_NO_RULE},
        {"*.a.test", "x.y.a.test", 443, VERDICT_ALLOWED}, {"*.a.test", "a.test", 443, VERDICT_NO_RULE},
        {"*.a.test", "xa.test", 443, VERDICT_NO_RULE},    {"a.test", "11.0.0.1", 80, VERDICT_NO_RULE},
        {"0.0.0.0/0", "a.test", 80, VERDICT_NO_RULE},
    };
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, only_an_allowed_name_without_a_port_is_held_to_the_web)
{
    static const TargetCase cases[] = {
        {"a.test", "a.test", 22, VERDICT_OTHER_PORT},    {"a.test:22", "a.test", 22, VERDICT_ALLOWED},
        {"a.test:22", "a.test", 80, VERDICT_OTHER_PORT}, {"*", "a.test", 65535, VERDICT_ALLOWED},
        {"*:443", "11.0.0.1", 80, VERDICT_OTHER_PORT},   {"11.0.0.1", "11.0.0.1", 22, VERDICT_ALLOWED},
        {"* !a.test", "a.test", 22, VERDICT_DENIED},     {"* !a.test:22", "a.test", 80, VERDICT_ALLOWED},
        {"* !*:25", "11.0.0.1", 25, VERDICT_DENIED},     {"x.a.test !*.a.test", "x.a.test", 80, VERDICT_DENIED},
    };
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, a_range_holds_its_edges_and_one_family)
{
    static const TargetCase cases[] = {
        {"11.0.0.128/26:22", "11.0.0.127", 22, VERDICT_NO_RULE},
        {"11.0.0.128/26:22", "11.0.0.128", 22, VERDICT_ALLOWED},
        {"11.0.0.128/26:22", "11.0.0.191", 22, VERDICT_ALLOWED},
        {"11.0.0.128/26:22", "11.0.0.192", 22, VERDICT_NO_RULE},
        {"[2003::/17]:22", "2003:7fff::1", 22, VERDICT_ALLOWED},
        {"[2003::/17]:22", "2003:8000::", 22, VERDICT_NO_RULE},
        {"::/0", "11.0.0.1", 22, VERDICT_NO_RULE},
        {"* !::/0", "11.0.0.1", 22, VERDICT_ALLOWED},
        {"0.0.0.0/0", "2003::1", 22, VERDICT_NO_RULE},
    };
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, a_lookup_passes_if_some_port_is_left)
{
    static const TargetCase cases[] = {
        {"a.test", "marker.denied.test", ANY_PORT, VERDICT_NO_RULE},
        {"* !*.denied.test", "marker.denied.test", ANY_PORT, VERDICT_DENIED},
        {"a.test:22", "a.test", ANY_PORT, VERDICT_ALLOWED},
        {"a.test:22 !*:22", "a.test", ANY_PORT, VERDICT_DENIED},
        {"a.test:22 * !*:22", "a.test", ANY_PORT, VERDICT_ALLOWED},
        {"a.test !a.test:80", "a.test", ANY_PORT, VERDICT_ALLOWED},
        {"a.test !a.test:80 !*.test:443", "a.test", ANY_PORT, VERDICT_DENIED},
        {"* !a.test:80 !a.test:443", "a.test", ANY_PORT, VERDICT_ALLOWED},
    };
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, the_hosts_name_goes_by_the_rules_for_its_address_too)
{
    static const TargetCase cases[] = {
        {"host.internal:8080", "host.internal", 8080, VERDICT_ALLOWED},
        {"127.0.0.1:8080", "host.internal", 8080, VERDICT_ALLOWED},
        {"127.0.0.1:8080", "host.internal", 8081, VERDICT_OTHER_PORT},
        {"127.0.0.0/8", "host.internal", ANY_PORT, VERDICT_ALLOWED},
        {"127.0.0.2", "host.internal", 8080, VERDICT_NO_RULE},
        {"127.0.0.1", "other.internal", 8080, VERDICT_NO_RULE},
        {"*", "host.internal", 8080, VERDICT_PRIVATE_UNNAMED},
        {"*", "host.internal", ANY_PORT, VERDICT_PRIVATE_UNNAMED},
        {"host.internal !127.0.0.0/8", "host.internal", 80, VERDICT_DENIED},
        {"127.0.0.1 !host.internal", "host.internal", 80, VERDICT_DENIED},
    };
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, damaged_rules_allow_nothing)
{
    AUTO_FREE char *overlong = text_new("* !%01000da", 0);
    const TargetCase cases[] = {{"* !b.test:x", "a.test", 80, VERDICT_DENIED},
                                {overlong, "a.test", 80, VERDICT_DENIED}};
    check_targets(cases, ARRAY_LENGTH(cases));
}

Test(network_judge, a_private_address_needs_the_operator_and_a_rule_that_names_it)
{
    static const struct {
        const char *rules, *private, *host, *address;
        Verdict verdict;
        bool is_the_hosts;
    } cases[] = {
        {"a.test", "", "a.test", "11.0.0.1", VERDICT_ALLOWED, false},
        {"a.test", "", "a.test", "10.0.0.1", VERDICT_PRIVATE, false},
        {"a.test", "10.0.0.0/8", "a.test", "169.254.169.254", VERDICT_PRIVATE, false},
        {"10.0.0.1", "", "10.0.0.1", "10.0.0.1", VERDICT_PRIVATE, false},
        {"a.test", "10.0.0.1:81", "a.test", "10.0.0.1", VERDICT_PRIVATE, false},
        {"a.test", "10.0.0.1:80", "a.test", "10.0.0.1", VERDICT_ALLOWED, false},
        {"*.test", "fd00::/8", "a.test", "fd00::1", VERDICT_ALLOWED, false},
        {"10.0.0.0/24", "10.0.0.0/8", "10.0.0.1", "10.0.0.1", VERDICT_ALLOWED, false},
        {"127.0.0.1:80", "127.0.0.1", "host.internal", "127.0.0.1", VERDICT_ALLOWED, true},
        {"*", "10.0.0.0/8", "a.test", "10.0.0.1", VERDICT_PRIVATE_UNNAMED, false},
        {"* b.test a.test:81", "10.0.0.0/8", "a.test", "10.0.0.1", VERDICT_PRIVATE_UNNAMED, false},
        {"* 10.0.0.1", "10.0.0.0/8", "a.test", "10.0.0.1", VERDICT_ALLOWED, false},
        {"a.test", "", "a.test", "11.0.0.1", VERDICT_PRIVATE, true},
        {"*", "11.0.0.1", "a.test", "11.0.0.1", VERDICT_PRIVATE_UNNAMED, true},
        {"a.test", "11.0.0.1", "a.test", "11.0.0.1", VERDICT_ALLOWED, true},
        {"a.test", "10.0.0.0/8", "a.test", "64:ff9b::10.0.0.1", VERDICT_PRIVATE, false},
        {"a.test !11.0.0.0/8", "", "a.test", "11.0.0.1", VERDICT_DENIED, false},
        {"a.test !11.0.0.0/8", "", "a.test", "64:ff9b::11.0.0.1", VERDICT_DENIED, false},
        {"a.test !11.0.0.0/8:81", "", "a.test", "11.0.0.1", VERDICT_ALLOWED, false},
        {"a.test !10.0.0.1", "10.0.0.0/8", "a.test", "10.0.0.1", VERDICT_DENIED, false},
        {"a.test", "0.0.0.0/0 ::/0", "a.test", "0.0.0.0", VERDICT_PRIVATE, false},
        {"a.test", "0.0.0.0/0 ::/0", "a.test", "::", VERDICT_PRIVATE, false},
        {"a.test", "0.0.0.0/0 ::/0", "a.test", "239.255.255.255", VERDICT_PRIVATE, false},
        {"a.test", "0.0.0.0/0 ::/0", "a.test", "ff02::1", VERDICT_PRIVATE, false},
        {"a.test", "0.0.0.0/0 ::/0", "a.test", "255.255.255.255", VERDICT_PRIVATE, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Network network = network_of(cases[i].rules);
        NetworkSettings settings = {.private = network_of(cases[i].private)};
        Target target = {cases[i].host, 80};
        Address address;
        cr_assert(address_parse(cases[i].address, &address));
        cr_assert_eq(network_judge_target(&network, target), VERDICT_ALLOWED, "case %zu", i);
        Verdict verdict = network_judge_address(&network, &settings, target, &address, cases[i].is_the_hosts);
        cr_assert_eq(verdict, cases[i].verdict, "case %zu: \"%s\"", i, verdict_code(verdict));
    }
}

Test(network_judge, a_connection_may_lack_a_name_only_where_names_decide_nothing)
{
    static const struct {
        const char *rules, *host;
        bool if_readable, if_unreadable;
    } cases[] = {
        {"a.test", "a.test", false, false},
        {"*.test *:22", "a.test", false, false},
        {"11.0.0.0/8", "11.0.0.1", true, false},
        {"*", "a.test", true, true},
        {"* !12.0.0.0/8 !b.test:80", "11.0.0.1", true, true},
        {"* !b.test", "11.0.0.1", false, false},
        {"* !*.b.test:443", "a.test", false, false},
        {"* 11.0.0.1 !b.test", "11.0.0.1", true, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Network network = network_of(cases[i].rules);
        Target target = {cases[i].host, 443};
        cr_assert_eq(network_allows_nameless(&network, target, true), cases[i].if_readable, "%s", cases[i].rules);
        cr_assert_eq(network_allows_nameless(&network, target, false), cases[i].if_unreadable, "%s", cases[i].rules);
    }
}

Test(network_judge, a_star_or_a_wide_public_range_counts_as_public)
{
    static const char *const rules[][10] = {
        [REACH_NONE] = {""},
        [REACH_LISTED] = {"*.test", "11.0.0.0/8", "224.0.0.0/3", "2003::/32", "fc00::/7", "2002::/16", "a.test !*",
                          "a.test !0.0.0.0/0", "64:ff9b::b00:0/104"},
        [REACH_PUBLIC] = {"*", "a.test *:443", "* !a.test", "10.0.0.0/7", "0.0.0.0/0:443", "2003::/31", "::/0", "::/3",
                          "64:ff9b::/96", "64:ff9b::/32"},
    };
    for (Reach reach = REACH_NONE; reach <= REACH_PUBLIC; reach++) {
        for (size_t i = 0; i < ARRAY_LENGTH(*rules) && rules[reach][i]; i++) {
            Network network = network_of(rules[reach][i]);
            cr_assert_eq(network_reach(&network), reach, "%s", network.rules);
        }
    }
}

Test(network_judge, each_verdict_has_its_own_code_and_a_sentence)
{
    cr_assert(!*verdict_code(VERDICT_ALLOWED) && !*verdict_reason(VERDICT_ALLOWED));
    for (Verdict verdict = 1; verdict < VERDICT_COUNT; verdict++) {
        cr_assert(strchr(verdict_reason(verdict), '.'));
        for (Verdict earlier = 0; earlier < verdict; earlier++)
            cr_assert_str_neq(verdict_code(verdict), verdict_code(earlier));
    }
    cr_assert(verdict_was_allowed(VERDICT_ALLOWED) && verdict_was_allowed(VERDICT_WITHDRAWN));
    cr_assert(!verdict_was_allowed(VERDICT_NO_NETWORK) && !verdict_was_allowed(VERDICT_OUT_OF_BYTES));
}

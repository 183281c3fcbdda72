#include <string.h>

#include <deskd/memory.h>
#include <deskd/network.h>
#include <deskd/text.h>

#include "support.h"

/* Takes `json`, and returns the plain rules or the error's message, which last until the next call. */
static const char *outcome(json_t *json, bool succeeds)
{
    static Network network;
    static Error error;
    TEXT_COPY(network.rules, "old.test");
    cr_assert(json);
    bool has_succeeded = network_from_json(json, &network, &error) == 0;
    json_decref(json);
    const char *text = has_succeeded ? network.rules : error.message;
    cr_assert_eq(has_succeeded, succeeds, "%s", text);
    cr_assert(succeeds || text_equal(network.rules, "old.test"));
    return text;
}

/* JSON with ' for ". */
static json_t *load(const char *text)
{
    AUTO_FREE char *copy = text_new("%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static json_t *allowing(const char *rule)
{
    return json_pack("{s[s]}", "allow", rule);
}

Test(network_value, a_rule_is_understood_as_people_paste_it)
{
    static const char *const rules[][2] = {
        {" Example.COM.\r\n", "example.com"},
        {"*.Example.com:08080", "*.example.com:8080"},
        {"https://Example.com/", "example.com"},
        {"HTTP://example.com:8080", "example.com:8080"},
        {"https://*.example.com", "*.example.com"},
        {"example.com\u00a0", "example.com"},
        {"example.com/", "example.com"},
        {"http://10.0.0.5/", "10.0.0.5:80"},
        {"https://[2001:DB8:0::1]/", "[2001:db8::1]:443"},
        {"*.BÜCHER.example", "*.xn--bcher-kva.example"},
        {"straße.example", "xn--strae-oqa.example"},
        {"r3---sn_1.example", "r3---sn_1.example"},
        {"http://LocalHost:3000/", "host.internal:3000"},
        {"*:65535", "*:65535"},
        {"10.1.2.3/32", "10.1.2.3"},
        {"10.20.0.0/16:1", "10.20.0.0/16:1"},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8"},
        {"[2001:db8::]", "2001:db8::"},
        {"[2001:db8::/48]:443", "[2001:db8::/48]:443"},
        {"::/0", "::/0"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
        const char *plain = outcome(allowing(rules[i][0]), true);
        cr_assert_str_eq(plain, rules[i][1], "%s", plain);
    }
}

Test(network_value, a_bad_rule_is_named_with_what_to_write)
{
    static const char *const rules[][2] = {
        {"https://Example.com/path", "Write \"example.com\""},
        {"example.com:8080/a,b", "Write \"example.com:8080\""},
        {"http://10.0.0.5/8", "Write \"10.0.0.5:80\""},
        {"example.com?next=https://b.test", "Write \"example.com\""},
        {"ssh://example.com", "example.com:22"},
        {"git@example.com:a/b.git", "user name"},
        {"a.test b.test", "each rule on its own"},
        {"a.test,b.test", "each rule on its own"},
        {"10.0.0.0/8;11.0.0.0/8", "each rule on its own"},
        {"10.1.2.3/8", "Write \"10.0.0.0/8\""},
        {"10.0.0.0/33", "up to 32"},
        {"10.0.0.0/255.0.0.0", "up to 32"},
        {"2001:db8::/32:443", "[2001:db8::/48]:443"},
        {"010.1.1.1", "without leading zeros"},
        {"0x7f.1", "four numbers"},
        {"10.0.0.256", "four numbers"},
        {"10.0.0/8", "four numbers"},
        {"0.0.0.0:8000", "127.0.0.1"},
        {"*example.com", "Write \"*.example.com\""},
        {".example.com", "Write \"*.example.com\""},
        {"a.*.com", "misplaced"},
        {"192.168.1.*", "write a range"},
        {"a.test:0", "1 to 65535"},
        {"a.test:70000", "1 to 65535"},
        {"a.test:80-90", "1 to 65535"},
        {"a.test:", "1 to 65535"},
        {"!a.test", "\"deny\""},
        {"Public.", "is \"*\""},
        {" ", "empty"},
        {"a..test", "like example.com"},
        {"[a.test]:80", "like example.com"},
        {"[::1", "like example.com"},
        {"１２７.０.０.１", "like example.com"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
        AUTO_FREE char *naming = text_new("the rule \"%s\" ", rules[i][0]);
        const char *message = outcome(allowing(rules[i][0]), false);
        cr_assert(strstr(message, naming) && strstr(message, rules[i][1]), "%s", message);
    }
}

Test(network_value, a_value_of_another_shape_is_told_the_right_one)
{
    static const char *const values[][2] = {
        {"'Example.com'", "{\"allow\": [\"example.com\"]}"},
        {"'https://a.test:8443/'", "{\"allow\": [\"a.test:8443\"]}"},
        {"'public a.test'", "cannot be \"public a.test\""},
        {"'public\\u0000'", "Write \"none\", \"public\" or"},
        {"['a.test']", "under \"allow\""},
        {"true", "must be \"none\", \"public\" or"},
        {"{'deny': ['a.test']}", "add \"allow\": [\"*\"]"},
        {"{'allow': ['*'], 'block': ['a.test']}", "no field \"block\""},
        {"{'allow': 'a.test'}", "\"allow\" must be a list"},
        {"{'allow': ['*'], 'deny': ['a.test', 25]}", "rule 2 in \"deny\""},
        {"{'allow': [], 'deny': ['a b']}", "\"a b\""},
        {"{'allow': ['a.test\\u0000.b.test']}", "\"a.test\" is followed by a NUL"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        const char *message = outcome(load(values[i][0]), false);
        cr_assert(strstr(message, values[i][1]), "%s", message);
    }
}

Test(network_value, a_record_shows_the_plain_form_without_duplicates)
{
    static const char *const values[][2] = {
        {"' None'", "'none'"},
        {"'PUBLIC '", "'public'"},
        {"{'allow': [], 'deny': ['a.test']}", "'none'"},
        {"{'allow': ['*', ' *'], 'deny': null}", "'public'"},
        {"{'allow': ['xa.test:80', 'a.test', 'A.test.'], 'deny': []}", "{'allow': ['xa.test:80', 'a.test']}"},
        {"{'deny': ['a.test', 'http://11.0.0.1'], 'allow': ['a.test']}",
         "{'allow': ['a.test'], 'deny': ['a.test', '11.0.0.1']}"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        Network network;
        TEXT_COPY(network.rules, outcome(load(values[i][0]), true));
        json_auto_t *shown = network_to_json(&network);
        json_auto_t *expected = load(values[i][1]);
        cr_assert(json_equal(shown, expected), "%s", network.rules);
    }
}

static json_t *many_rules(int count, int length, const char *last)
{
    json_t *list = json_array();
    for (int i = 1; i < count; i++)
        json_array_append_new(list, json_sprintf("a%0*d", length - 1, i));
    return json_pack("{so s[s]}", "allow", list, "deny", last);
}

Test(network_value, the_limits_are_exact)
{
    outcome(many_rules(NETWORK_RULES_MAX, 10, "a"), true);
    cr_assert(strstr(outcome(many_rules(NETWORK_RULES_MAX + 1, 10, "a"), false), "201 rules, and may have 200"));
    cr_assert_eq(strlen(outcome(many_rules(103, 39, "fourteen.chars"), true)), NETWORK_SIZE - 1);
    cr_assert(strstr(outcome(many_rules(103, 39, "fifteen.letters"), false), "\"fifteen.letters\" does not fit"));

    AUTO_FREE char *huge = text_new("%01000000d", 0);
    cr_assert(strstr(outcome(allowing(huge), false), "000...\" is too long"));
}

#include <criterion/criterion.h>

#include <deskd/memory.h>

#include "values/network.h"

/* JSON with ' for ". */
static json_t *load(const char *text)
{
    AUTO_FREE char *json = strdup(text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    return memory_checked(json_loads(json, JSON_DECODE_ANY, NULL));
}

Test(network_options, become_one_value_that_is_shown_and_can_be_typed_again)
{
    static const struct {
        const char *options, *sent, *shown;
    } CASES[] = {
        {"{'network': 'None'}", "'none'", "none"},
        {"{'network': 'public'}", "'public'", "public"},
        {"{'allow': ['a.test,b.test:8080, c.test,', '[::1]:80']}",
         "{'allow': ['a.test', 'b.test:8080', 'c.test', '[::1]:80']}", "allow a.test,b.test:8080,c.test,[::1]:80"},
        {"{'network': 'public', 'deny': ['a.test b.test']}", "{'allow': ['*'], 'deny': ['a.test', 'b.test']}",
         "allow *; deny a.test,b.test"},
        {"{'network': 'public', 'allow': ['host.internal:8080']}", "{'allow': ['*', 'host.internal:8080']}",
         "allow *,host.internal:8080"},
        {"{'allow': ['*.a.test'], 'deny': ['x.a.test']}", "{'allow': ['*.a.test'], 'deny': ['x.a.test']}",
         "allow *.a.test; deny x.a.test"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        json_auto_t *fields = load(CASES[i].options);
        json_auto_t *expected = json_pack("{so}", "network", load(CASES[i].sent));
        Error error;
        cr_assert_eq(network_join_options(fields, &error), 0, "%s", error.message);
        cr_expect(json_equal(fields, expected), "%s", CASES[i].options);
        AUTO_FREE char *shown = cell_network(fields, "network");
        cr_expect_str_eq(shown, CASES[i].shown);

        network_split_options(fields);
        cr_assert_eq(network_join_options(fields, &error), 0, "%s", error.message);
        cr_expect(json_equal(fields, expected), "%s", CASES[i].options);
    }
}

Test(network_options, left_out_they_send_nothing_so_that_a_copy_inherits)
{
    json_auto_t *fields = json_object();
    Error error;
    cr_assert_eq(network_join_options(fields, &error), 0);
    cr_expect_eq(json_object_size(fields), 0);
}

Test(network_options, a_mistake_says_what_to_give)
{
    static const struct {
        const char *options, *advice;
    } CASES[] = {
        {"{'network': 'a.test'}", "use --allow"},
        {"{'network': 'none', 'allow': ['a.test']}", "cannot go with --allow"},
        {"{'network': 'none', 'deny': ['a.test']}", "cannot go with --allow or --deny"},
        {"{'deny': ['a.test']}", "add --network public"},
        {"{'allow': ['a.test', '']}", "--allow needs a rule"},
        {"{'network': 'public', 'deny': [' ,']}", "--deny needs a rule"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        json_auto_t *fields = load(CASES[i].options);
        Error error;
        cr_assert_lt(network_join_options(fields, &error), 0, "%s", CASES[i].options);
        cr_expect(strstr(error.message, CASES[i].advice), "%s", error.message);
    }
}

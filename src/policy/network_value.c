/* A whole network, from and to what the API and deskd.conf hold. */
#include "network_rule.h"

#include <errno.h>
#include <string.h>

#include <deskd/text.h>

#define EXAMPLE "{\"allow\": [\"example.com\"]}"

static bool has_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static int add_rule(Network *network, const NetworkRule *rule, Error *error)
{
    char marked[1 + RULE_TEXT_SIZE] = "!";
    const char *plain = network_rule_format(rule, marked + 1);
    const char *word = rule->denies ? marked : plain;
    if (has_word(network->rules, word))
        return 0;
    size_t length = strlen(network->rules);
    if (length + (length > 0) + strlen(word) >= NETWORK_SIZE)
        return error_set(error, EINVAL,
                         "the rule \"%s\" does not fit: together they may have %d characters. Cover several with "
                         "one, such as *.example.com or 10.20.0.0/16",
                         plain, NETWORK_SIZE - 1);
    text_format(network->rules + length, NETWORK_SIZE - length, "%s%s", length ? " " : "", word);
    return 0;
}

static int add_list(Network *network, const json_t *list, bool denies, Error *error)
{
    const char *key = denies ? "deny" : "allow";
    if (!json_is_array(list))
        return error_set(error, EINVAL, "network's \"%s\" must be a list, as in \"%s\": [\"example.com\"]", key, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        NetworkRule rule;
        if (!json_is_string(item))
            return error_set(error, EINVAL, "rule %zu in \"%s\" must be a string, such as \"example.com:8080\"", i + 1,
                             key);
        if (network_rule_from_typed(json_string_value(item), json_string_length(item), denies, &rule, error) < 0 ||
            add_rule(network, &rule, error) < 0)
            return -error->code;
    }
    return 0;
}

static int read_object(const json_t *json, Network *network, Error *error)
{
    char shown[NAME_SIZE];
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)json, key, value)
        if (!text_equal(key, "allow") && !text_equal(key, "deny"))
            return error_set(error, EINVAL, "network has no field \"%s\", only \"allow\" and \"deny\"",
                             TEXT_COPY(shown, key));

    const json_t *allow = json_object_get(json, "allow");
    const json_t *deny = json_object_get(json, "deny");
    size_t count = json_array_size(allow) + json_array_size(deny);
    if (!allow)
        return error_set(
            error, EINVAL,
            "network needs \"allow\". For any public address but those in \"deny\", add \"allow\": [\"*\"]");
    if (count > NETWORK_RULES_MAX)
        return error_set(error, EINVAL,
                         "network has %zu rules, and may have %d. Cover several with one, such as *.example.com", count,
                         NETWORK_RULES_MAX);
    if (add_list(network, allow, false, error) < 0 ||
        (deny && !json_is_null(deny) && add_list(network, deny, true, error) < 0))
        return -error->code;
    if (json_array_size(allow) == 0)
        *network = (Network){0};
    return 0;
}

static int read_word(const json_t *json, Network *network, Error *error)
{
    const char *text = json_string_value(json);
    const char *word = text + strspn(text, " ");
    size_t length = strcspn(word, " ");
    bool is_alone = word + length + strspn(word + length, " ") == text + json_string_length(json);
    if (is_alone && length == strlen("none") && strncasecmp(word, "none", length) == 0)
        return 0;
    if (is_alone && length == strlen("public") && strncasecmp(word, "public", length) == 0) {
        TEXT_COPY(network->rules, "*");
        return 0;
    }

    char shown[NAME_SIZE];
    char plain[RULE_TEXT_SIZE] = "example.com";
    NetworkRule rule;
    if (strpbrk(text, ".:*") && network_rule_from_typed(text, json_string_length(json), false, &rule, error) == 0)
        network_rule_format(&rule, plain);
    return error_set(error, EINVAL, "network cannot be \"%s\". Write \"none\", \"public\" or {\"allow\": [\"%s\"]}",
                     TEXT_COPY(shown, text), plain);
}

int network_from_json(const json_t *json, Network *network, Error *error)
{
    Network read = {0};
    if (json_is_array(json))
        return error_set(error, EINVAL, "network cannot be a bare list. Put it under \"allow\", as in " EXAMPLE);
    if (!json_is_string(json) && !json_is_object(json))
        return error_set(error, EINVAL, "network must be \"none\", \"public\" or rules such as " EXAMPLE);
    if ((json_is_string(json) ? read_word : read_object)(json, &read, error) < 0)
        return -error->code;
    *network = read;
    return 0;
}

json_t *network_to_json(const Network *network)
{
    if (!*network->rules || text_equal(network->rules, "*"))
        return json_string(*network->rules ? "public" : "none");
    json_t *allow = json_array();
    json_t *deny = json_array();
    char plain[RULE_TEXT_SIZE];
    NetworkRule rule;
    for (const char *cursor = network->rules; network_rule_next(&cursor, &rule);)
        json_array_append_new(rule.denies ? deny : allow, json_string(network_rule_format(&rule, plain)));
    json_t *json = json_pack("{so sO*}", "allow", allow, "deny", json_array_size(deny) ? deny : NULL);
    json_decref(deny);
    return json;
}

int network_add_private(NetworkSettings *settings, const char *typed, Error *error)
{
    NetworkRule rule;
    if (network_rule_from_typed(typed, strlen(typed), false, &rule, error) < 0)
        return -error->code;
    if (rule.kind == RULE_NAME && text_equal(rule.name, NETWORK_HOST_NAME)) {
        rule.kind = RULE_RANGE;
        address_range_parse("127.0.0.1", &rule.range);
    }
    if (rule.kind != RULE_RANGE)
        return error_set(error, EINVAL,
                         "private takes addresses and ranges, such as 127.0.0.1:8080 10.20.0.0/16, not \"%s\"", typed);
    return add_rule(&settings->private, &rule, error);
}

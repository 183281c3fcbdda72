#include "network.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

/* No rule holds one of these, so any of them may part two. */
#define SEPARATORS ", \t\r\n"

/* An option without a rule, as an unset shell variable leaves it, must not pass for one that was left out. */
static int add_rules(json_t *rules, const json_t *fields, const char *option, Error *error)
{
    const json_t *typed = json_object_get(fields, option);
    for (size_t i = 0; i < json_array_size(typed); i++) {
        AUTO_FREE char *list = text_new("%s", json_string_value(json_array_get(typed, i)));
        char *rest;
        const char *rule = strtok_r(list, SEPARATORS, &rest);
        if (!rule)
            return error_set(error, EINVAL, "--%s needs a rule, such as example.com", option);
        for (; rule; rule = strtok_r(NULL, SEPARATORS, &rest))
            json_array_append_new(rules, json_string(rule));
    }
    return 0;
}

int network_join_options(json_t *fields, Error *error)
{
    const char *word = json_string_value(json_object_get(fields, "network"));
    bool is_public = word && strcasecmp(word, "public") == 0;
    bool is_none = word && strcasecmp(word, "none") == 0;
    if (word && !is_public && !is_none)
        return error_set(error, EINVAL, "--network: \"%.200s\" is not none or public. To name sites, use --allow",
                         word);
    if (!json_object_get(fields, "allow") && !json_object_get(fields, "deny"))
        return word ? json_object_set_new(fields, "network", json_string(is_public ? "public" : "none")) : 0;
    if (is_none)
        return error_set(error, EINVAL, "--network none reaches nothing, so it cannot go with --allow or --deny");

    json_auto_t *allow = is_public ? json_pack("[s]", "*") : json_array();
    json_auto_t *deny = json_array();
    if (add_rules(allow, fields, "allow", error) < 0 || add_rules(deny, fields, "deny", error) < 0)
        return -EINVAL;
    if (json_array_size(allow) == 0)
        return error_set(error, EINVAL, "--deny needs something to take away from: add --network public, or --allow");

    json_object_del(fields, "allow");
    json_object_del(fields, "deny");
    return json_object_set_new(fields, "network",
                               json_pack("{s:O, s:O*}", "allow", allow, "deny", json_array_size(deny) ? deny : NULL));
}

void network_split_options(json_t *fields)
{
    json_t *network = json_object_get(fields, "network");
    if (json_is_object(network)) {
        json_object_update(fields, network);
        json_object_del(fields, "network");
    }
}

static char *list_rules(const json_t *rules)
{
    char *text = NULL;
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (json_is_string(json_array_get(rules, i)))
            text = cell_append(text, ",", "%s", json_string_value(json_array_get(rules, i)));
    return text;
}

char *cell_network(const json_t *record, const char *field)
{
    const json_t *network = json_object_get(record, field);
    AUTO_FREE char *allow = list_rules(json_object_get(network, "allow"));
    AUTO_FREE char *deny = list_rules(json_object_get(network, "deny"));
    if (!allow)
        return cell_plain(record, field);
    return deny ? text_new("allow %s; deny %s", allow, deny) : text_new("allow %s", allow);
}

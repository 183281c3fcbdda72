/* Ways in: keys, and links to the console. */
#include "limit_value.h"
#include "options.h"
#include "resource.h"

static int run_list(Command *command)
{
    static const Column COLUMNS[] = {
        {"KEY", "id", cell_plain, LEFT},
        {"NAME", "name", cell_plain, LEFT},
        {"ROLE", "role", cell_plain, LEFT},
        {"CREATED", "created_at", cell_time, LEFT},
        {"LEFT", "expires_at", cell_time_left, RIGHT},
        {"LIMITS", "limits", cell_limits, LEFT},
        {0},
    };
    return api_list(command, "/v1/keys", COLUMNS);
}

const Verb verb_keys = {
    .name = "keys",
    .summary = "List the workspace's valid keys",
    .example = "deskctl keys --workspace acme",
    .run = run_list,
};

static void print_secret(const Command *command, const json_t *key)
{
    print_line("%s", field_text(key, "secret"));
    notice("made the %s key %s. Its secret is shown only now; use it as DESKD_KEY", field_text(key, "role"),
           field_text(key, "id"));
}

static int run_create(Command *command)
{
    Error error;
    if (limit_store_all(command->fields, "limits", OF_KEY, json_object_get(command->settings, "limit"), &error) < 0)
        return fail_usage(command, "%s", error.message);
    json_object_update_missing_new(command->fields, json_pack("{ss}", "role", "member"));
    return api_show(command, "POST", "/v1/keys", print_secret);
}

static const Option CREATE_OPTIONS[] = {
    {.name = "role", .value = "member|owner|operator|metrics", .field = "role", .help = "What it may do (member)"},
    {.name = "name", .value = "NAME", .field = "name", .help = "Who or what it is for"},
    {.name = "ttl",
     .type = VALUE_LIFETIME,
     .value = "DURATION",
     .field = "ttl",
     .help = "Expire after this long (never)"},
    {.name = "limit", .type = VALUE_LIST, .value = "NAME=VALUE", .help = "A limit of its own; may be repeated"},
    REASON_OPTION(false),
    {0},
};

const Verb verb_keys_create = {
    .name = "keys create",
    .options = {CREATE_OPTIONS},
    .summary = "Make a key and print its secret",
    .details = "Owners also change limits and manage keys. Only the operator makes operator and metrics keys.",
    .example = "secret=$(deskctl keys create --workspace acme --name ci --ttl 30d --limit max_live_computers=2)",
    .run = run_create,
};

static int run_revoke(Command *command)
{
    return resource_delete_each(command, KEY);
}

const Verb verb_keys_revoke = {
    .name = "keys revoke",
    .operands = "KEY...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Revoke keys at once",
    .details = "Their streams, viewer links and queued requests end too.",
    .example = "deskctl keys revoke k-3f9c2a71b0e4",
    .run = run_revoke,
};

static void print_link(const Command *command, const json_t *link)
{
    print_line("%s", field_text(link, "url"));
    notice("the link signs in once, with your rights, until %.19sZ", field_text(link, "expires_at"));
}

static int run_console(Command *command)
{
    return api_show(command, "POST", "/v1/console/links", print_link);
}

const Verb verb_console = {
    .name = "console",
    .summary = "Print a single-use link to the web console",
    .details = "Needs \"listen\" under [api] in deskd.conf.",
    .example = "xdg-open \"$(deskctl console)\"",
    .run = run_console,
};

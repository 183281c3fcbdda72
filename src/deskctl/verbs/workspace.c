#include "limit_table.h"
#include "limit_value.h"
#include "options.h"
#include "resource.h"

static char *cell_live(const json_t *workspace, const char *field)
{
    return cell_plain(json_object_get(workspace, "used"), field);
}

static int run_list(Command *command)
{
    static const Column COLUMNS[] = {
        {"WORKSPACE", "name", cell_plain, LEFT},          {"TIER", "tier", cell_plain, LEFT},
        {"WEIGHT", "weight", cell_plain, RIGHT},          {"LIVE", "max_live_computers", cell_live, RIGHT},
        {"WAITING", "waiting", cell_plain, RIGHT},        {"CREDIT", "credit_micros", cell_micros, RIGHT},
        {"CREATED", "created_at", cell_time, LEFT},       {"SUSPENDED", "suspended", cell_plain, LEFT},
        {"REASON", "suspended_reason", cell_plain, LEFT}, {0},
    };
    return api_list(command, "/v1/workspaces", COLUMNS);
}

const Verb verb_workspaces = {
    .name = "workspaces",
    .summary = "List workspaces",
    .example = "deskctl workspaces",
    .run = run_list,
};

static const Option TERMS_OPTIONS[] = {
    {.name = "tier", .value = "TIER", .field = "tier", .help = "Where its ceilings come from; see deskctl tiers"},
    {.name = "ceiling",
     .type = VALUE_LIST,
     .value = "NAME=VALUE",
     .help = "Override a ceiling, or give it back with \"tier\"; may be repeated"},
    {.name = "weight", .type = VALUE_INTEGER, .value = "N", .field = "weight", .help = "Its share of the queue"},
    {.name = "credit",
     .type = VALUE_MICROS,
     .value = "DOLLARS",
     .field = "credit_micros",
     .help = "The balance that pays for compute past its vCPU-second quotas"},
    {0},
};

static const Option MAY_GIVE_REASON[] = {REASON_OPTION(false), {0}};
static const Option MUST_GIVE_REASON[] = {REASON_OPTION(true), {0}};

static int add_ceilings(Command *command, Error *error)
{
    return limit_store_all(command->fields, "ceilings", OF_CEILINGS, json_object_get(command->settings, "ceiling"),
                           error);
}

static int run_create(Command *command)
{
    Error error;
    if (value_store(command->fields, "name", VALUE_TEXT, command->operands[0], &error) < 0 ||
        add_ceilings(command, &error) < 0)
        return fail_usage(command, "%s", error.message);
    /* DESKD_WORKSPACE may already name the one that is about to exist. */
    command->client.workspace = NULL;
    return api_show(command, "POST", "/v1/workspaces", NULL);
}

const Verb verb_workspace_create = {
    .name = "workspace create",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = {TERMS_OPTIONS, MAY_GIVE_REASON},
    .summary = "Create a workspace",
    .example = "deskctl workspace create acme --tier verified --ceiling spend_cap=50.00",
    .run = run_create,
};

static int run_set(Command *command)
{
    Error error;
    if (add_ceilings(command, &error) < 0)
        return fail_usage(command, "%s", error.message);
    if (json_object_size(command->fields) == 1)
        return fail_usage(command, "workspace set needs --tier, --ceiling, --weight or --credit");
    return resource_call(command, WORKSPACE, "PATCH", "", NULL);
}

const Verb verb_workspace_set = {
    .name = "workspace set",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = {TERMS_OPTIONS, MUST_GIVE_REASON},
    .summary = "Change a workspace's tier, ceilings, weight or credit",
    .details = "Ceilings are limits that its owners cannot pass. They are written as for limits set.",
    .example = "deskctl workspace set acme --ceiling max_live_computers=8 --credit 20.00 --reason 'paper deadline'",
    .run = run_set,
};

static int set_suspended(Command *command, bool suspended)
{
    json_object_set_new(command->fields, "suspended", json_boolean(suspended));
    return resource_call(command, WORKSPACE, "PATCH", "", NULL);
}

static int run_suspend(Command *command)
{
    return set_suspended(command, true);
}

const Verb verb_workspace_suspend = {
    .name = "workspace suspend",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = {MUST_GIVE_REASON},
    .summary = "Close a workspace's desktops and refuse new ones",
    .details = "Its users see the reason. Its saved states are kept.",
    .example = "deskctl workspace suspend acme --reason 'runaway job'",
    .run = run_suspend,
};

static int run_resume(Command *command)
{
    return set_suspended(command, false);
}

const Verb verb_workspace_resume = {
    .name = "workspace resume",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = {MUST_GIVE_REASON},
    .summary = "Lift a suspension",
    .example = "deskctl workspace resume acme --reason 'job fixed'",
    .run = run_resume,
};

static void print_tiers(const Command *command, const json_t *answer)
{
    limit_table_print_tiers(json_object_get(answer, "items"));
}

static int run_tiers(Command *command)
{
    return api_show(command, "GET", "/v1/tiers", print_tiers);
}

const Verb verb_tiers = {
    .name = "tiers",
    .summary = "Show the ceilings of each tier",
    .example = "deskctl tiers",
    .run = run_tiers,
};

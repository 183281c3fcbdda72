#include "resource.h"

static int run_list(Command *command)
{
    static const Column COLUMNS[] = {
        {"WORKSPACE", "name", cell_plain, LEFT},
        {"CREATED", "created_at", cell_time, LEFT},
        {"SUSPENDED", "suspended", cell_plain, LEFT},
        {"REASON", "suspended_reason", cell_plain, LEFT},
        {0},
    };
    return api_list(command, "/v1/workspaces", COLUMNS);
}

const Verb verb_workspaces = {
    .name = "workspaces",
    .summary = "List workspaces",
    .example = "deskctl workspaces",
    .run = run_list,
};

static int run_create(Command *command)
{
    Error error;
    if (value_store(command->fields, "name", VALUE_TEXT, command->operands[0], &error) < 0)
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
    .summary = "Create a workspace",
    .example = "deskctl workspace create acme",
    .run = run_create,
};

static const Option REASON_OPTIONS[] = {
    {.name = "reason", .value = "TEXT", .field = "reason", .help = "Why"},
    {0},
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
    .options = {REASON_OPTIONS},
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
    .options = {REASON_OPTIONS},
    .summary = "Lift a suspension",
    .example = "deskctl workspace resume acme --reason 'job fixed'",
    .run = run_resume,
};

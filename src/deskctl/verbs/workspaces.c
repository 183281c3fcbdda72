/* Workspaces, their limits, and the tiers that their ceilings come from. */
#include <sys/param.h>

#include <deskd/limits.h>

#include "spend_cap.h"
#include "values/quantity.h"

static char *or_blank(char *text)
{
    return text ? text : text_new("%s", "");
}

static void add_use(Table *table, const char *name, const json_t *limits, const json_t *used)
{
    bool has_meter = json_is_integer(json_object_get(limits, name)) && json_object_get(used, name);
    table_take(table, field_title(name));
    table_take(table, cell_limit_or_none(limits, name));
    table_take(table, or_blank(cell_limit(used, name)));
    table_take(table,
               or_blank(has_meter ? meter_format(field_integer(used, name), field_integer(limits, name)) : NULL));
}

/* A spend cap means nothing without its period, and a ceiling's need not be the setting's. */
static char *cell_setting(const json_t *limits, const char *field)
{
    char *text = cell_limit(limits, field);
    if (!text || !text_equal(field, limit_rows[LIMIT_SPEND_CAP_MICROS].name))
        return text;
    const char *period = field_text(limits, limit_rows[LIMIT_SPEND_PERIOD].name);
    return cell_append(text, " a ", "%s", *period ? period : period_names[PERIOD_MONTH]);
}

/* The table has only the nearer of two. */
static void print_spend_caps(const json_t *caps)
{
    for (size_t i = 0; i < json_array_size(caps) && json_array_size(caps) > 1; i++) {
        const json_t *cap = json_array_get(caps, i);
        print_line("%s of this %s's spend %s of %s is used.", figure_money(field_integer(cap, "used_micros")).text,
                   field_text(cap, "period"), field_is_true(cap, "is_ceiling") ? "ceiling" : "cap",
                   figure_money(field_integer(cap, "max_micros")).text);
    }
}

static void print_workspace(const json_t *answer)
{
    static const char *const TITLES[] = {"LIMIT", "IN FORCE", "USED", "", "RESETS IN", "SETTING", "CEILING"};
    Table table = {.columns = ARRAY_LENGTH(TITLES), .right_aligned = {false, true, true, false, true, true, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(TITLES); i++)
        table_add(&table, "%s", TITLES[i]);
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        add_use(&table, row->name, json_object_get(answer, "in_force"), json_object_get(answer, "used"));
        table_take(&table, or_blank(cell_time_left(json_object_get(answer, "resets_at"), row->name)));
        table_take(&table, cell_setting(json_object_get(answer, "limits"), row->name));
        table_take(&table, cell_setting(json_object_get(answer, "ceilings"), row->name));
    }
    table_finish(&table, stdout);
}

static void print_key(const json_t *key)
{
    Table table = {.columns = 4, .right_aligned = {false, true, true}};
    table_add(&table, "KEY %s", field_text(key, "id"));
    table_add(&table, "ITS OWN");
    table_add(&table, "USED");
    table_take(&table, or_blank(NULL));
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++)
        if (row->on_keys)
            add_use(&table, row->name, json_object_get(key, "limits"), json_object_get(key, "used"));
    putchar('\n');
    table_finish(&table, stdout);
}

/* Use against each limit in force, and against those of the caller's key. */
static void print_limits(Command *command, const json_t *answer)
{
    static const Column TERMS[] = {
        {"Workspace", "workspace", cell_plain, LEFT},
        {"Tier", "tier", cell_plain, LEFT},
        {"Suspended", "suspended_reason", cell_plain, LEFT},
        {"Credit", "credit_micros", cell_micros, LEFT},
        {"Waiting", "waiting", cell_plain, LEFT},
        {"Prices changed", "prices_changed_at", cell_time, LEFT},
        {0},
    };
    print_record(answer, TERMS);
    print_stops(command, answer);
    putchar('\n');
    print_workspace(answer);
    const json_t *key = json_object_get(answer, "key");
    if (json_is_object(key))
        print_key(key);
    putchar('\n');
    print_spend_caps(json_object_get(answer, "spend_caps"));
    print_money_note(command, answer);
}

const Verb verb_limits = {
    .name = "limits",
    .summary = "Show the workspace's limits and their use",
    .details = "The lower of the workspace's own setting and the operator's ceiling is in force.",
    .example = "deskctl limits --workspace acme",
    .route = {"GET", .path = "/v1/limits"},
    .print = print_limits,
};

/* A setting that is stored but has no effect would otherwise pass for a change. */
static void print_changed_limits(Command *command, const json_t *answer)
{
    print_limits(command, answer);
    const json_t *own = json_object_get(answer, "limits");
    const json_t *in_force = json_object_get(answer, "in_force");
    bool both_caps_hold = json_array_size(json_object_get(answer, "spend_caps")) > 1;
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        bool is_of_spend = row == &limit_rows[LIMIT_SPEND_CAP_MICROS] || row == &limit_rows[LIMIT_SPEND_PERIOD];
        if (!json_object_get(command->fields, row->name) || (is_of_spend && both_caps_hold) ||
            json_equal(json_object_get(own, row->name), json_object_get(in_force, row->name)))
            continue;
        AUTO_FREE char *title = field_title(row->name);
        AUTO_FREE char *value = cell_setting(in_force, row->name);
        notice("the ceiling holds, so the %s in force is %s", title, value);
    }
}

static int run_limits_set(Command *command)
{
    Error error;
    for (int i = 0; i < command->operand_count; i++)
        if (limit_store(command->fields, OF_WORKSPACE, command->operands[i], &error) < 0)
            exit_usage(command, "%s", error.message);
    spend_cap_confirm_limits(command);
    return verb_send(command);
}

const Verb verb_limits_set = {
    .name = "limits set",
    .operands = "NAME=VALUE...",
    .options = {REASON_OPTION(false)},
    .summary = "Change limits, all together and at once",
    .details =
        "A value is a number, a duration, a size, dollars or a word, as the limit needs. \"none\" lifts a limit,\n"
        "but max_network=none allows no network: its other words are listed and public.",
    .example = "deskctl limits set max_live_computers=4 max_ttl=2h spend_cap=5.00 max_states=none",
    .route = {"PATCH", .path = "/v1/limits"},
    .print = print_changed_limits,
    .run = run_limits_set,
};

static char *cell_used(const json_t *workspace, const char *field)
{
    return cell_plain(json_object_get(workspace, "used"), field);
}

const Verb verb_workspaces = {
    .name = "workspaces",
    .summary = "List workspaces",
    .example = "deskctl workspaces",
    .route = {"GET", .path = "/v1/workspaces"},
    .columns = {{"WORKSPACE", "name", cell_plain, LEFT},
                {"TIER", "tier", cell_plain, LEFT},
                {"WEIGHT", "weight", cell_plain, RIGHT},
                {"LIVE", "max_live_computers", cell_used, RIGHT},
                {"PAUSED", "max_paused", cell_used, RIGHT},
                {"WAITING", "waiting", cell_plain, RIGHT},
                {"CREDIT", "credit_micros", cell_micros, RIGHT},
                {"CREATED", "created_at", cell_time, LEFT},
                {"SUSPENDED", "suspended", cell_plain, LEFT},
                {"REASON", "suspended_reason", cell_plain, LEFT}},
};

/* clang-format off */
#define TERMS_OPTIONS \
    {"tier", VALUE_TEXT, "TIER", .help = "Where its ceilings come from; see deskctl tiers"}, \
    {"ceiling", VALUE_LIST, "NAME=VALUE", .field = "ceilings", .limits_of = OF_CEILINGS, \
     .help = "Override a ceiling, or give it back with \"tier\"; may be repeated"}, \
    {"weight", VALUE_INTEGER, "N", .help = "Its share of the queue"}, \
    {"credit", VALUE_MICROS, "DOLLARS", .field = "credit_micros", \
     .help = "The balance that pays for compute past its vCPU-second quotas"}
/* clang-format on */

static int run_create(Command *command)
{
    /* DESKD_WORKSPACE may already name the one that is about to exist. */
    command->client.workspace = NULL;
    return verb_send(command);
}

const Verb verb_workspace_create = {
    .name = "workspace create",
    .operands = "NAME",
    .options = {TERMS_OPTIONS, REASON_OPTION(false), IDEMPOTENCY_OPTION},
    .summary = "Create a workspace",
    .example = "deskctl workspace create acme --tier verified --ceiling spend_cap=50.00",
    .route = {"POST", .path = "/v1/workspaces"},
    .operands_to = {.value = "NAME", .field = "name"},
    .run = run_create,
};

static int run_set(Command *command)
{
    spend_cap_confirm_terms(command);
    return verb_send(command);
}

const Verb verb_workspace_set = {
    .name = "workspace set",
    .operands = "NAME",
    .options = {TERMS_OPTIONS, REASON_OPTION(true)},
    .summary = "Change a workspace's tier, ceilings, weight or credit",
    .details = "Ceilings are limits that its owners cannot pass. They are written as for limits set.",
    .example = "deskctl workspace set acme --ceiling max_live_computers=8 --credit 20.00 --reason 'paper deadline'",
    .route = {"PATCH", WORKSPACE, ""},
    .needs_a_change = true,
    .run = run_set,
};

const Verb verb_workspace_suspend = {
    .name = "workspace suspend",
    .operands = "NAME",
    .options = {REASON_OPTION(true)},
    .summary = "Close a workspace's desktops and refuse new ones",
    .details = "Its users see the reason. Its saved states are kept.",
    .example = "deskctl workspace suspend acme --reason 'runaway job'",
    .route = {"PATCH", WORKSPACE, ""},
    .defaults = "{\"suspended\": true}",
};

const Verb verb_workspace_resume = {
    .name = "workspace resume",
    .operands = "NAME",
    .options = {REASON_OPTION(true)},
    .summary = "Lift a suspension",
    .example = "deskctl workspace resume acme --reason 'job fixed'",
    .route = {"PATCH", WORKSPACE, ""},
    .defaults = "{\"suspended\": false}",
};

static char *ceiling_of(const json_t *tiers, size_t index, const LimitRow *row)
{
    return cell_setting(json_object_get(json_array_get(tiers, index), "ceilings"), row->name);
}

static bool any_has_ceiling(const json_t *tiers, const LimitRow *row)
{
    for (size_t i = 0; i < json_array_size(tiers); i++) {
        AUTO_FREE char *ceiling = ceiling_of(tiers, i, row);
        if (ceiling)
            return true;
    }
    return false;
}

/* A column for each tier. Limits that none has a ceiling for are left out. */
static void print_tiers(Command *command, const json_t *answer)
{
    const json_t *tiers = json_object_get(answer, "items");
    size_t count = MIN(json_array_size(tiers), TABLE_MAX_COLUMNS - 1);
    Table table = {.columns = count + 1};
    table_add(&table, "CEILING");
    for (size_t i = 0; i < count; i++) {
        table.right_aligned[i + 1] = true;
        table_take(&table, cell_plain(json_array_get(tiers, i), "name"));
    }
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        if (!any_has_ceiling(tiers, row))
            continue;
        table_take(&table, field_title(row->name));
        for (size_t i = 0; i < count; i++)
            table_take(&table, ceiling_of(tiers, i, row));
    }
    table_finish(&table, stdout);
}

const Verb verb_tiers = {
    .name = "tiers",
    .summary = "Show the ceilings of each tier",
    .example = "deskctl tiers",
    .route = {"GET", .path = "/v1/tiers"},
    .print = print_tiers,
};

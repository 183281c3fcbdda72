/* Desktops and saved states that exist: listing, showing, changing and closing them. */
#include "leases.h"
#include "values/network.h"

/* clang-format off */
#define STATUS_FILTER_OPTION {"status", VALUE_TEXT, "live|closed|all", .help = "Which to list (live)"}
#define LABEL_FILTER_OPTION \
    {"label", VALUE_PAIRS, "NAME=VALUE", .letter = 'l', .help = "Only those with this label; may be repeated"}
#define STATE_OPTIONS \
    {"name", VALUE_TEXT, "NAME", .help = "A name to know it by"}, \
    {"ttl", VALUE_LIFETIME, "DURATION|never", .help = "Delete it this long after it was saved"}
/* clang-format on */

/* The column for why a record closed has a title, and so is shown, only if closed ones were asked for. */
static const char *reason_title(Command *command)
{
    const char *status = field_text(command->fields, "status");
    return *status && !text_equal(status, "live") ? "REASON" : NULL;
}

static char *cell_status(const json_t *desktop, const char *field)
{
    bool is_frozen = *field_text(desktop, "frozen_cause") && text_equal(field_text(desktop, field), "running");
    return is_frozen ? text_new("frozen") : cell_plain(desktop, field);
}

static bool is_paused(const json_t *desktop)
{
    return text_equal(field_text(desktop, "status"), "paused");
}

static char *cell_pause_left(const json_t *desktop, const char *field)
{
    return is_paused(desktop) ? cell_time_left(desktop, field) : NULL;
}

static void print_desktops(Command *command, const json_t *answer)
{
    const json_t *desktops = json_object_get(answer, "items");
    bool any_is_paused = false;
    for (size_t i = 0; i < json_array_size(desktops); i++)
        any_is_paused |= is_paused(json_array_get(desktops, i));
    const Column pause_left = {any_is_paused ? "CLOSES IN" : NULL, "expires_at", cell_pause_left, RIGHT};
    const Column reason = {reason_title(command), "closed_reason", cell_plain, LEFT};
    const Column columns[] = {
        {"DESKTOP", "id", cell_plain, LEFT},
        {"STATUS", "status", cell_status, LEFT},
        {"IMAGE", "image", cell_plain, LEFT},
        {"PARENT", "parent", cell_plain, LEFT},
        {"AGE", "created_at", cell_age, RIGHT},
        {"LEFT", "expires_at", cell_lease_left, RIGHT},
        {"DISK", "disk_bytes", cell_bytes, RIGHT},
        {"LABELS", "labels", cell_labels, LEFT},
        reason.title ? reason : pause_left,
        reason.title ? pause_left : (Column){0},
        {0},
    };
    print_records(desktops, columns);
}

/* What closed last comes last, however early it began. */
static int run_list(Command *command)
{
    if (text_equal(field_text(command->fields, "status"), "closed"))
        json_object_set_new(command->fields, "order_by", json_string("closed_at"));
    return verb_send(command);
}

const Verb verb_list = {
    .name = "list",
    .options = {STATUS_FILTER_OPTION, LABEL_FILTER_OPTION, RUN_FILTER_OPTION},
    .summary = "List desktops",
    .details = "LEFT is how long each may still run. One that stays paused closes after CLOSES IN.",
    .example = "deskctl list --status all --label job=eval",
    .route = {"GET", .path = "/v1/desktops"},
    .print = print_desktops,
    .run = run_list,
};

static char *cell_pauses(const json_t *record, const char *field)
{
    return field_integer(record, field) > 0 ? cell_duration(record, field) : NULL;
}

/* Desktops and states share most fields, and those that a record lacks are left out. */
static const Column RECORD[] = {
    {"Id", "id", cell_plain, LEFT},
    {"Name", "name", cell_plain, LEFT},
    {"Workspace", "workspace", cell_plain, LEFT},
    {"Key", "key", cell_plain, LEFT},
    {"Status", "status", cell_plain, LEFT},
    {"Reason", "closed_reason", cell_plain, LEFT},
    {"Frozen", "frozen_reason", cell_plain, LEFT},
    {"Frozen since", "frozen_at", cell_time, LEFT},
    {"Pause cause", "pause_cause", cell_plain, LEFT},
    {"Paused since", "paused_at", cell_time, LEFT},
    {"Closes in", "expires_at", cell_pause_left, LEFT},
    {"Image", "image", cell_plain, LEFT},
    {"Image build", "image_id", cell_plain, LEFT},
    {"Parent", "parent", cell_plain, LEFT},
    {"Run", "run", cell_plain, LEFT},
    {"Task", "task", cell_plain, LEFT},
    {"Episode", "episode", cell_plain, LEFT},
    {"Records", "record", cell_plain, LEFT},
    {"Labels", "labels", cell_labels, LEFT},
    {"vCPUs", "vcpus", cell_plain, LEFT},
    {"Memory", "memory_mib", cell_mib, LEFT},
    {"Screen", "screen", cell_screen, LEFT},
    {"Size", "size_bytes", cell_bytes, LEFT},
    {"Ready copies", "ready", cell_plain, LEFT},
    {"Disk", "disk_bytes", cell_bytes, LEFT},
    {"Network", "network", cell_network, LEFT},
    {"Traffic", "network_bytes", cell_bytes, LEFT},
    {"Lifetime", "ttl", cell_duration, LEFT},
    {"Time left", "expires_at", cell_lease_left, LEFT},
    {"Past pauses", "paused_seconds", cell_pauses, LEFT},
    {"Idle timeout", "idle_timeout", cell_duration, LEFT},
    {"When idle", "on_idle", cell_plain, LEFT},
    {"Created", "created_at", cell_time, LEFT},
    {"Last used", "last_used_at", cell_time, LEFT},
    {"Expires", "expires_at", cell_time, LEFT},
    {"Closed", "closed_at", cell_time, LEFT},
    {0},
};

/* Also shows one that is gone. */
static int run_show(Command *command)
{
    AUTO_RESPONSE Response response = {0};
    int status = verb_try_peek(command, &response) ? STATUS_DONE : failure_report(command, response.json);
    if (status == STATUS_DONE && command->json)
        print_json(response.json);
    else if (status == STATUS_DONE)
        print_record(response.json, RECORD);
    else if (status == STATUS_GONE && !command->json)
        print_record(json_object_get(response.json, "details"), RECORD);
    return status;
}

const Verb verb_show = {
    .name = "show",
    .operands = "DESKTOP|STATE",
    .summary = "Show a record",
    .details = "Looking does not postpone an idle close or end a pause. A closed one is shown with its reason, and the "
               "exit status is 5.",
    .example = "deskctl show \"$id\"",
    .route = {"GET", DESKTOP | STATE, ""},
    .run = run_show,
};

const Verb verb_reset = {
    .name = "reset",
    .operands = "DESKTOP",
    .options = {{"state", VALUE_TEXT, "STATE", .help = "Go to this saved state instead"}},
    .summary = "Put a desktop back to how it began",
    .details = "It keeps its id, lease and slot.",
    .example = "deskctl reset \"$id\" --state \"$state\"",
    .route = {"POST", DESKTOP, "/reset"},
};

static void print_labels(Command *command, const json_t *record)
{
    json_t *labels = json_object_get(record, "labels");
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value)
        print_line("%s=%s", name, field_text(labels, name));
}

static int run_label(Command *command)
{
    const json_t *removed = json_object_get(command->settings, "remove");
    if (command->operand_count == 1 && !removed)
        exit_usage(command, "label needs NAME=VALUE or --remove NAME");
    json_t *changes = json_object();
    for (size_t i = 0; i < json_array_size(removed); i++)
        json_object_set_new(changes, json_string_value(json_array_get(removed, i)), json_null());
    json_object_update(changes, json_object_get(command->fields, "change_labels"));
    json_object_set_new(command->fields, "change_labels", changes);
    return verb_send(command);
}

const Verb verb_label = {
    .name = "label",
    .operands = "ID [NAME=VALUE...]",
    .options = {{"remove", VALUE_LIST, "NAME", .local = true, .help = "Remove this label; may be repeated"}},
    .summary = "Change the labels of a desktop or state",
    .details = "Labels that are not named stay. Prints those it then has.",
    .example = "deskctl label \"$id\" job=eval --remove draft",
    .route = {"PATCH", DESKTOP | STATE, ""},
    .operands_to = {.type = VALUE_PAIRS, .value = "the list of labels", .field = "change_labels"},
    .print = print_labels,
    .run = run_label,
};

static void print_closed_ids(Command *command, const json_t *answer)
{
    print_item_ids(command, answer);
    if (command->operand_count == 0 && json_array_size(json_object_get(answer, "items")) == 0)
        notice("no live desktop matches");
}

static int run_close(Command *command)
{
    bool by_label = json_object_get(command->fields, "label");
    if (by_label == (command->operand_count > 0))
        exit_usage(command, "close needs either desktop ids or --label");
    return by_label ? verb_send_to(command, (Route){"DELETE", .path = "/v1/desktops"}) : verb_send_each(command);
}

const Verb verb_close = {
    .name = "close",
    .operands = "[DESKTOP...]",
    .options = {LABEL_FILTER_OPTION},
    .summary = "Close desktops, by id or by label",
    .details = "With --label, prints the ids of those it closed.",
    .example = "deskctl close --label job=eval",
    .route = {"DELETE", DESKTOP, ""},
    .print = print_closed_ids,
    .run = run_close,
};

const Verb verb_save = {
    .name = "save",
    .operands = "DESKTOP",
    .options = {STATE_OPTIONS, LABEL_OPTION, IDEMPOTENCY_OPTION},
    .summary = "Save a desktop as a state and print the state's id",
    .details = "The desktop runs on. Without --ttl the state is kept until it is deleted, or for the workspace's "
               "max_state_ttl if it has one.",
    .example = "state=$(deskctl save \"$id\" --name logged-in --ttl 7d)",
    .route = {"POST", DESKTOP, "/save"},
    .print = print_lease_id,
};

static void print_states(Command *command, const json_t *answer)
{
    const Column columns[] = {
        {"STATE", "id", cell_plain, LEFT},
        {"NAME", "name", cell_plain, LEFT},
        {"STATUS", "status", cell_plain, LEFT},
        {"IMAGE", "image", cell_plain, LEFT},
        {"SIZE", "size_bytes", cell_bytes, RIGHT},
        {"AGE", "created_at", cell_age, RIGHT},
        {"LEFT", "expires_at", cell_time_left, RIGHT},
        {"READY", "ready", cell_plain, RIGHT},
        {"LABELS", "labels", cell_labels, LEFT},
        {reason_title(command), "closed_reason", cell_plain, LEFT},
        {0},
    };
    print_records(json_object_get(answer, "items"), columns);
}

const Verb verb_states = {
    .name = "states",
    .options = {STATUS_FILTER_OPTION, LABEL_FILTER_OPTION},
    .summary = "List saved states",
    .example = "deskctl states --label job=eval",
    .route = {"GET", .path = "/v1/states"},
    .print = print_states,
    .run = run_list,
};

const Verb verb_state_show = {
    .name = "state show",
    .operands = "STATE",
    .summary = "Show a state's record",
    .example = "deskctl state show \"$state\"",
    .route = {"GET", STATE, ""},
    .run = run_show,
};

const Verb verb_state_set = {
    .name = "state set",
    .operands = "STATE",
    .options = {STATE_OPTIONS, READY_OPTION(false)},
    .summary = "Change a state's name, lifetime or ready copies",
    .details = "Its labels are changed with deskctl label.",
    .example = "deskctl state set \"$state\" --name baseline --ttl never",
    .route = {"PATCH", STATE, ""},
    .needs_a_change = true,
    .print = notice_if_cut,
};

const Verb verb_state_delete = {
    .name = "state delete",
    .operands = "STATE...",
    .summary = "Delete saved states",
    .details = "Nothing that was made from them is harmed.",
    .example = "deskctl state delete \"$state\"",
    .route = {"DELETE", STATE, ""},
    .run = verb_send_each,
};

/* The daemon as a whole: its health, config, switches and backup. */
#include "values/quantity.h"
#include "verb.h"

static int run_status(Command *command)
{
    json_auto_t *health = verb_fetch(command, command->verb->route);
    verb_print(command, health);
    return text_equal(field_text(health, "status"), "ok") ? STATUS_DONE : STATUS_FAILED;
}

static void print_hindrances(Command *command, const json_t *health)
{
    print_stops(command, health);
    const json_t *refusals = json_object_get(health, "rate_refusals");
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        const json_t *refusal = json_array_get(refusals, i);
        AUTO_FREE char *text = cell_rate_refusal(refusal, "last_at");
        print_line("Too fast: %s. Slow down, or %s.", text, field_text(refusal, "fix"));
    }
}

static char *cell_aside(const json_t *health, const char *field)
{
    char *count = cell_plain(health, field);
    return count ? cell_append(count, ", ", "which the database does not name. See: deskctl aside") : NULL;
}

const Verb verb_status = {
    .name = "status",
    .summary = "Show the daemon's health and capacity",
    .details = "Names the setting that bounds the number of desktops, and any rate that has refused requests in the "
               "last hour. Exits 1 unless the status is ok.",
    .example = "deskctl status",
    .route = {"GET", .path = "/v1/health"},
    .columns = {{"Status", "status", cell_plain, LEFT},
                {"Problem", "problem", cell_plain, LEFT},
                {"Version", "version", cell_plain, LEFT},
                {"Accelerator", "accel", cell_plain, LEFT},
                {"Desktops", "capacity", cell_share, LEFT},
                {"On this host", "host_bound", cell_bound, LEFT},
                {"For you", "caller_bound", cell_bound, LEFT},
                {"Paused", "paused", cell_share, LEFT},
                {"States", "states", cell_share, LEFT},
                {"Set aside", "set_aside", cell_aside, LEFT}},
    .one_record = true,
    .print = print_hindrances,
    .run = run_status,
};

const Verb verb_reload = {
    .name = "reload",
    .summary = "Have the daemon read its config again",
    .details = "Touches no desktop. After a mistake in the file the old config holds, and this names the line.",
    .example = "deskctl reload",
    .route = {"POST", .path = "/v1/host/reload"},
};

static char *cell_cap(const json_t *switches, const char *field)
{
    char *cap = cell_micros(switches, field);
    return cap ? cell_append(cap, " a ", "%s", field_text(switches, "host_spend_period")) : text_new("none");
}

static char *cell_used(const json_t *switches, const char *field)
{
    const json_t *used = json_object_get(switches, "used");
    char *text = cell_micros(used, field);
    if (!json_is_integer(json_object_get(switches, field)))
        return text;
    AUTO_FREE char *meter = meter_format(field_integer(used, field), field_integer(switches, field));
    return cell_append(text, "  ", "%s", meter);
}

static void print_switches(Command *command, const json_t *switches)
{
    static const Column SWITCHES[] = {
        {"Admission", "admission", cell_plain, LEFT},
        {"Workspaces are told", "admission_reason", cell_plain, LEFT},
        {"Host spend cap", "host_spend_cap_micros", cell_cap, LEFT},
        {"Spent and reserved", "host_spend_cap_micros", cell_used, LEFT},
        {"Resets in", "resets_at", cell_time_left, LEFT},
        {0},
    };
    print_record(switches, SWITCHES);
    print_money_note(command, switches);
}

const Verb verb_switches = {
    .name = "switches",
    .summary = "Show who may start desktops, and the host's spend cap",
    .example = "deskctl switches",
    .route = {"GET", .path = "/v1/switches"},
    .print = print_switches,
};

const Verb verb_switches_set = {
    .name = "switches set",
    .options = {{"admission", VALUE_TEXT, "all|internal|none", .help = "Who may start desktops; internal is that tier"},
                {"spend-cap", VALUE_SPEND_CAP, "DOLLARS", .field = "host_spend_cap_micros",
                 .help = "A cap for the whole host, or none"},
                {"spend-period", VALUE_TEXT, "month|day", .field = "host_spend_period", .help = "The cap's UTC period"},
                REASON_OPTION(true)},
    .summary = "Stop or allow new starts on the host",
    .details = "Closes nothing. The spend cap does not hold for the tier internal.\n"
               "The workspaces that --admission stops are told the reason.",
    .example = "deskctl switches set --admission none --reason 'kernel upgrade'",
    .route = {"PATCH", .path = "/v1/switches"},
    .needs_a_change = true,
    .print = print_switches,
};

static int run_backup(Command *command)
{
    const SavedFile file = {command->operands[0], .mode = 0600, .durable = true};
    json_decref(api_fetch_file(command, "/v1/backup", NULL, &file));
    return STATUS_DONE;
}

const Verb verb_backup = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Write a consistent copy of the database",
    .details =
        "The daemon runs on. The copy has the ledger, workspaces and keys, but not the contents of saved states.",
    .example = "deskctl backup /var/backups/deskd.db",
    .run = run_backup,
};

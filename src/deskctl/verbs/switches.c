#include <deskd/memory.h>
#include <deskd/text.h>

#include "api.h"
#include "options.h"
#include "quantity.h"

#define ROUTE "/v1/switches"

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

static void print_switches(const Command *command, const json_t *switches)
{
    static const Column SWITCHES[] = {
        {"Admission", "admission", cell_plain, LEFT},
        {"Host spend cap", "host_spend_cap_micros", cell_cap, LEFT},
        {"Spent and reserved", "host_spend_cap_micros", cell_used, LEFT},
        {"Resets in", "resets_at", cell_time_left, LEFT},
        {0},
    };
    print_record(switches, SWITCHES);
    print_line("Money is " COST_NOTICE ".");
}

static int run_show(Command *command)
{
    return api_show(command, "GET", ROUTE, print_switches);
}

const Verb verb_switches = {
    .name = "switches",
    .summary = "Show who may start desktops, and the host's spend cap",
    .example = "deskctl switches",
    .run = run_show,
};

static int run_set(Command *command)
{
    if (json_object_size(command->fields) == 1)
        return fail_usage(command, "switches set needs --admission, --spend-cap or --spend-period");
    return api_show(command, "PATCH", ROUTE, print_switches);
}

static const Option SET_OPTIONS[] = {
    {.name = "admission",
     .value = "all|internal|none",
     .field = "admission",
     .help = "Who may start desktops; internal is that tier"},
    {.name = "spend-cap",
     .type = VALUE_SPEND_CAP,
     .value = "DOLLARS",
     .field = "host_spend_cap_micros",
     .help = "A cap for the whole host, or none"},
    {.name = "spend-period", .value = "month|day", .field = "host_spend_period", .help = "The cap's UTC period"},
    REASON_OPTION(true),
    {0},
};

const Verb verb_switches_set = {
    .name = "switches set",
    .options = {SET_OPTIONS},
    .summary = "Stop or allow new starts on the host",
    .details = "Closes nothing. The spend cap does not hold for the tier internal.",
    .example = "deskctl switches set --admission none --reason 'kernel upgrade'",
    .run = run_set,
};

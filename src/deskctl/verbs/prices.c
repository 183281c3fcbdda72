#include <deskd/text.h>

#include "resource.h"

static void print_prices(const Command *command, const json_t *prices)
{
    static const Column PRICES[] = {
        {"Version", "version", cell_plain, LEFT},
        {"Since", "effective_at", cell_time, LEFT},
        {"Desktop hour", "desktop_hour_micros", cell_micros, LEFT},
        {"vCPU second", "vcpu_second_nanos", cell_nanos, LEFT},
        {"GiB second", "gib_second_nanos", cell_nanos, LEFT},
        {"State hour", "state_hour_micros", cell_micros, LEFT},
        {"Standard desktop hour", "standard_desktop_hour_micros", cell_micros, LEFT},
        {"Host hour", "host_hour_micros", cell_micros, LEFT},
        {0},
    };
    print_record(prices, PRICES);
    print_line("These rates give " COST_NOTICE ".");
}

static const Option SHOW_OPTIONS[] = {
    {.name = "price-version",
     .type = VALUE_INTEGER,
     .value = "N",
     .help = "Show this version, such as a ledger row names"},
    {0},
};

static int run_show(Command *command)
{
    char route[ROUTE_SIZE] = "/v1/prices";
    const json_t *version = json_object_get(command->settings, "price-version");
    if (version)
        TEXT_FORMAT(route, "/v1/prices/%" JSON_INTEGER_FORMAT, json_integer_value(version));
    return api_show(command, "GET", route, print_prices);
}

const Verb verb_prices = {
    .name = "prices",
    .options = {SHOW_OPTIONS},
    .summary = "Show the rates that cost is measured with",
    .example = "deskctl prices",
    .run = run_show,
};

static int run_set(Command *command)
{
    size_t count = json_object_size(command->fields);
    if (count == 0 || (count > 1 && json_object_get(command->fields, "host_hour_micros")))
        return fail_usage(command, "prices set needs either --host-hour alone or single rates");
    return api_show(command, "PATCH", "/v1/prices", print_prices);
}

static const Option SET_OPTIONS[] = {
    {.name = "host-hour",
     .type = VALUE_MICROS,
     .value = "DOLLARS",
     .field = "host_hour_micros",
     .help = "Derive the rates from what an hour of this host costs"},
    {.name = "desktop-hour",
     .type = VALUE_MICROS,
     .value = "DOLLARS",
     .field = "desktop_hour_micros",
     .help = "An hour of a desktop, beside its vCPUs and memory"},
    {.name = "vcpu-second",
     .type = VALUE_NANOS,
     .value = "DOLLARS",
     .field = "vcpu_second_nanos",
     .help = "A second of one vCPU"},
    {.name = "gib-second",
     .type = VALUE_NANOS,
     .value = "DOLLARS",
     .field = "gib_second_nanos",
     .help = "A second of one GiB of memory"},
    {.name = "state-hour",
     .type = VALUE_MICROS,
     .value = "DOLLARS",
     .field = "state_hour_micros",
     .help = "An hour of a saved state"},
    {0},
};

const Verb verb_prices_set = {
    .name = "prices set",
    .options = {SET_OPTIONS},
    .summary = "Make a new price version",
    .details = "A rate that is left out keeps its value. Rows already in the ledger never change.",
    .example = "deskctl prices set --host-hour 2.00",
    .run = run_set,
};

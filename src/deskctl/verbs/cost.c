/* Measured cost: summed, row by row, and the prices that it is measured with. */
#include <ctype.h>
#include <string.h>

#include "values/quantity.h"
#include "verb.h"

/* clang-format off */
#define PERIOD_OPTIONS \
    {"from", VALUE_TIME, "TIME", .help = "Start at this UTC date or RFC 3339 time"}, \
    {"to", VALUE_TIME, "TIME", .help = "End just before this one"}
/* clang-format on */

static const Column FIGURES[] = {
    {"DESKTOP-S", "desktop_seconds", cell_decimal, RIGHT},
    {"STATE-S", "state_seconds", cell_decimal, RIGHT},
    {"IMAGE-S", "image_seconds", cell_decimal, RIGHT},
    {"PAUSED-S", "paused_seconds", cell_decimal, RIGHT},
    {"VCPU-S", "vcpu_seconds", cell_decimal, RIGHT},
    {"GIB-S", "gib_seconds", cell_decimal, RIGHT},
    {"NETWORK", "network_bytes", cell_bytes, RIGHT},
    {"COST", "amount_micros", cell_amount, RIGHT},
    {0},
};

static void print_groups(const char *group_by, const json_t *items)
{
    AUTO_FREE char *fields = text_new("%s", group_by);
    AUTO_FREE char *titles = text_new("%s", group_by);
    for (char *at = titles; *at; at++)
        *at = (char)(*at == ',' ? '\0' : toupper((unsigned char)*at));

    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0;
    for (char *rest = fields; rest && count + 2 <= ARRAY_LENGTH(columns) - ARRAY_LENGTH(FIGURES);) {
        const char *field = strsep(&rest, ",");
        columns[count++] = (Column){titles + (field - fields), field, cell_plain, LEFT};
        if (text_equal(field, "run"))
            columns[count++] = (Column){"RUN NAME", "run_name", cell_plain, LEFT};
        if (text_equal(field, "key"))
            columns[count++] = (Column){"KEY NAME", "key_name", cell_plain, LEFT};
    }
    memcpy(columns + count, FIGURES, sizeof(FIGURES));
    print_records(items, columns);
}

static void print_usage(Command *command, const json_t *answer)
{
    json_t *total = json_object_get(answer, "total");
    const char *group_by = field_text(command->fields, "group_by");
    if (*group_by) {
        print_groups(group_by, json_object_get(answer, "items"));
    } else {
        json_auto_t *only_total = json_pack("[O?]", total);
        print_records(only_total, FIGURES);
    }
    AUTO_FREE char *amount = money_format(field_integer(total, "amount_micros"), MICROS, CENTS);
    putchar('\n');
    print_line("Total " COST_NOTICE " from %.19sZ to %.19sZ: %s", field_text(answer, "from"), field_text(answer, "to"),
               amount);
}

static void print_csv(const Response *csv)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(csv->bytes, 1, csv->size, stdout);
        return;
    }
    char *rest;
    for (char *line = strtok_r(csv->bytes, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        print_line("%s", line);
}

static int run_usage(Command *command)
{
    if (!command_has(command, "csv"))
        return verb_send(command);
    if (command->json)
        exit_usage(command, "give --csv or --json, not both");

    json_object_set_new(command->fields, "format", json_string("csv"));
    AUTO_RESPONSE Response csv = {0};
    api_transfer(command, "GET", command->verb->route.path, command->fields, NULL, &csv);
    print_csv(&csv);
    notice("amount_micros is " COST_NOTICE);
    return STATUS_DONE;
}

const Verb verb_usage = {
    .name = "usage",
    .options = {{"group-by", VALUE_WORDS, "GROUP,...", .field = "group_by",
                 .help = "Any of day, resource, image, run, key, workspace, label:NAME"},
                {"csv", VALUE_FLAG, .local = true, .help = "Print CSV"},
                PERIOD_OPTIONS},
    .summary = "Sum up " COST_NOTICE,
    .details = "Covers this UTC month unless told otherwise, up to the present moment.",
    .example = "deskctl usage --group-by day,label:job --from 2026-01-01",
    .route = {"GET", .path = "/v1/usage"},
    .print = print_usage,
    .run = run_usage,
};

static char *cell_milliseconds(const json_t *row, const char *field)
{
    return text_new("%.3f", (double)field_integer(row, field) / 1000);
}

static void print_ledger_total(Command *command, const json_t *answer)
{
    const json_t *rows = json_object_get(answer, "items");
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += field_integer(json_array_get(rows, i), "amount_micros");
    AUTO_FREE char *amount = money_format(total, MICROS, CENTS);
    putchar('\n');
    print_line("Total " COST_NOTICE " of these rows: %s", amount);
}

const Verb verb_ledger = {
    .name = "ledger",
    .options = {{"resource", VALUE_TEXT, "ID", .help = "Only the rows of this desktop or state"}, PERIOD_OPTIONS},
    .summary = "List the ledger's rows",
    .details = "Each desktop and state has a row for every UTC minute of its life, written when that part ends.",
    .example = "deskctl ledger --resource \"$id\"",
    .route = {"GET", .path = "/v1/ledger"},
    .columns = {{"START", "start", cell_plain, LEFT},
                {"KIND", "kind", cell_plain, LEFT},
                {"RESOURCE", "resource", cell_plain, LEFT},
                {"IMAGE", "image", cell_plain, LEFT},
                {"SECONDS", "milliseconds", cell_milliseconds, RIGHT},
                {"VCPUS", "vcpus", cell_plain, RIGHT},
                {"MEMORY", "memory_mib", cell_mib, RIGHT},
                {"PRICES", "price_version", cell_plain, RIGHT},
                {"COST", "amount_micros", cell_amount, RIGHT},
                {"REASON", "reason", cell_plain, LEFT}},
    .print = print_ledger_total,
};

static void print_adjustment(Command *command, const json_t *row)
{
    AUTO_FREE char *amount = cell_micros(row, "amount_micros");
    print_line("Adjusted the " COST_NOTICE " of workspace \"%s\" by %s at %.19sZ.", field_text(row, "workspace"),
               amount, field_text(row, "start"));
}

const Verb verb_ledger_adjust = {
    .name = "ledger adjust",
    .options = {{"amount", VALUE_SIGNED_MICROS, "DOLLARS", .field = "amount_micros", .required = true,
                 .help = "What to add; negative for a refund"},
                {"resource", VALUE_TEXT, "ID", .help = "The desktop or state that it is about"},
                {"at", VALUE_TIME, "TIME", .field = "effective_at", .help = "When it counts (now)"},
                REASON_OPTION(true),
                IDEMPOTENCY_OPTION},
    .summary = "Add a row, such as a refund",
    .details = "It counts toward its period's spend. No row is ever changed: undo a mistake with another.",
    .example = "deskctl ledger adjust --workspace acme --amount -1.50 --reason 'host outage'",
    .route = {"POST", .path = "/v1/ledger/adjustments"},
    .print = print_adjustment,
};

static void print_prices(Command *command, const json_t *prices)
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

static void print_history(Command *command)
{
    static const Column VERSIONS[] = {
        {"VERSION", "version", cell_plain, RIGHT},
        {"SINCE", "effective_at", cell_time, LEFT},
        {"STANDARD DESKTOP HOUR", "standard_desktop_hour_micros", cell_micros, RIGHT},
        {"STATE HOUR", "state_hour_micros", cell_micros, RIGHT},
        {"VCPU SECOND", "vcpu_second_nanos", cell_nanos, RIGHT},
        {"GIB SECOND", "gib_second_nanos", cell_nanos, RIGHT},
        {"DESKTOP HOUR", "desktop_hour_micros", cell_micros, RIGHT},
        {0},
    };
    json_auto_t *versions = verb_fetch(command, (Route){"GET", .path = "/v1/price-versions"});
    if (command->json) {
        print_json(versions);
        return;
    }
    print_records(json_object_get(versions, "items"), VERSIONS);
    print_money_note(command, versions);
}

static int run_prices(Command *command)
{
    if (command_has(command, "history")) {
        if (command_has(command, "price-version"))
            exit_usage(command, "give --history or --price-version, not both");
        print_history(command);
        return STATUS_DONE;
    }
    AUTO_FREE char *version = cell_plain(command->settings, "price-version");
    AUTO_FREE char *path = version ? text_new("/v1/prices/%s", version) : text_new("/v1/prices");
    return verb_send_to(command, (Route){"GET", .path = path});
}

const Verb verb_prices = {
    .name = "prices",
    .options = {{"price-version", VALUE_INTEGER, "N", .local = true,
                 .help = "Show this version, such as a ledger row names"},
                {"history", VALUE_FLAG, .local = true, .help = "List every version"}},
    .summary = "Show the rates that cost is measured with",
    .example = "deskctl prices",
    .print = print_prices,
    .run = run_prices,
};

static int run_prices_set(Command *command)
{
    size_t count = json_object_size(command->fields);
    if (count == 0 || (count > 1 && json_object_get(command->fields, "host_hour_micros")))
        exit_usage(command, "prices set needs either --host-hour alone or single rates");
    json_auto_t *before = api_fetch(command, "GET", "/v1/prices", NULL);
    json_auto_t *after = verb_fetch(command, command->verb->route);
    verb_print(command, after);
    if (field_integer(after, "version") == field_integer(before, "version"))
        notice("these prices were in force already, so nothing changed");
    return STATUS_DONE;
}

const Verb verb_prices_set = {
    .name = "prices set",
    .options = {{"host-hour", VALUE_MICROS, "DOLLARS", .field = "host_hour_micros",
                 .help = "Derive the rates from what an hour of this host costs"},
                {"desktop-hour", VALUE_MICROS, "DOLLARS", .field = "desktop_hour_micros",
                 .help = "An hour of a desktop, beside its vCPUs and memory"},
                {"vcpu-second", VALUE_NANOS, "DOLLARS", .field = "vcpu_second_nanos", .help = "A second of one vCPU"},
                {"gib-second", VALUE_NANOS, "DOLLARS", .field = "gib_second_nanos",
                 .help = "A second of one GiB of memory"},
                {"state-hour", VALUE_MICROS, "DOLLARS", .field = "state_hour_micros",
                 .help = "An hour of a saved state"}},
    .summary = "Make a new price version",
    .details = "A rate that is left out keeps its value. Rows already in the ledger never change.\n"
               "Every workspace is told.",
    .example = "deskctl prices set --host-hour 2.00",
    .route = {"PATCH", .path = "/v1/prices"},
    .print = print_prices,
    .run = run_prices_set,
};

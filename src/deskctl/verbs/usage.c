/* Measured cost: summed, and row by row. */
#include <ctype.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "api.h"
#include "arguments.h"
#include "options.h"
#include "quantity.h"

static const Option PERIOD_OPTIONS[] = {
    {.name = "from",
     .type = VALUE_TIME,
     .value = "TIME",
     .field = "from",
     .help = "Start at this UTC date or RFC 3339 time"},
    {.name = "to", .type = VALUE_TIME, .value = "TIME", .field = "to", .help = "End just before this one"},
    {0},
};

static const Column FIGURES[] = {
    {"DESKTOP-S", "desktop_seconds", cell_decimal, RIGHT}, {"STATE-S", "state_seconds", cell_decimal, RIGHT},
    {"VCPU-S", "vcpu_seconds", cell_decimal, RIGHT},       {"GIB-S", "gib_seconds", cell_decimal, RIGHT},
    {"COST", "amount_micros", cell_amount, RIGHT},         {0},
};

static void print_groups(const char *group_by, const json_t *items)
{
    AUTO_FREE char *fields = text_new("%s", group_by);
    AUTO_FREE char *titles = text_new("%s", group_by);
    for (char *at = titles; *at; at++)
        *at = (char)(*at == ',' ? '\0' : toupper((unsigned char)*at));

    Column columns[TABLE_MAX_COLUMNS];
    size_t count = 0;
    for (char *rest = fields; rest && count < ARRAY_LENGTH(columns) - ARRAY_LENGTH(FIGURES); count++) {
        const char *field = strsep(&rest, ",");
        columns[count] = (Column){titles + (field - fields), field, cell_plain, LEFT};
    }
    memcpy(columns + count, FIGURES, sizeof(FIGURES));
    print_records(items, columns);
}

static void print_usage(const Command *command, const json_t *answer)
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
        return api_show(command, "GET", "/v1/usage", print_usage);
    if (command->json)
        return fail_usage(command, "give --csv or --json, not both");

    json_object_set_new(command->fields, "format", json_string("csv"));
    AUTO_RESPONSE Response csv = {0};
    int status = api_fetch_bytes(command, "GET", "/v1/usage", command->fields, &csv);
    if (status == STATUS_DONE) {
        print_csv(&csv);
        notice("amount_micros is " COST_NOTICE);
    }
    return status;
}

static const Option USAGE_OPTIONS[] = {
    {.name = "group-by",
     .type = VALUE_WORDS,
     .value = "GROUP,...",
     .field = "group_by",
     .help = "Any of day, resource, image, run, key, workspace, label:NAME"},
    {.name = "csv", .type = VALUE_FLAG, .help = "Print CSV"},
    {0},
};

const Verb verb_usage = {
    .name = "usage",
    .options = {USAGE_OPTIONS, PERIOD_OPTIONS},
    .summary = "Sum up " COST_NOTICE,
    .details = "Covers this UTC month unless told otherwise, up to the present moment.",
    .example = "deskctl usage --group-by day,label:job --from 2026-01-01",
    .run = run_usage,
};

static char *cell_milliseconds(const json_t *row, const char *field)
{
    return text_new("%.3f", (double)field_integer(row, field) / 1000);
}

static void print_ledger(const Command *command, const json_t *answer)
{
    static const Column COLUMNS[] = {
        {"START", "start", cell_plain, LEFT},
        {"KIND", "kind", cell_plain, LEFT},
        {"RESOURCE", "resource", cell_plain, LEFT},
        {"IMAGE", "image", cell_plain, LEFT},
        {"SECONDS", "milliseconds", cell_milliseconds, RIGHT},
        {"VCPUS", "vcpus", cell_plain, RIGHT},
        {"MEMORY", "memory_mib", cell_mib, RIGHT},
        {"PRICES", "price_version", cell_plain, RIGHT},
        {"COST", "amount_micros", cell_amount, RIGHT},
        {"REASON", "reason", cell_plain, LEFT},
        {0},
    };
    const json_t *rows = json_object_get(answer, "items");
    print_records(rows, COLUMNS);

    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += field_integer(json_array_get(rows, i), "amount_micros");
    AUTO_FREE char *amount = money_format(total, MICROS, CENTS);
    putchar('\n');
    print_line("Total " COST_NOTICE " of these rows: %s", amount);
}

static int run_ledger(Command *command)
{
    return api_show(command, "GET", "/v1/ledger", print_ledger);
}

static const Option LEDGER_OPTIONS[] = {
    {.name = "resource", .value = "ID", .field = "resource", .help = "Only the rows of this desktop or state"},
    {0},
};

const Verb verb_ledger = {
    .name = "ledger",
    .options = {LEDGER_OPTIONS, PERIOD_OPTIONS},
    .summary = "List the ledger's rows",
    .details = "Each desktop and state has a row for every UTC minute of its life, written when that part ends.",
    .example = "deskctl ledger --resource \"$id\"",
    .run = run_ledger,
};

static void print_adjustment(const Command *command, const json_t *row)
{
    AUTO_FREE char *amount = cell_micros(row, "amount_micros");
    print_line("Adjusted the " COST_NOTICE " of workspace \"%s\" by %s at %.19sZ.", field_text(row, "workspace"),
               amount, field_text(row, "start"));
}

static int run_adjust(Command *command)
{
    return api_show(command, "POST", "/v1/ledger/adjustments", print_adjustment);
}

static const Option ADJUST_OPTIONS[] = {
    {.name = "amount",
     .type = VALUE_SIGNED_MICROS,
     .value = "DOLLARS",
     .field = "amount_micros",
     .help = "What to add; negative for a refund",
     .required = true},
    {.name = "resource", .value = "ID", .field = "resource", .help = "The desktop or state that it is about"},
    {.name = "at", .type = VALUE_TIME, .value = "TIME", .field = "effective_at", .help = "When it counts (now)"},
    REASON_OPTION(true),
    IDEMPOTENCY_OPTION,
    {0},
};

const Verb verb_ledger_adjust = {
    .name = "ledger adjust",
    .options = {ADJUST_OPTIONS},
    .summary = "Add a row, such as a refund",
    .details = "It counts toward its period's spend. No row is ever changed: undo a mistake with another.",
    .example = "deskctl ledger adjust --workspace acme --amount -1.50 --reason 'host outage'",
    .run = run_adjust,
};

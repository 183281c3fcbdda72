/* What a desktop may reach, and what it has tried to. */
#include "values/network.h"

#include "verb.h"

/* People may expect --allow to add a rule, so a change also says what it replaced. */
static int run_network(Command *command)
{
    json_auto_t *before = verb_peek(command);
    if (!json_object_get(command->fields, "network")) {
        verb_print(command, before);
        return STATUS_DONE;
    }
    json_auto_t *after = verb_fetch(command, command->verb->route);
    verb_print(command, after);
    AUTO_FREE char *replaced = cell_network(before, "network");
    if (replaced && !json_equal(json_object_get(before, "network"), json_object_get(after, "network")))
        notice("this replaces the network that it had: %s", replaced);
    return STATUS_DONE;
}

const Verb verb_network = {
    .name = "network",
    .operands = "DESKTOP",
    .options = {NETWORK_OPTIONS},
    .summary = "Show or replace what a desktop may reach",
    .details = "The options replace the whole network at once: to add a rule, repeat the others.\n"
               "A RULE is example.com, *.example.com, an address or a range, with an optional :PORT.",
    .example = "deskctl network \"$id\" --allow 'example.com,*.example.com' --deny ads.example.com",
    .route = {"PATCH", DESKTOP, ""},
    .columns = {{"Network", "network", cell_network, LEFT}, {"Traffic", "network_bytes", cell_bytes, LEFT}},
    .one_record = true,
    .run = run_network,
};

static char *cell_result(const json_t *connection, const char *field)
{
    if (!field_is_true(connection, field))
        return text_new("refused");
    return text_new("%s", *field_text(connection, "code") ? "failed" : "allowed");
}

static char *cell_port(const json_t *connection, const char *field)
{
    return field_integer(connection, field) > 0 ? cell_plain(connection, field) : NULL;
}

/* The sentences are too long for a column, and most rows share one. */
static void print_reasons(Command *command, const json_t *answer)
{
    const json_t *connections = json_object_get(answer, "items");
    json_auto_t *shown = json_object();
    for (size_t i = 0; i < json_array_size(connections); i++) {
        const json_t *connection = json_array_get(connections, i);
        const char *code = field_text(connection, "code");
        if (!*code || json_object_get(shown, code))
            continue;
        if (json_object_size(shown) == 0)
            putchar('\n');
        print_line("%s: %s", code, field_text(connection, "reason"));
        json_object_set_new(shown, code, json_true());
    }
}

/* With --limit, the first page is all that was asked for. */
static int run_connections(Command *command)
{
    if (!json_object_get(command->fields, "limit"))
        return verb_send(command);
    AUTO_FREE char *path = verb_path(command, command->verb->route);
    json_auto_t *page = api_fetch(command, "GET", path, command->fields);
    verb_print(command, page);
    return STATUS_DONE;
}

const Verb verb_connections = {
    .name = "connections",
    .operands = "DESKTOP",
    .options = {{"limit", VALUE_INTEGER, "N", .letter = 'n', .help = "Only the latest N"}},
    .summary = "List what a desktop tried to reach, and why it could not",
    .details = "The newest is first, and port 53 is a lookup of the name. Looking does not postpone an idle close.",
    .example = "deskctl connections \"$id\" --limit 20",
    .route = {"GET", DESKTOP, "/connections"},
    .columns = {{"TIME", "at", cell_time, LEFT},
                {"HOST", "host", cell_plain, LEFT},
                {"PORT", "port", cell_port, RIGHT},
                {"RESULT", "allowed", cell_result, LEFT},
                {"OUT", "bytes_out", cell_bytes, RIGHT},
                {"IN", "bytes_in", cell_bytes, RIGHT},
                {"REASON", "code", cell_plain, LEFT}},
    .print = print_reasons,
    .run = run_connections,
};

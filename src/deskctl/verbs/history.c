/* What has happened: events, and the audit. */
#include <inttypes.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "arguments.h"
#include "limit_value.h"
#include "lines.h"

#define EVENTS_ROUTE "/v1/events"

static const Option AFTER_OPTIONS[] = {
    {.name = "after",
     .type = VALUE_INTEGER,
     .value = "NUMBER",
     .field = "after",
     .help = "Begin after the one with this number"},
    {0},
};

/* An event's own fields vary with its type, so they are shown as they come, with its sentence last. */
static char *describe_event(json_t *event)
{
    static const char *const SHOWN_APART[] = {"id",      "at",     "workspace", "type", "resource", "kind",
                                              "message", "method", "route",     "note", NULL};
    char *text = cell_plain(event, "resource");
    const char *name;
    json_t *value;
    json_object_foreach (event, name, value) {
        AUTO_FREE char *shown = json_is_object(value) || json_is_array(value) ? NULL : cell_plain(event, name);
        if (shown && text_index(SHOWN_APART, name) < 0)
            text = cell_append(text, " ", strchr(shown, ' ') ? "%s=\"%s\"" : "%s=%s", name, shown);
    }
    const char *message = field_text(event, "message");
    return *message ? cell_append(text, ": ", "%s", message) : text;
}

static void print_event(json_t *event)
{
    AUTO_FREE char *details = describe_event(event);
    AUTO_FREE char *workspace = cell_plain(event, "workspace");
    print_line("%" PRId64 "  %.19sZ  %s  %-8s  %s", field_integer(event, "id"), field_text(event, "at"),
               workspace ? workspace : "-", field_text(event, "type"), details ? details : "");
}

static void print_events(const Command *command, const json_t *answer)
{
    const json_t *events = json_object_get(answer, "items");
    for (size_t i = 0; i < json_array_size(events); i++)
        print_event(json_array_get(events, i));
}

/* Keeps `after` at the last event shown, so that a request that is sent again resumes there. */
static bool take_line(void *context, const char *line)
{
    Command *command = context;
    command->patience = WAITS_OUT_RESTARTS;
    int64_t start;
    if (strncmp(line, "id: ", 4) == 0 && text_to_integer(line + 4, 0, INT64_MAX, &start))
        json_object_update_missing_new(command->fields, json_pack("{sI}", "after", (json_int_t)start));

    json_auto_t *event = strncmp(line, "data: ", 6) == 0 ? json_loads(line + 6, JSON_ALLOW_NUL, NULL) : NULL;
    if (!event)
        return true;
    if (command->json)
        print_json(event);
    else
        print_event(event);
    json_object_set(command->fields, "after", json_object_get(event, "id"));
    return fflush(stdout) == 0;
}

static int run_events(Command *command)
{
    if (!command_has(command, "follow")) {
        json_object_set_new(command->fields, "follow", json_false());
        return api_show(command, "GET", EVENTS_ROUTE, print_events);
    }
    command->patience = WAITS_OUT_RATES;
    int status;
    while ((status = lines_fetch(command, "GET", EVENTS_ROUTE, "text/event-stream", take_line, command)) == STATUS_DONE)
        sleep(1);
    return status;
}

static const Option EVENTS_OPTIONS[] = {
    {.name = "follow",
     .letter = 'f',
     .type = VALUE_FLAG,
     .help = "Print them as they happen, from now or from --after"},
    {0},
};

const Verb verb_events = {
    .name = "events",
    .options = {EVENTS_OPTIONS, AFTER_OPTIONS},
    .summary = "List or follow starts, closes, refusals and warnings",
    .details =
        "Following outlasts a restart of the daemon and misses nothing. With --json each event is then an object.",
    .example = "deskctl events --follow --after 120",
    .run = run_events,
};

static char *describe_value(const char *name, json_t *value)
{
    json_auto_t *record = json_pack("{sO?}", name, value);
    char *text = cell_limit(record, name);
    return text ? text : text_new("none");
}

static char *cell_changes(const json_t *entry, const char *field)
{
    json_t *changes = json_object_get(entry, field);
    char *text = NULL;
    const char *name;
    json_t *change;
    json_object_foreach (changes, name, change) {
        AUTO_FREE char *title = limit_title(name);
        AUTO_FREE char *old = describe_value(name, json_object_get(change, "old"));
        AUTO_FREE char *new = describe_value(name, json_object_get(change, "new"));
        if (strstr(field_text(entry, "action"), ".set"))
            text = cell_append(text, ", ", "%s: %s -> %s", title, old, new);
        else
            text = cell_append(text, ", ", "%s: %s", title, new);
    }
    return text;
}

static int run_audit(Command *command)
{
    static const Column COLUMNS[] = {
        {"NUMBER", "id", cell_plain, RIGHT},
        {"TIME", "at", cell_time, LEFT},
        {"WORKSPACE", "workspace", cell_plain, LEFT},
        {"BY", "actor", cell_plain, LEFT},
        {"ACTION", "action", cell_plain, LEFT},
        {"SUBJECT", "subject", cell_plain, LEFT},
        {"REASON", "reason", cell_plain, LEFT},
        {"CHANGES", "changes", cell_changes, LEFT},
        {0},
    };
    return api_list(command, "/v1/audit", COLUMNS);
}

const Verb verb_audit = {
    .name = "audit",
    .options = {AFTER_OPTIONS},
    .summary = "List who changed what, and why",
    .details = "Covers limits, keys, workspaces, prices, switches and adjustments, with old and new values.",
    .example = "deskctl audit --workspace acme",
    .run = run_audit,
};

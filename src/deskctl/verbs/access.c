/* Access and history: keys, links to the console, events and the audit. */
#include <inttypes.h>
#include <string.h>

#include "values/network.h"
#include "verb.h"

const Verb verb_keys = {
    .name = "keys",
    .summary = "List the workspace's valid keys",
    .details = "RUNS counts those that are running, which revoking the key would cancel.",
    .example = "deskctl keys --workspace acme",
    .route = {"GET", .path = "/v1/keys"},
    .columns = {{"KEY", "id", cell_plain, LEFT},
                {"NAME", "name", cell_plain, LEFT},
                {"ROLE", "role", cell_plain, LEFT},
                {"CREATED", "created_at", cell_time, LEFT},
                {"LEFT", "expires_at", cell_time_left, RIGHT},
                {"RUNS", "running_runs", cell_plain, RIGHT},
                {"LIMITS", "limits", cell_limits, LEFT}},
};

static int run_create_key(Command *command)
{
    json_auto_t *key = api_fetch(command, "POST", "/v1/keys", command->fields);
    const char *id = field_text(key, "id");
    if (!json_object_get(key, "secret")) {
        AUTO_FREE char *message = text_new("an earlier request made the key %s, and its secret cannot be shown again. "
                                           "If you do not have it, run \"deskctl keys revoke %s\" and make another",
                                           id, id);
        json_auto_t *failure = failure_new("conflict", message);
        return failure_report(command, failure);
    }
    if (command->json) {
        print_json(key);
        return STATUS_DONE;
    }
    print_line("%s", field_text(key, "secret"));
    notice("made the %s key %s. Its secret is shown only now; use it as DESKD_KEY", field_text(key, "role"), id);
    return STATUS_DONE;
}

const Verb verb_keys_create = {
    .name = "keys create",
    .options = {{"role", VALUE_TEXT, "member|owner|operator|metrics", .help = "What it may do (member)"},
                {"name", VALUE_TEXT, "NAME", .help = "Who or what it is for"},
                {"ttl", VALUE_LIFETIME, "DURATION", .help = "Expire after this long (never)"},
                {"limit", VALUE_LIST, "NAME=VALUE", .field = "limits", .limits_of = OF_KEY,
                 .help = "A limit of its own; may be repeated"},
                REASON_OPTION(false),
                IDEMPOTENCY_OPTION},
    .summary = "Make a key and print its secret",
    .details = "Owners also change limits and manage keys. Only the operator makes operator and metrics keys.",
    .example = "secret=$(deskctl keys create --workspace acme --name ci --ttl 30d --limit max_live_computers=2)",
    .route = {"POST", .path = "/v1/keys"},
    .defaults = "{\"role\": \"member\"}",
    .run = run_create_key,
};

static void print_cancelled_runs(Command *command, const json_t *key)
{
    int64_t count = field_integer(key, "cancelled_runs");
    if (count > 0)
        notice("revoking %s cancelled %" PRId64 " %s desktops", field_text(key, "id"), count,
               count == 1 ? "run and closed its" : "runs and closed their");
}

const Verb verb_keys_revoke = {
    .name = "keys revoke",
    .operands = "KEY...",
    .summary = "Revoke keys at once",
    .details = "Their runs are cancelled. Their consoles, streams, viewer links and queued requests end too.",
    .example = "deskctl keys revoke k-3f9c2a71b0e4",
    .route = {"DELETE", KEY, ""},
    .print = print_cancelled_runs,
    .run = verb_send_each,
};

static void print_link(Command *command, const json_t *link)
{
    print_line("%s", field_text(link, "url"));
    notice("the link signs in once, with your rights, until %.19sZ", field_text(link, "expires_at"));
}

const Verb verb_console = {
    .name = "console",
    .summary = "Print a single-use link to the web console",
    .details = "Needs \"listen\" under [api] in deskd.conf.",
    .example = "xdg-open \"$(deskctl console)\"",
    .route = {"POST", .path = "/v1/console/links"},
    .print = print_link,
};

/* clang-format off */
#define AFTER_OPTION {"after", VALUE_INTEGER, "NUMBER", .help = "Begin after the one with this number"}
/* clang-format on */

/* An event's own fields vary with its type, so they are shown as they come, with its sentence last. A
 * warning's sentence has its limit and figures, in their units. */
static char *describe_event(json_t *event)
{
    static const char *const SHOWN_APART[] = {"id",    "at",      "workspace", "type",  "resource",
                                              "kind",  "message", "method",    "route", "note",
                                              "limit", "period",  "max",       "used",  NULL};
    char *text = cell_plain(event, "resource");
    const char *name;
    json_t *value;
    json_object_foreach (event, name, value) {
        bool is_nested = json_is_object(value) || json_is_array(value);
        Cell *cell = text_equal(name, "network") ? cell_network : is_nested ? NULL : cell_limit;
        AUTO_FREE char *shown = cell ? cell(event, name) : NULL;
        AUTO_FREE char *title = field_title(name);
        if (shown && text_index(SHOWN_APART, name) < 0)
            text = cell_append(text, " ", strchr(shown, ' ') ? "%s=\"%s\"" : "%s=%s", title, shown);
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

static void print_events(Command *command, const json_t *answer)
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
        return verb_send(command);
    }
    command->patience = WAITS_OUT_RATES;
    command->client.silence_ms = 45 * 1000L; /* deskd sends a heartbeat every 10 s */
    for (;;) {
        api_fetch_lines(command, "GET", command->verb->route.path, "text/event-stream", take_line, command);
        sleep(1);
    }
}

const Verb verb_events = {
    .name = "events",
    .options = {{"follow", VALUE_FLAG, .letter = 'f', .local = true,
                 .help = "Print them as they happen, from now or from --after"},
                AFTER_OPTION},
    .summary = "List or follow starts, closes, refusals and warnings",
    .details =
        "Following outlasts a restart of the daemon and misses nothing. With --json each event is then an object.",
    .example = "deskctl events --follow --after 120",
    .route = {"GET", .path = "/v1/events"},
    .print = print_events,
    .run = run_events,
};

/* `path` is a field's name, after those of the objects that it is in: "ceilings.max_ttl", "credit_micros". */
static char *describe_value(const char *path, json_t *value)
{
    const char *name = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    json_auto_t *record = json_pack("{sO?}", name, value);
    return json_is_integer(value) && strstr(name, "_nanos") ? cell_nanos(record, name)
                                                            : cell_limit_or_none(record, name);
}

static char *cell_changes(const json_t *entry, const char *field)
{
    json_t *changes = json_object_get(entry, field);
    char *text = NULL;
    const char *name;
    json_t *change;
    json_object_foreach (changes, name, change) {
        AUTO_FREE char *title = field_title(name);
        AUTO_FREE char *old = describe_value(name, json_object_get(change, "old"));
        AUTO_FREE char *new = describe_value(name, json_object_get(change, "new"));
        if (text_equal(old, new)) /* two sizes that round alike */
            text = cell_append(text, ", ", "%s: %" PRId64 " -> %" PRId64, title, field_integer(change, "old"),
                               field_integer(change, "new"));
        else if (strstr(field_text(entry, "action"), ".set"))
            text = cell_append(text, ", ", "%s: %s -> %s", title, old, new);
        else
            text = cell_append(text, ", ", "%s: %s", title, new);
    }
    return text;
}

/* An id, then the name that the entry has for it. */
static char *cell_named(const json_t *entry, const char *field)
{
    AUTO_FREE char *name_field = text_new("%s_name", field);
    const char *name = field_text(entry, name_field);
    return *name ? text_new("%s (%s)", field_text(entry, field), name) : cell_plain(entry, field);
}

const Verb verb_audit = {
    .name = "audit",
    .options = {AFTER_OPTION},
    .summary = "List who changed what, and why",
    .details = "Covers limits, keys, workspaces, prices, switches and adjustments, with old and new values.",
    .example = "deskctl audit --workspace acme",
    .route = {"GET", .path = "/v1/audit"},
    .columns = {{"NUMBER", "id", cell_plain, RIGHT},
                {"TIME", "at", cell_time, LEFT},
                {"WORKSPACE", "workspace", cell_plain, LEFT},
                {"BY", "actor", cell_named, LEFT},
                {"ACTION", "action", cell_plain, LEFT},
                {"SUBJECT", "subject", cell_named, LEFT},
                {"REASON", "reason", cell_plain, LEFT},
                {"CHANGES", "changes", cell_changes, LEFT}},
};

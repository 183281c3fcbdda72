/* The verbs that start, quote or lengthen a lease. */
#include "leases.h"

#include <deskd/figure.h>
#include <deskd/id.h>
#include <deskd/lease.h>

void notice_if_cut(Command *command, const json_t *record)
{
    const json_t *ttl = json_object_get(command->fields, "ttl");
    int64_t asked = json_is_null(ttl) ? LEASE_SECONDS_MAX : json_integer_value(ttl);
    AUTO_FREE char *given = cell_duration(record, "ttl");
    if (!given || field_integer(record, "ttl") >= asked)
        return;
    AUTO_FREE char *typed = asked == LEASE_SECONDS_MAX ? NULL : cell_duration(command->fields, "ttl");
    notice("the lifetime%s%s was cut to %s, " CUT_REASON, typed ? " of " : "", typed ? typed : "", given);
}

void print_lease_id(Command *command, const json_t *record)
{
    print_id(command, record);
    notice_if_cut(command, record);
}

static void print_copy_ids(Command *command, const json_t *answer)
{
    print_item_ids(command, answer);
    notice_if_cut(command, json_array_get(json_object_get(answer, "items"), 0));
}

/* clang-format off */
#define IMAGE_OPTION {"image", VALUE_TEXT, "NAME", .help = "The image to start from (default)"}
#define COPY_OPTIONS \
    {"count", VALUE_INTEGER, "N", .letter = 'n', .help = "How many copies (1)"}, \
    {"close-parent", VALUE_FLAG, .field = "close_parent", .help = "Close the desktop and give its slot to a copy"}
#define START_OPTIONS \
    {"ttl", VALUE_LEASE, "DURATION", .help = "Close once it has run this long (the limit default_ttl)"}, \
    {"idle-timeout", VALUE_LEASE, "DURATION", .field = "idle_timeout", \
     .help = "It is idle when unused for this long (30m)"}, \
    {"on-idle", VALUE_TEXT, "close|pause", .field = "on_idle", .help = "What happens when it is idle (close)"}, \
    LABEL_OPTION, \
    NETWORK_OPTIONS, \
    RECORD_OPTION, \
    {"no-record", VALUE_FLAG, .local = true, .help = "Do not record, even if its parent or its run does"}, \
    WAIT_OPTION, \
    PRIORITY_OPTION, \
    {"run", VALUE_TEXT, "RUN", .help = "Count it toward this run, and close it when that ends"}
/* clang-format on */

const Verb verb_create = {
    .name = "create",
    .options = {IMAGE_OPTION, IDEMPOTENCY_OPTION, START_OPTIONS},
    .summary = "Start a desktop and print its id",
    .details = "It has no network, unless --network or --allow gives it one.",
    .example = "id=$(deskctl create --ttl 1h30m --label job=eval --allow example.com)",
    .route = {"POST", .path = "/v1/desktops"},
    .print = print_lease_id,
};

const Verb verb_fork = {
    .name = "fork",
    .operands = "DESKTOP|STATE|IMAGE",
    .options = {COPY_OPTIONS, IDEMPOTENCY_OPTION, START_OPTIONS},
    .summary = "Start live copies and print their ids",
    .details = "All the copies start or none does. Each inherits the labels and gets a lease of its own.\n"
               "Copies of a desktop have its network and others have none, unless the options give them another.",
    .example = "copies=$(deskctl fork \"$id\" --count 3 --ttl 10m)",
    .route = {"POST", DESKTOP | STATE | IMAGE, "/fork"},
    .print = print_copy_ids,
};

static char *describe_quote(const json_t *quote)
{
    AUTO_FREE char *estimate = cell_micros(quote, "estimate_micros");
    return text_new("up to %s vCPU-seconds and %s of " COST_NOTICE,
                    figure_count(field_integer(quote, "vcpu_seconds")).text, estimate);
}

int quote_show(Command *command)
{
    json_auto_t *quote = api_fetch(command, "POST", "/v1/quote", command->fields);
    const json_t *refusal = json_object_get(quote, "refusal");
    bool allowed = !json_is_object(refusal);
    if (command->json) {
        print_json(quote);
        return allowed ? STATUS_DONE : (int)exit_status_for(field_text(refusal, "code"));
    }
    AUTO_FREE char *cost = describe_quote(quote);
    print_line("%s: %s.", allowed ? "Allowed" : "Refused", cost);
    return allowed ? STATUS_DONE : failure_report(command, refusal);
}

/* Ignores a refusal: with an idempotency key the start may be a repeat, which passes anyway. */
void quote_show_estimate(Command *command)
{
    json_auto_t *quote = api_fetch(command, "POST", "/v1/quote", command->fields);
    if (field_is_true(quote, "allowed")) {
        AUTO_FREE char *cost = describe_quote(quote);
        notice("estimate: %s", cost);
    }
}

static int run_quote(Command *command)
{
    const char *source = command->operands[0];
    if (!source)
        return quote_show(command);
    if (json_object_get(command->fields, "image"))
        exit_usage(command, "give a source to fork or --image, not both");
    const char *kind = id_is(ID_DESKTOP, source) ? "desktop" : id_is(ID_STATE, source) ? "state" : "image";
    json_object_set_new(command->fields, kind, json_string(source));
    resource_check(command, DESKTOP | STATE | IMAGE, source);
    return quote_show(command);
}

const Verb verb_quote = {
    .name = "quote",
    .operands = "[DESKTOP|STATE|IMAGE]",
    .options = {IMAGE_OPTION, COPY_OPTIONS, START_OPTIONS},
    .summary = "Ask whether a create or fork would pass, and its cost",
    .details = "Reserves nothing, and exits as the start would. For a run, see run --quote.",
    .example = "deskctl quote \"$id\" --count 8 --ttl 1h",
    .run = run_quote,
};

const Verb verb_queue = {
    .name = "queue",
    .summary = "List the starts that wait, and what for",
    .details = "The oldest come first, though they may not be served first. The operator sees every workspace's.",
    .example = "deskctl queue",
    .route = {"GET", .path = "/v1/queue"},
    .columns = {{"WORKSPACE", "workspace", cell_plain, LEFT},
                {"SOURCE", "source", cell_plain, LEFT},
                {"COUNT", "count", cell_plain, RIGHT},
                {"RUN", "run", cell_plain, LEFT},
                {"WAITED", "queued_at", cell_age, RIGHT},
                {"GIVES UP IN", "expires_at", cell_time_left, RIGHT},
                {"WAITING FOR", "waiting_reason", cell_plain, LEFT}},
};

static int run_extend(Command *command)
{
    if (json_object_get(command->fields, "extend_by") && json_object_get(command->fields, "ttl"))
        exit_usage(command, "give --ttl or --by, not both");
    /* Only a state can be without a lifetime. */
    if (json_is_null(json_object_get(command->fields, "ttl")) && !id_is(ID_STATE, command->operands[0]))
        json_object_set_new(command->fields, "ttl", json_integer(LEASE_SECONDS_MAX));
    return verb_send(command);
}

/* The change is made by now, so nothing here may fail deskctl: a script would add the time again. */
static void notice_if_at_maximum(Command *command, const json_t *record)
{
    notice_if_cut(command, record);
    AUTO_RESPONSE Response response = {0};
    if (!json_object_get(command->fields, "extend_by") || !api_try_fetch(command, "GET", "/v1/limits", NULL, &response))
        return;
    const char *limit = id_is(ID_STATE, command->operands[0]) ? "max_state_ttl" : "max_ttl";
    const json_t *max = json_object_get(json_object_get(response.json, "in_force"), limit);
    if (json_is_integer(max) && field_integer(record, "ttl") >= json_integer_value(max))
        notice("the lifetime stops at the longest that is allowed, which deskctl limits lists as %s", limit);
}

const Verb verb_extend = {
    .name = "extend",
    .operands = "DESKTOP|STATE",
    .options = {{"ttl", VALUE_LIFETIME, "DURATION|never",
                 .help = "The new whole lifetime, from its start and without pauses"},
                {"by", VALUE_DURATION, "DURATION", .field = "extend_by", .help = "Add this to its lifetime"},
                {"idle-timeout", VALUE_LEASE, "DURATION", .field = "idle_timeout", .help = "The new idle timeout"},
                {"on-idle", VALUE_TEXT, "close|pause", .field = "on_idle", .help = "What happens when it is idle"},
                IDEMPOTENCY_OPTION},
    .summary = "Change the lease of a desktop or state",
    .example = "deskctl extend \"$id\" --by 30m",
    .route = {"PATCH", DESKTOP | STATE, ""},
    .needs_a_change = true,
    .columns = {{"Lifetime", "ttl", cell_duration, LEFT},
                {"Time left", "expires_at", cell_lease_left, LEFT},
                {"Expires", "expires_at", cell_time, LEFT},
                {"Idle timeout", "idle_timeout", cell_duration, LEFT},
                {"When idle", "on_idle", cell_plain, LEFT}},
    .one_record = true,
    .print = notice_if_at_maximum,
    .run = run_extend,
};

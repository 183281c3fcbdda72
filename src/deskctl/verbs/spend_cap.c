#include "spend_cap.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <deskd/figure.h>

#define CAP "spend_cap_micros"
#define PERIOD "spend_period"

static void ask(Command *command)
{
    fputs("Apply anyway? [y/N] ", stderr);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    if (getline(&line, &size, stdin) < 0 || rpmatch(line) != 1)
        exit_failed(command, "nothing was changed");
}

/* The first of the list's records whose `field` is `text`, or NULL. */
static json_t *find(const json_t *records, const char *field, const char *text)
{
    for (size_t i = 0; i < json_array_size(records); i++)
        if (text_equal(field_text(json_array_get(records, i), field), text))
            return json_array_get(records, i);
    return NULL;
}

/* Returns -1 if deskd does not say, as when the rate is spent. That must not keep an owner from changing limits. */
static int64_t spent_in(Command *command, const json_t *standing, const char *period)
{
    const json_t *known = find(json_object_get(standing, "spend_caps"), "period", period);
    if (known)
        return field_integer(known, "used_micros");
    if (text_equal(field_text(json_object_get(standing, "in_force"), PERIOD), period))
        return field_integer(json_object_get(standing, "used"), CAP);

    char from[32];
    struct tm today;
    gmtime_r(&(time_t){time(NULL)}, &today);
    strftime(from, sizeof(from), text_equal(period, "day") ? "%Y-%m-%dT00:00:00Z" : "%Y-%m-01T00:00:00Z", &today);
    json_auto_t *query = json_pack("{ss}", "from", from);
    AUTO_RESPONSE Response response = {0};
    if (!api_try_fetch(command, "GET", "/v1/usage", query, &response))
        return -1;
    return field_integer(json_object_get(response.json, "total"), "amount_micros");
}

static void confirm(Command *command, const json_t *standing, const json_t *proposed)
{
    const json_t *used = json_object_get(standing, "used");
    const json_t *in_force = json_object_get(json_object_get(standing, "in_force"), CAP);
    bool was_reached = json_is_integer(in_force) && field_integer(used, CAP) >= json_integer_value(in_force);
    if (was_reached || !json_is_integer(json_object_get(proposed, CAP)))
        return;
    const char *period = text_equal(field_text(proposed, PERIOD), "day") ? "day" : "month";
    int64_t spent = spent_in(command, standing, period);
    int64_t cap = field_integer(proposed, CAP);
    int64_t live = field_integer(used, "max_live_computers");
    if (spent < 0)
        notice("deskd could not check what this ends: a cap that is reached closes every desktop.");
    else if (spent >= cap)
        notice("%s is spent %s, which reaches a cap of %s. %s running desktop%s will close at once, runs are "
               "cancelled, and nothing can start.",
               figure_money(spent).text, text_equal(period, "day") ? "today" : "this month", figure_money(cap).text,
               figure_count(live).text, live == 1 ? "" : "s");
    else
        return;
    ask(command);
}

static bool changes_cap(const json_t *changes)
{
    return json_object_get(changes, CAP) || json_object_get(changes, PERIOD);
}

void spend_cap_confirm_limits(Command *command)
{
    if (!isatty(STDIN_FILENO) || !changes_cap(command->fields))
        return;
    json_auto_t *standing = api_fetch(command, "GET", "/v1/limits", NULL);
    json_auto_t *limits = json_copy(json_object_get(standing, "limits"));
    json_object_update(limits, command->fields);
    confirm(command, standing, limits);
}

static json_t *fetch_named(Command *command, const char *path, const char *name)
{
    json_auto_t *query = json_object();
    json_auto_t *list = api_fetch_list(command, path, query);
    return json_incref(find(json_object_get(list, "items"), "name", name));
}

void spend_cap_confirm_terms(Command *command)
{
    json_t *changes = json_object_get(command->fields, "ceilings");
    const char *new_tier = field_text(command->fields, "tier");
    if (!isatty(STDIN_FILENO) || (!changes_cap(changes) && !*new_tier))
        return;
    json_auto_t *workspace = fetch_named(command, "/v1/workspaces", command->operands[0]);
    json_auto_t *tier = fetch_named(command, "/v1/tiers", *new_tier ? new_tier : field_text(workspace, "tier"));
    if (!workspace || !tier)
        return; /* the change itself is refused */

    json_t *overrides = json_object_get(workspace, "overrides");
    json_t *ceilings = json_object_get(tier, "ceilings");
    json_object_update(overrides, changes);
    const char *name;
    json_t *value;
    json_object_foreach (overrides, name, value)
        if (!text_equal(field_text(overrides, name), "tier"))
            json_object_set(ceilings, name, value);

    command->client.workspace = command->operands[0];
    json_auto_t *standing = api_fetch(command, "GET", "/v1/limits", NULL);
    confirm(command, standing, ceilings);
}

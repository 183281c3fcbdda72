#include "show.h"

#include <deskd/disk.h>
#include <deskd/lease.h>
#include <deskd/runs.h>

json_t *show_screen(const void *subject)
{
    const Shape *it = subject;
    const Member members[] = {{"width", AS_INTEGER(it->screen_width)}, {"height", AS_INTEGER(it->screen_height)}};
    return OBJECT("Screen", "In pixels", members);
}

json_t *show_labels(const void *subject)
{
    return subject ? json_loads(subject, 0, NULL) : schema_ref("Labels");
}

json_t *show_network(const void *subject)
{
    return subject ? network_to_json(subject) : schema_ref("Network");
}

json_t *show_role(const void *subject)
{
    const Role *it = subject;
    return it ? json_string(role_names[*it]) : schema_titled(schema_words(role_names), "Role");
}

#define ONLY_FOR(wanted) .is_absent = kind != (wanted)

static json_t *show_record(const LeaseRecord *it, Kind kind)
{
    bool is_desktop = kind == KIND_DESKTOP;
    const char *statuses[STATUS_COUNT] = {NULL};
    size_t status_count = 0;
    for (Status status = STATUS_PENDING; status < STATUS_COUNT; status++)
        if (status_row(kind, status)->name)
            statuses[status_count++] = status_row(kind, status)->name;
    const Member members[] = {
        {"id", AS_TEXT(it->id)},
        {"workspace", AS_TEXT(it->workspace)},
        {"key", TEXT_OR_NULL(it->key), "The key that made it"},
        {"status", AS_WORD(lease_status(it)->name, statuses)},
        {"name", TEXT_OR_NULL(it->state.name), ONLY_FOR(KIND_STATE)},
        {"image", AS_TEXT(it->image)},
        {"image_id", AS_TEXT(it->image_id), "The build of that image"},
        {"parent", TEXT_OR_NULL(it->parent), "The desktop or state it came from"},
        {"run", TEXT_OR_NULL(it->run)},
        {"task", TEXT_OR_NULL(it->task), "Its task in the run", ONLY_FOR(KIND_DESKTOP)},
        {"episode", INTEGER_IF(it->desktop.episode.id, it->desktop.episode.id),
         "Its latest episode. Null while it starts, or if it prepares a task", ONLY_FOR(KIND_DESKTOP)},
        {"labels", AS(show_labels, it->labels)},
        {"vcpus", AS_INTEGER(it->shape.vcpus)},
        {"memory_mib", AS_INTEGER(it->shape.memory_mib)},
        {"screen", AS(show_screen, &it->shape)},
        {"size_bytes", AS_INTEGER(it->state.size_bytes), ONLY_FOR(KIND_STATE)},
        {"ready", AS_INTEGER(it->state.ready), "Restored copies that are to wait", ONLY_FOR(KIND_STATE)},
        {"disk_bytes", AS_INTEGER(it->desktop.disk_bytes), "What it takes of the host's disk, as last measured",
         ONLY_FOR(KIND_DESKTOP)},
        {"network", AS(show_network, &it->desktop.network), ONLY_FOR(KIND_DESKTOP)},
        {"network_bytes", AS_INTEGER(it->desktop.network_bytes), "What it has sent and received, as last counted",
         ONLY_FOR(KIND_DESKTOP)},
        {"frozen_cause", AS_WORD(frozen_cause_names[it->desktop.frozen_cause], frozen_cause_names),
         "Why its processors are stopped until there is room for its writes", ONLY_FOR(KIND_DESKTOP)},
        {"frozen_reason", TEXT_OR_NULL(frozen_reason(it->desktop.frozen_cause)), "The cause in words",
         ONLY_FOR(KIND_DESKTOP)},
        {"frozen_at", TIME_OR_NULL(it->desktop.frozen_at_ms), ONLY_FOR(KIND_DESKTOP)},
        {"ttl", AS_INTEGER(it->ttl), "The whole lifetime, not counting pauses", ONLY_FOR(KIND_DESKTOP)},
        {"ttl", INTEGER_IF(it->ttl, it->ttl), "Null if it never expires", ONLY_FOR(KIND_STATE)},
        {"idle_timeout", AS_INTEGER(it->desktop.idle_timeout), "It is idle once no request has named it for this long",
         ONLY_FOR(KIND_DESKTOP)},
        {"record", AS_BOOLEAN(it->desktop.records), "Whether its episodes are recorded", ONLY_FOR(KIND_DESKTOP)},
        {"on_idle", AS_WORD(on_idle_names[it->desktop.on_idle], on_idle_names), ONLY_FOR(KIND_DESKTOP)},
        {"pause_cause",
         AS_WORD(pause_cause_names[lease_has_pause(it) ? it->desktop.pause.cause : PAUSE_NONE], pause_cause_names),
         ONLY_FOR(KIND_DESKTOP)},
        {"paused_at", TIME_OR_NULL(it->desktop.pause.at_ms), "Null unless it is paused", ONLY_FOR(KIND_DESKTOP)},
        {"paused_seconds", AS_JSON(json_real((double)it->desktop.paused_ms / SECOND_MS), schema_of("number")),
         "In the pauses that have ended", ONLY_FOR(KIND_DESKTOP)},
        {"created_at", AS_TIME(it->created_at_ms), "When it got its slot: lifetime and metering start here"},
        {"expires_at", TIME_OR_NULL(lease_expires_at_ms(it)), "Of a paused desktop, when `pause_ttl` closes it"},
        {"last_used_at", TIME_OR_NULL(it->desktop.last_used_at_ms), ONLY_FOR(KIND_DESKTOP)},
        {"closed_at", TIME_OR_NULL(it->closed_at_ms)},
        {"close_cause", AS_WORD(close_cause_names[it->close_cause], close_cause_names)},
        {"closed_reason", TEXT_OR_NULL(it->closed_reason), "The cause in words, such as `lease: ttl 3600 s`"},
    };
    return is_desktop ? OBJECT("Desktop", "A leased VM", members)
                      : OBJECT("State", "A saved desktop: memory, processes, screen and disk", members);
}

json_t *show_desktop(const void *subject)
{
    return show_record(subject, KIND_DESKTOP);
}

json_t *show_state(const void *subject)
{
    return show_record(subject, KIND_STATE);
}

json_t *show_page(const Page *it, View item)
{
    const Member members[] = {
        {"items", AS_LIST(json_incref(it->items), item)},
        {"next", AS_JSON(render_text(it->next), schema_ref("Next"))},
    };
    return OBJECT(NULL, NULL, members);
}

json_t *show_desktops(const void *subject)
{
    return schema_titled(show_page(subject, show_desktop), subject ? NULL : "Desktops");
}

json_t *show_score(const void *subject)
{
    const Score *it = subject;
    const Member members[] = {
        {"episodes", AS_INTEGER(it->episodes), "Those that have ended"},
        {"valid_episodes", AS_INTEGER(it->valid_episodes)},
        {"verified_rewards", AS_INTEGER(it->verified_rewards), "Rewards of valid episodes, 0 included"},
        {"mean_reward",
         JSON_IF(it->verified_rewards, json_real(it->reward_sum / (double)it->verified_rewards), schema_of("number"))},
    };
    return OBJECT("ExtraScore", NULL, members);
}

json_t *show_choice(const void *subject)
{
    const Alternative *it = subject;
    const Member members[] = {
        {"request", AS_JSON(it->body, schema_of("object")), "The exact body"},
        {"path", AS_TEXT(it->path), "Where to POST it"},
        {"estimate_micros", AS_INTEGER(it->estimate_micros)},
    };
    return OBJECT("Choice", "A smaller request that would pass now. There are at most 4", members);
}

const RefusalForm refusal_forms[] = {
    [REFUSAL_INVALID_REQUEST] = {400, "invalid_request"},
    [REFUSAL_UNAUTHENTICATED] = {401, "unauthenticated"},
    [REFUSAL_FORBIDDEN] = {403, "forbidden"},
    [REFUSAL_WORKSPACE_SUSPENDED] = {403, "workspace_suspended"},
    [REFUSAL_QUOTA_EXCEEDED] = {403, "quota_exceeded"},
    [REFUSAL_BUDGET_EXCEEDED] = {403, "budget_exceeded"},
    [REFUSAL_ILLEGAL_DURATION] = {403, "illegal_duration"},
    [REFUSAL_NOT_FOUND] = {404, "not_found"},
    [REFUSAL_CONFLICT] = {409, "conflict"},
    [REFUSAL_GONE] = {410, "gone"},
    [REFUSAL_TOO_LARGE] = {413, "too_large"},
    [REFUSAL_OVERLOADED] = {429, "overloaded"},
    [REFUSAL_RATE_LIMITED] = {429, "rate_limited"},
    [REFUSAL_DESKTOP_FAILED] = {502, "desktop_failed"},
    [REFUSAL_UNAVAILABLE] = {503, "unavailable"},
};

static json_t *show_excess(const Problem *it)
{
    const Excess *excess = it ? &it->refusal->excess : NULL;
    const Member members[] = {
        {"level", AS_WORD(level_names[excess->level], level_names), "Whose limit it is"},
        {"limit", AS_TEXT(excess->limit), "Its name"},
        {"max", AS_INTEGER(excess->max)},
        {"used", AS_INTEGER(excess->used)},
        {"requested", AS_INTEGER(excess->requested)},
        {"resets_at", AS_TIME(excess->resets_at_ms), "When its window turns", ONLY_IF(excess->resets_at_ms)},
        {"choices", AS_LIST(json_incref(it->choices), show_choice), ONLY_IF(it->choices)},
    };
    return OBJECT("Excess", NULL, members);
}

static json_t *show_only(const char *name, const char *it)
{
    const Member members[] = {{name, TEXT_OR_NULL(it)}};
    return OBJECT(NULL, NULL, members);
}

static json_t *show_details(const Problem *it)
{
    if (!it)
        return json_pack("{s[ooooooo]}", "anyOf", show_only("field", NULL), show_only("status", NULL),
                         show_excess(NULL), show_desktop(NULL), show_state(NULL), show_only("closed_reason", NULL),
                         schema_parse("{'type': 'object', 'maxProperties': 0}"));
    if (it->refusal->code == REFUSAL_GONE)
        return it->hides_record ? show_only("closed_reason", it->gone->closed_reason)
                                : show_record(it->gone, it->gone->kind);
    if (it->refusal->code == REFUSAL_CONFLICT && it->gone && lease_has_pause(it->gone))
        return show_only("status", lease_status(it->gone)->name);
    if (it->refusal->code == REFUSAL_INVALID_REQUEST)
        return show_only("field", it->refusal->field);
    return it->refusal->excess.limit ? show_excess(it) : json_object();
}

json_t *show_problem(const void *subject)
{
    const Problem *it = subject;
    const char *codes[REFUSAL_COUNT] = {0};
    for (RefusalCode code = REFUSAL_NONE + 1; code < REFUSAL_COUNT; code++)
        codes[code - 1] = refusal_forms[code].code;
    const Member members[] = {
        {"code", AS_WORD(refusal_forms[it->refusal->code].code, codes)},
        {"message", AS_TEXT(it->refusal->message),
         "For people, in their words and units. It names the field at fault as `\"FIELD\"`, for a client to put its "
         "own name there"},
        {"details", AS(show_details, it),
         "The field at fault, the limit exceeded, the record of what is gone (to a viewer, only its `closed_reason`), "
         "the `status` of a desktop that a pause has put out of reach, or nothing"},
    };
    return OBJECT("Error", NULL, members);
}

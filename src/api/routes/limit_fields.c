#include "limit_fields.h"

static bool applies(LimitId id, LimitsOf whose)
{
    return whose != LIMITS_OF_KEY || limit_rows[id].on_keys;
}

static int64_t read_limit(Fields *fields, const LimitRow *row, LimitsOf whose)
{
    json_t *value = field_json(fields, row->name);
    if (whose == LIMITS_OF_CEILINGS && json_plain_text(value) && text_equal(json_plain_text(value), "tier"))
        return FROM_TIER;
    if (!row->words)
        return field_integer(fields, row->name, row->min, LIMIT_VALUE_MAX, UNLIMITED);
    if (!value)
        return whose == LIMITS_OF_WORKSPACE ? row->initial : UNLIMITED;
    return field_word(fields, row->name, row->words, 0);
}

void limits_read_fields(Fields *fields, LimitsOf whose, Limits *limits)
{
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (applies(id, whose) && field_is_given(fields, limit_rows[id].name))
            limits->value[id] = read_limit(fields, &limit_rows[id], whose);
}

void limits_read_member(Fields *body, const char *name, LimitsOf whose, Limits *limits)
{
    json_t *object = field_json(body, name);
    if (object && !json_is_object(object))
        field_refuse(body, name, "must be an object of limits");
    if (!json_is_object(object))
        return;
    char prefix[NAME_SIZE];
    Fields fields = fields_open(object, body->refusal);
    fields.prefix = TEXT_FORMAT(prefix, "%s.", name);
    limits_read_fields(&fields, whose, limits);
    fields_finish(&fields);
    fields_clear(&fields);
}

json_t *show_limit(const void *subject)
{
    const int64_t *it = subject;
    return !it ? schema_ref("Limit") : *it == UNLIMITED ? json_null() : json_integer(*it);
}

static json_t *describe_limit(const LimitRow *row, LimitsOf whose)
{
    json_t *schema = row->words ? schema_or_null(schema_words(row->words)) : show_limit(NULL);
    if (!row->words && row->min)
        json_object_set_new(schema, "minimum", json_integer(row->min));
    return whose == LIMITS_OF_CEILINGS ? json_pack("{s[oo]}", "anyOf", schema, schema_words(WORDS("tier"))) : schema;
}

static json_t *show_limits_of(const Limits *it, LimitsOf whose, const char *title)
{
    static const char *const about[LIMIT_COUNT] = {
        [LIMIT_DEFAULT_TTL] = "Used when `ttl` is absent or <= 0",
        [LIMIT_MAX_TTL] = "The longest lifetime of a desktop",
        [LIMIT_MAX_STATE_TTL] = "The longest lifetime of a saved state, and that of one saved without a `ttl`",
        [LIMIT_PAUSE_TTL] = "How long one pause may last. Then the desktop closes",
        [LIMIT_RECORDING_TTL] = "How long a recording is kept after its episode has ended",
        [LIMIT_TTL_OVER_MAX] = "Whether a longer `ttl` is cut, or refused as `illegal_duration`",
        [LIMIT_SPEND_CAP_MICROS] = "On measured cost. Reaching it closes the workspace's running desktops",
        [LIMIT_SPEND_PERIOD] = "Of the spend cap, in UTC",
        [LIMIT_MAX_VCPUS] = "The largest image allowed",
        [LIMIT_MAX_NETWORK] = "The widest `network` of a desktop. With `listed`, its rules may not have `*`",
        [LIMIT_MAX_RUN_PARALLELISM] = "Copies of a task, and the size of a fork in a run",
        [LIMIT_MAX_RUN_EPISODES] = "Tasks x copies in one run",
        [LIMIT_MAX_PARALLEL_RUNS] = "Active runs that have tasks",
        [LIMIT_MAX_LIVE_COMPUTERS] = "Live desktops, with those that are starting and without those that are paused",
        [LIMIT_MAX_STATES] = "Saved states",
        [LIMIT_MAX_PAUSED] = "Paused desktops",
        [LIMIT_MAX_READY] = "The `ready` of all states and images together",
        [LIMIT_VCPU_SECONDS_PER_DAY] = "A start reserves vCPUs x `ttl` x `count`; closing gives back the rest",
        [LIMIT_STARTS_PER_DAY] = "Copies included",
        [LIMIT_DAY_WINDOW] = "With `first_use`, the daily quotas run for 24 h from the first start",
        [LIMIT_STORAGE_BYTES] =
            "Of saved states, published images, paused desktops, recordings, and the captures of runs' tasks",
        [LIMIT_DESKTOP_DISK_BYTES] = "What live desktops have written, with the captures that they began from",
        [LIMIT_EGRESS_BYTES_PER_MONTH] = "Of file downloads",
        [LIMIT_NETWORK_BYTES_PER_MONTH] = "Of desktops' network traffic, in both directions",
        [LIMIT_REQUESTS_PER_MINUTE] = "For the whole workspace",
    };
    Member members[LIMIT_COUNT];
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        const LimitRow *row = &limit_rows[id];
        int64_t value = it ? it->value[id] : UNLIMITED;
        bool is_word = row->words && value != UNLIMITED && value != FROM_TIER;
        members[id] =
            (Member){row->name,
                     AS_JSON(is_word ? json_string(row->words[value]) : show_limit(&value), describe_limit(row, whose)),
                     whose == LIMITS_OF_WORKSPACE ? about[id] : NULL, true, !applies(id, whose) || value == FROM_TIER};
    }
    json_t *object = OBJECT(NULL, NULL, members);
    if (!it)
        json_object_set_new(object, "additionalProperties", json_false());
    return schema_titled(object, it ? NULL : title);
}

json_t *show_limits(const void *subject)
{
    return show_limits_of(subject, LIMITS_OF_WORKSPACE, "Limits");
}

json_t *show_key_limits(const void *subject)
{
    return show_limits_of(subject, LIMITS_OF_KEY, "KeyLimits");
}

json_t *show_ceiling_changes(const void *subject)
{
    return show_limits_of(subject, LIMITS_OF_CEILINGS, "CeilingChanges");
}

json_t *show_used(const Account *it, LimitsOf whose)
{
    json_t *object = it ? json_object() : schema_ref("Used");
    for (LimitId id = 0; it && id < LIMIT_COUNT; id++)
        if (applies(id, whose) && limit_is_metered(id))
            json_object_set_new(object, limit_rows[id].name, json_integer(it->used[id]));
    return object;
}

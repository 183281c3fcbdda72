#include "limit_fields.h"

#include "render.h"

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

json_t *render_limits(const Limits *limits, LimitsOf whose)
{
    json_t *object = json_object();
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        const LimitRow *row = &limit_rows[id];
        int64_t value = limits->value[id];
        if (applies(id, whose) && value != FROM_TIER)
            json_object_set_new(object, row->name,
                                row->words && value != UNLIMITED ? json_string(row->words[value])
                                                                 : render_limit(value));
    }
    return object;
}

json_t *render_used(const Account *account, LimitsOf whose)
{
    json_t *object = json_object();
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (applies(id, whose) && limit_is_metered(id))
            json_object_set_new(object, limit_rows[id].name, json_integer(account->used[id]));
    return object;
}

json_t *render_resets(const Account *account)
{
    json_t *object = json_object();
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (account->resets_at_ms[id])
            json_object_set_new(object, limit_rows[id].name, render_time(account->resets_at_ms[id]));
    return object;
}

#include "limit_value.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include <deskd/memory.h>

#include "value.h"

#define MONEY_SUFFIX "_micros"

typedef struct Unit {
    const char *pattern;
    ValueType type;
    Cell *cell;
} Unit;

static const Unit UNITS[] = {
    {"*" MONEY_SUFFIX, VALUE_INTEGER, cell_micros},
    {"*_ttl", VALUE_DURATION, cell_duration},
    {"*_bytes*", VALUE_SIZE, cell_bytes},
    {"*", VALUE_INTEGER, cell_plain},
};

static const Unit *unit_of(const char *name)
{
    const Unit *unit = UNITS;
    while (fnmatch(unit->pattern, name, 0) != 0)
        unit++;
    return unit;
}

char *limit_title(const char *name)
{
    bool is_money = unit_of(name)->cell == cell_micros;
    return text_new("%.*s", (int)(strlen(name) - (is_money ? strlen(MONEY_SUFFIX) : 0)), name);
}

char *cell_limit(const json_t *record, const char *field)
{
    return unit_of(field)->cell(record, field);
}

char *cell_limits(const json_t *record, const char *field)
{
    char *text = NULL;
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        AUTO_FREE char *title = limit_title(row->name);
        AUTO_FREE char *value = cell_limit(json_object_get(record, field), row->name);
        if (value)
            text = cell_append(text, ",", "%s=%s", title, value);
    }
    return text;
}

static char *normal_word(const char *text, size_t length)
{
    char *word = text_new("%.*s", (int)length, text);
    for (char *at = word; *at; at++)
        *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    return word;
}

static int refuse_for_key(const char *name, Error *error)
{
    AUTO_FREE char *names = NULL;
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++)
        if (row->on_keys)
            names = cell_append(names, ", ", "%s", row->name);
    return error_set(error, EINVAL, "a key cannot have its own %s, only %s", name, names);
}

static int refuse_word(const LimitRow *row, const char *text, Error *error)
{
    AUTO_FREE char *words = NULL;
    for (const char *const *word = row->words; *word; word++)
        words = cell_append(words, " or ", "%s", *word);
    return error_set(error, EINVAL, "%s: \"%.200s\" is not %s", row->name, text, words);
}

int limit_store(json_t *limits, LimitOwner owner, const char *assignment, Error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_set(error, EINVAL, "\"%.200s\" is not of the form NAME=VALUE", assignment);

    AUTO_FREE char *name = normal_word(assignment, (size_t)(equals - assignment));
    AUTO_FREE char *money_name = text_new("%s" MONEY_SUFFIX, name);
    LimitId id;
    bool in_dollars = limit_find(money_name, &id);
    if (!in_dollars && !limit_find(name, &id))
        return error_set(error, EINVAL, "there is no limit \"%.200s\"; deskctl limits lists them", name);
    const LimitRow *row = &limit_rows[id];
    if (owner == OF_KEY && !row->on_keys)
        return refuse_for_key(name, error);

    const char *text = equals + 1;
    AUTO_FREE char *word = normal_word(text, strlen(text));
    if (text_equal(word, "none") || text_equal(word, "null"))
        return json_object_set_new(limits, row->name, json_null());
    if ((owner == OF_CEILINGS && text_equal(word, "tier")) || (row->words && text_index(row->words, word) >= 0))
        return json_object_set_new(limits, row->name, json_string(word));
    if (row->words)
        return refuse_word(row, text, error);

    Error cause;
    if (value_store(limits, row->name, in_dollars ? VALUE_MICROS : unit_of(row->name)->type, text, &cause) < 0)
        return error_set(error, EINVAL, "%s: %s", name, cause.message);
    return 0;
}

int limit_store_all(json_t *body, const char *field, LimitOwner owner, const json_t *assignments, Error *error)
{
    json_auto_t *limits = json_object();
    for (size_t i = 0; i < json_array_size(assignments); i++)
        if (limit_store(limits, owner, json_string_value(json_array_get(assignments, i)), error) < 0)
            return -EINVAL;
    return assignments ? json_object_set(body, field, limits) : 0;
}

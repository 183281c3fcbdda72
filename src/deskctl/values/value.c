#include "value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistr.h>

#include <deskd/lease.h>
#include <deskd/limits.h>
#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "cell.h"
#include "quantity.h"

static const char *const EXPECTED[] = {
    [VALUE_PATH] = "a path",
    [VALUE_INTEGER] = "a whole number of 0 or more",
    [VALUE_REAL] = "a number such as 0.5",
    [VALUE_RANGE] = "two numbers such as 0,1",
    [VALUE_DURATION] = "a duration such as 90s, 1h30m or 7d",
    [VALUE_LIFETIME] = "\"never\" or a duration such as 90s, 1h30m or 7d",
    [VALUE_LEASE] = "\"never\" or a duration such as 90s, 1h30m or 7d",
    [VALUE_MICROS] = "a sum in dollars such as 5.00, with at most 6 decimals",
    [VALUE_SIGNED_MICROS] = "a sum in dollars such as 5.00 or -0.25, with at most 6 decimals",
    [VALUE_SPEND_CAP] = "\"none\" or a sum in dollars such as 5.00, with at most 6 decimals",
    [VALUE_NANOS] = "a sum in dollars such as 0.000018, with at most 9 decimals",
    [VALUE_SIZE] = "a size such as 512M or 20G",
    [VALUE_TIME] = "a date such as 2026-01-31 or a time such as 2026-01-31T09:30:00Z",
    [VALUE_PAIRS] = "of the form NAME=VALUE",
};

static json_t *parse_real(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end > text && !*end && isfinite(number) ? json_real(number) : NULL;
}

static json_t *parse_range(const char *text)
{
    AUTO_FREE char *min = text_new("%s", text);
    char *comma = strchr(min, ',');
    if (!comma)
        return NULL;
    *comma = '\0';
    return json_pack("[oo]", parse_real(min), parse_real(comma + 1));
}

static json_t *parse_signed_micros(const char *text)
{
    int64_t micros;
    if (!money_parse(text + (*text == '-' || *text == '+'), MICROS, &micros))
        return NULL;
    return json_integer(*text == '-' ? -micros : micros);
}

static json_t *parse_time(const char *text)
{
    int64_t ms;
    char utc[TIMESTAMP_SIZE];
    return timestamp_parse(text, &ms) ? json_string(timestamp_format(ms, utc)) : NULL;
}

static json_t *add_item(json_t *earlier, const char *text)
{
    json_t *list = earlier ? json_incref(earlier) : json_array();
    json_array_append_new(list, json_string(text));
    return list;
}

static json_t *add_pair(json_t *earlier, const char *text)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return NULL;
    json_t *pairs = earlier ? json_incref(earlier) : json_object();
    json_object_setn_new(pairs, text, (size_t)(equals - text), json_string(equals + 1));
    return pairs;
}

static json_t *parse(ValueType type, const char *text, json_t *earlier)
{
    int64_t number;
    switch (type) {
    case VALUE_TEXT:
        return json_string(text);
    case VALUE_PATH:
        return *text ? json_string_nocheck(text) : NULL;
    case VALUE_FLAG:
        return json_true();
    case VALUE_INTEGER:
        return count_parse(text, &number) ? json_integer(number) : NULL;
    case VALUE_REAL:
        return parse_real(text);
    case VALUE_RANGE:
        return parse_range(text);
    case VALUE_LIFETIME:
    case VALUE_LEASE:
        if (quantity_is_endless(text))
            return type == VALUE_LEASE ? json_integer(LEASE_SECONDS_MAX) : json_null();
        __attribute__((fallthrough));
    case VALUE_DURATION:
        return duration_parse(text, &number) ? json_integer(number) : NULL;
    case VALUE_SIGNED_MICROS:
        return parse_signed_micros(text);
    case VALUE_SPEND_CAP:
        if (quantity_is_endless(text))
            return json_null();
        __attribute__((fallthrough));
    case VALUE_MICROS:
        return money_parse(text, MICROS, &number) ? json_integer(number) : NULL;
    case VALUE_NANOS:
        return money_parse(text, NANOS, &number) ? json_integer(number) : NULL;
    case VALUE_SIZE:
        return size_parse(text, &number) ? json_integer(number) : NULL;
    case VALUE_TIME:
        return parse_time(text);
    case VALUE_LIST:
        return add_item(earlier, text);
    case VALUE_WORDS:
        return earlier ? json_sprintf("%s,%s", json_string_value(earlier), text) : json_string(text);
    case VALUE_PAIRS:
        return add_pair(earlier, text);
    }
    return NULL;
}

int value_store(json_t *object, const char *field, ValueType type, const char *text, Error *error)
{
    if (type != VALUE_PATH && u8_check((const uint8_t *)text, strlen(text)))
        return error_set(error, EINVAL, "\"%.200s\" is not UTF-8 text", text);
    json_t *value = parse(type, text, json_object_get(object, field));
    if (!value)
        return error_set(error, EINVAL, "\"%.200s\" is not %s", text, EXPECTED[type]);
    json_object_set_new(object, field, value);
    return 0;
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
    if ((owner == OF_CEILINGS && text_equal(word, "tier")) || (row->words && text_index(row->words, word) >= 0))
        return json_object_set_new(limits, row->name, json_string(word));
    /* After the row's own words: max_network=none allows nothing, where "none" lifts any other limit. */
    if (quantity_is_endless(text) || text_equal(word, "null"))
        return json_object_set_new(limits, row->name, json_null());
    if (row->words)
        return refuse_word(row, text, error);

    static const ValueType TYPES[] = {[MEASURE_COUNT] = VALUE_INTEGER,
                                      [MEASURE_SECONDS] = VALUE_DURATION,
                                      [MEASURE_BYTES] = VALUE_SIZE,
                                      [MEASURE_MICROS] = VALUE_INTEGER};
    if (value_store(limits, row->name, in_dollars ? VALUE_MICROS : TYPES[row->measure], text, error) < 0)
        return error_set(error, EINVAL, "%s: %s", name, error->message);
    return 0;
}

#include "cell.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <deskd/limits.h>
#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "quantity.h"

const char *field_text(const json_t *record, const char *field)
{
    const char *text = json_string_value(json_object_get(record, field));
    return text ? text : "";
}

bool field_is_true(const json_t *record, const char *field)
{
    return json_is_true(json_object_get(record, field));
}

int64_t field_integer(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_real(value) ? (int64_t)json_real_value(value) : json_integer_value(value);
}

json_t *json_from_bytes(const char *bytes)
{
    size_t length;
    AUTO_FREE char *text = text_from_bytes(bytes, strlen(bytes), &length);
    return json_string(text);
}

char *format_new(const char *format, va_list list)
{
    char *text;
    return memory_checked(vasprintf(&text, format, list) < 0 ? NULL : text);
}

char *cell_append(char *list, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *item = format_new(format, arguments);
    va_end(arguments);
    if (!list)
        return item;
    char *longer = text_new("%s%s%s", list, separator, item);
    free(list);
    free(item);
    return longer;
}

static bool has_number(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_number(value);
}

char *cell_plain(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    if (!value || json_is_null(value))
        return NULL;
    if (json_is_boolean(value))
        return text_new("%s", json_is_true(value) ? "yes" : "no");
    if (json_is_string(value))
        return json_string_length(value) > 0 ? text_new("%s", json_string_value(value)) : NULL;
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

char *cell_duration(const json_t *record, const char *field)
{
    return has_number(record, field) ? duration_format(field_integer(record, field)) : NULL;
}

char *cell_decimal(const json_t *record, const char *field)
{
    return has_number(record, field) ? text_new("%.3f", json_number_value(json_object_get(record, field))) : NULL;
}

char *cell_reward(const json_t *record, const char *field)
{
    double reward = json_number_value(json_object_get(record, field));
    double gap = fabs(reward - round(reward));
    if (gap == 0 || gap >= 0.01)
        return cell_decimal(record, field);
    if (fabs(reward) < 1e-6)
        return text_new("%.2g", reward);
    /* Two digits of the gap. */
    char *text = text_new("%.*f", 1 - (int)floor(log10(gap)), reward);
    for (char *last = text + strlen(text) - 1; *last == '0'; last--)
        *last = '\0';
    return text;
}

char *cell_time(const json_t *record, const char *field)
{
    int64_t ms;
    char text[TIMESTAMP_SIZE];
    if (!timestamp_parse(field_text(record, field), &ms))
        return NULL;
    return text_new("%.19sZ", timestamp_format(ms, text));
}

static char *span(int64_t start_ms, int64_t end_ms)
{
    return duration_format((end_ms - start_ms + SECOND_MS / 2) / SECOND_MS);
}

char *cell_age(const json_t *record, const char *field)
{
    int64_t start_ms, closed_ms;
    if (!timestamp_parse(field_text(record, field), &start_ms))
        return NULL;
    return span(start_ms,
                timestamp_parse(field_text(record, "closed_at"), &closed_ms) ? closed_ms : clock_ms(CLOCK_REALTIME));
}

char *cell_time_left(const json_t *record, const char *field)
{
    int64_t end_ms;
    if (*field_text(record, "closed_at") || !timestamp_parse(field_text(record, field), &end_ms))
        return NULL;
    return span(clock_ms(CLOCK_REALTIME), end_ms);
}

char *cell_lease_left(const json_t *record, const char *field)
{
    int64_t created_ms, paused_ms;
    if (!timestamp_parse(field_text(record, "paused_at"), &paused_ms) ||
        !timestamp_parse(field_text(record, "created_at"), &created_ms))
        return cell_time_left(record, field);
    double earlier_pauses = json_number_value(json_object_get(record, "paused_seconds"));
    int64_t ran_ms = paused_ms - created_ms - (int64_t)(earlier_pauses * SECOND_MS);
    return span(ran_ms, field_integer(record, "ttl") * SECOND_MS);
}

char *cell_bytes(const json_t *record, const char *field)
{
    return has_number(record, field) ? size_format(field_integer(record, field)) : NULL;
}

char *cell_mib(const json_t *record, const char *field)
{
    return has_number(record, field) ? size_format(field_integer(record, field) * 1024 * 1024) : NULL;
}

char *cell_micros(const json_t *record, const char *field)
{
    return has_number(record, field) ? money_format(field_integer(record, field), MICROS, CENTS) : NULL;
}

char *cell_nanos(const json_t *record, const char *field)
{
    return has_number(record, field) ? money_format(field_integer(record, field), NANOS, CENTS) : NULL;
}

char *cell_amount(const json_t *record, const char *field)
{
    return has_number(record, field) ? money_format(field_integer(record, field), MICROS, MICROS) : NULL;
}

char *cell_screen(const json_t *record, const char *field)
{
    const json_t *screen = json_object_get(record, field);
    if (!json_is_object(screen))
        return NULL;
    return text_new("%" PRId64 "x%" PRId64, field_integer(screen, "width"), field_integer(screen, "height"));
}

char *cell_labels(const json_t *record, const char *field)
{
    json_t *labels = json_object_get(record, field);
    char *text = NULL;
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value)
        text = cell_append(text, ",", "%s=%s", name, field_text(labels, name));
    return text;
}

char *cell_share(const json_t *record, const char *field)
{
    const json_t *share = json_object_get(record, field);
    if (!json_is_object(share))
        return NULL;
    return text_new("%" PRId64 " of %" PRId64, field_integer(share, "live"), field_integer(share, "max"));
}

static const char *ceiling_prefix(const json_t *setting)
{
    return field_is_true(setting, "is_ceiling") ? "ceiling on " : "";
}

char *cell_bound(const json_t *record, const char *field)
{
    const json_t *bound = json_object_get(record, field);
    if (!json_is_object(bound))
        return NULL;
    AUTO_FREE char *setting = field_title(field_text(bound, "setting"));
    return text_new("%" PRId64 " at most, because of the %s's %s%s; room for %" PRId64 " more",
                    field_integer(bound, "desktops"), field_text(bound, "level"), ceiling_prefix(bound), setting,
                    field_integer(bound, "more"));
}

char *cell_rate_refusal(const json_t *record, const char *field)
{
    AUTO_FREE char *age = cell_age(record, field);
    return text_new("a %s's %s%s of %" PRId64 " has refused %" PRId64 " of the requests in %s, the last %s ago",
                    field_text(record, "level"), ceiling_prefix(record), field_text(record, "setting"),
                    field_integer(record, "max"), field_integer(record, "count"), field_text(record, "workspace"),
                    age ? age : "a while");
}

static bool is_money(const char *field)
{
    const char *suffix = strrchr(field, '_');
    return suffix && text_equal(suffix, MONEY_SUFFIX);
}

char *field_title(const char *field)
{
    return text_new("%.*s", (int)(strlen(field) - (is_money(field) ? strlen(MONEY_SUFFIX) : 0)), field);
}

char *cell_limit(const json_t *record, const char *field)
{
    static Cell *const CELLS[] = {[MEASURE_COUNT] = cell_plain,
                                  [MEASURE_SECONDS] = cell_duration,
                                  [MEASURE_BYTES] = cell_bytes,
                                  [MEASURE_MICROS] = cell_micros};
    LimitId id;
    if (limit_find(field, &id))
        return CELLS[limit_rows[id].measure](record, field);
    return is_money(field) ? cell_micros(record, field) : cell_plain(record, field);
}

char *cell_limit_or_none(const json_t *record, const char *field)
{
    char *text = cell_limit(record, field);
    LimitId id;
    bool none_is_a_value =
        limit_find(field, &id) && limit_rows[id].words && text_index(limit_rows[id].words, "none") >= 0;
    return text ? text : text_new("%s", none_is_a_value ? "unset" : "none");
}

char *cell_limits(const json_t *record, const char *field)
{
    char *text = NULL;
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        AUTO_FREE char *title = field_title(row->name);
        AUTO_FREE char *value = cell_limit(json_object_get(record, field), row->name);
        if (value)
            text = cell_append(text, ",", "%s=%s", title, value);
    }
    return text;
}

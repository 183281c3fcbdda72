#include <deskd/fields.h>

#include <string.h>

#include <deskd/figure.h>
#include <deskd/limits.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

Fields fields_open(json_t *object, Refusal *refusal)
{
    return (Fields){.object = json_incref(object), .unread = json_copy(object), .refusal = refusal};
}

bool fields_finish(Fields *fields)
{
    void *first = json_object_iter(fields->unread);
    if (first)
        field_refuse(fields, json_object_iter_key(first), "is not a %s of this request",
                     fields->is_query ? "parameter" : "field");
    return !fields->refusal->code;
}

void fields_clear(Fields *fields)
{
    json_decref(fields->object);
    json_decref(fields->unread);
    fields->object = fields->unread = NULL;
}

void field_refuse(Fields *fields, const char *name, const char *format, ...)
{
    Refusal *refusal = fields->refusal;
    if (refusal->code)
        return;
    char complaint[ERROR_MESSAGE_SIZE];
    va_list list;
    va_start(list, format);
    text_vformat(complaint, sizeof(complaint), format, list);
    va_end(list);

    char path[sizeof(refusal->field)];
    TEXT_FORMAT(path, "%s%s", fields->prefix ? fields->prefix : "", name);
    refuse(refusal, REFUSAL_INVALID_REQUEST, "\"%s\" %s.", path, complaint);
    TEXT_COPY(refusal->field, path);
}

bool field_is_given(const Fields *fields, const char *name)
{
    return json_object_get(fields->object, name) != NULL;
}

void field_require(Fields *fields, const char *name)
{
    if (!field_is_given(fields, name) || json_is_null(json_object_get(fields->object, name)))
        field_refuse(fields, name, "is required");
}

json_t *field_json(Fields *fields, const char *name)
{
    json_object_del(fields->unread, name);
    json_t *value = json_object_get(fields->object, name);
    return json_is_null(value) ? NULL : value;
}

static json_t *single(Fields *fields, const char *name)
{
    json_t *value = field_json(fields, name);
    if (!fields->is_query)
        return value;
    if (json_array_size(value) > 1)
        field_refuse(fields, name, "is given more than once");
    return json_array_get(value, 0);
}

const char *json_plain_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool to_integer(const Fields *fields, const json_t *value, int64_t *integer)
{
    if (fields->is_query)
        return text_to_integer(json_string_value(value), INT64_MIN, INT64_MAX, integer);
    if (json_is_integer(value)) {
        *integer = json_integer_value(value);
        return true;
    }
    /* Many JSON writers spell a whole number as 600.0. */
    double real = json_real_value(value);
    if (!json_is_real(value) || real < -(double)LIMIT_VALUE_MAX || real > (double)LIMIT_VALUE_MAX)
        return false;
    *integer = (int64_t)real;
    return (double)*integer == real;
}

/* The API's names tell their units. */
static Measure measure_of(const char *name)
{
    LimitId id;
    if (limit_find(name, &id))
        return limit_rows[id].measure;
    const char *ending = strrchr(name, '_');
    if (ending && text_equal(ending, "_micros"))
        return MEASURE_MICROS;
    if (ending && text_equal(ending, "_nanos"))
        return MEASURE_NANOS;
    return text_equal(name, "ttl") || text_equal(name, "extend_by") ? MEASURE_SECONDS : MEASURE_COUNT;
}

int64_t field_integer(Fields *fields, const char *name, int64_t min, int64_t max, int64_t fallback)
{
    json_t *value = single(fields, name);
    int64_t integer;
    if (!value)
        return fallback;
    bool is_whole = to_integer(fields, value, &integer);
    if (is_whole && integer >= min && integer <= max)
        return integer;
    Measure measure = measure_of(name);
    /* The largest maxima are there for the arithmetic, and of no interest to someone who gave too little. */
    if (is_whole && (measure != MEASURE_COUNT || max >= LIMIT_VALUE_MAX))
        field_refuse(fields, name, "must be at %s %s", integer < min ? "least" : "most",
                     figure_of(measure, integer < min ? min : max).text);
    else if (json_is_string(value) && !fields->is_query)
        field_refuse(fields, name, "must be a whole number, without quotes");
    else if (min == INT64_MIN || max >= LIMIT_VALUE_MAX)
        field_refuse(fields, name, "must be a whole number");
    else
        field_refuse(fields, name, "must be a whole number from %s to %s", figure_count(min).text,
                     figure_count(max).text);
    return fallback;
}

int64_t field_wait_ms(Fields *fields, const char *name, int64_t max_ms, int64_t fallback_ms)
{
    json_t *value = single(fields, name);
    json_auto_t *parsed = fields->is_query ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL) : NULL;
    const json_t *seconds = parsed ? parsed : value;
    double ms = json_number_value(seconds) * (double)SECOND_MS;
    if (json_is_number(seconds) && ms >= 0 && ms <= (double)max_ms)
        return ms > 0 && ms < 1 ? 1 : (int64_t)ms;
    if (value)
        field_refuse(fields, name, "must be %sfrom 0 to %s", json_is_number(seconds) ? "" : "a number of seconds, ",
                     figure_duration(max_ms / SECOND_MS).text);
    return fallback_ms;
}

const char *field_text(Fields *fields, const char *name, size_t size, const char *fallback)
{
    json_t *value = single(fields, name);
    const char *text = json_plain_text(value);
    if (text && strlen(text) < size)
        return text;
    if (text)
        field_refuse(fields, name, "must be at most %zu bytes long", size - 1);
    else if (value)
        field_refuse(fields, name, "must be a string, without NUL characters");
    return fallback;
}

int field_word(Fields *fields, const char *name, const char *const *words, int fallback)
{
    json_t *value = single(fields, name);
    if (!value)
        return fallback;
    int index = json_plain_text(value) ? text_index(words, json_plain_text(value)) : -1;
    if (index >= 0)
        return index;

    char choices[ERROR_MESSAGE_SIZE] = "";
    for (size_t i = 0, used = 0; words[i]; i++, used = strlen(choices))
        text_format(choices + used, sizeof(choices) - used, "%s\"%s\"",
                    !i             ? ""
                    : words[i + 1] ? ", "
                                   : " or ",
                    words[i]);
    field_refuse(fields, name, "must be %s", choices);
    return fallback;
}

size_t json_count_values(const char *text, size_t size)
{
    size_t values = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            i += text[i] == '\\';
        else
            values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return values;
}

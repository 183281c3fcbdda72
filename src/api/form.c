#include "form.h"

#include <deskd/figure.h>

#include "request.h"

/* Of a field that was given. */
static int64_t read_number(Fields *fields, const Field *field)
{
    const char *name = field->name;
    const json_t *value = field_json(fields, name);
    int64_t number = field->number;
    double ms = json_number_value(value) * (double)SECOND_MS;
    switch (field->type) {
    case FIELD_INTEGER:
        return field_integer(fields, name, field->min, field->max, number);
    case FIELD_WAIT:
        return field_wait_ms(fields, name, field->max, number);
    case FIELD_WORD:
        return field_word(fields, name, field->words, (int)number);
    case FIELD_SECONDS:
        if (ms > 0 && ms <= (double)field->max)
            return ms < 1 ? 1 : (int64_t)ms;
        field_refuse(fields, name, "must be %sabove 0 and at most %s",
                     json_is_number(value) ? "" : "a number of seconds, ",
                     figure_duration(field->max / SECOND_MS).text);
        return number;
    case FIELD_BOOLEAN:
        if (fields->is_query)
            return field_word(fields, name, WORDS("false", "true"), (int)number);
        if (!json_is_boolean(value))
            field_refuse(fields, name, "must be true or false");
        return json_is_true(value);
    default:
        if (!timestamp_parse(field_text(fields, name, SIZE_MAX, ""), &number))
            field_refuse(fields, name, "must be a date such as 2026-01-31 or a time such as 2026-01-31T09:30:00Z");
        return number;
    }
}

static void read_text(Fields *fields, const Field *field, void *member)
{
    const char *text = field_text(fields, field->name, field->max ? (size_t)field->max : SIZE_MAX, NULL);
    if (text && field->type == FIELD_NAME && !text_is_name(text))
        field_refuse(fields, field->name,
                     "must be lower-case letters, digits and \"._-\", starting with a letter or digit");
    if (text && !*text && field->min)
        field_refuse(fields, field->name, "must not be empty");
    text = text ? text : field->text;
    if (text && field->is_pointer)
        *(const char **)member = text;
    else if (text && field->size)
        text_format(member, field->size, "%s", text);
}

static void store_number(const Field *field, void *member, int64_t number)
{
    if (field->size == sizeof(int64_t))
        *(int64_t *)member = number;
    else if (field->size == sizeof(int))
        *(int *)member = (int)number;
    else if (field->size == sizeof(bool))
        *(bool *)member = number;
}

static void read_value(Fields *fields, const Field *field, void *member)
{
    if (field->type == FIELD_TEXT || field->type == FIELD_NAME)
        read_text(fields, field, member);
    else if (field_json(fields, field->name))
        store_number(field, member, read_number(fields, field));
    else if (field->has_default || field->number)
        store_number(field, member, field->number);
}

/* A header or a path's argument, read as the one parameter of a query of its own. */
static Fields open_outside(Request *request, const Field *field, Refusal *refusal)
{
    const char *text = field->place == IN_HEADER ? http_header(request->http, field->name) : request->last_argument;
    json_t *object = text ? json_pack("{s[o]}", field->name, json_string_nocheck(text)) : json_object();
    return (Fields){.object = request_own_json(request, object), .is_query = true, .refusal = refusal};
}

void form_read(Request *request, Fields *fields, const Field *form, void *values) /* NOLINT(misc-no-recursion) */
{
    for (const Field *field = form; field && field->type != FIELD_END && !fields->refusal->code; field++) {
        Fields outside = field->place ? open_outside(request, field, fields->refusal) : (Fields){0};
        Fields *source = field->place ? &outside : fields;
        void *member = (char *)values + field->offset;
        if (field->is_required && !field->step_requires)
            field_require(source, field->name);
        if (field->type == FIELD_FORM)
            form_read(request, source, field->form, member);
        else if (field->type != FIELD_CUSTOM)
            read_value(source, field, member);
        if (field->then && !fields->refusal->code)
            field->then(request, source, field->type == FIELD_CUSTOM ? member : values);
    }
}

void form_read_nested(Request *request, Fields *parent, const char *name, json_t *object, const Field *form,
                      void *values)
{
    AUTO_FREE char *prefix = text_new("%s%s.", parent->prefix ? parent->prefix : "", name);
    Fields fields = fields_open(object, parent->refusal);
    fields.prefix = prefix;
    form_read(request, &fields, form, values);
    fields_finish(&fields);
    fields_clear(&fields);
}

static json_t *describe_type(const Field *field)
{
    json_int_t min = field->min;
    json_int_t max = field->max;
    if (field->view)
        return field->view(NULL);
    switch (field->type) {
    case FIELD_INTEGER:
        return min == INT64_MIN ? schema_parse("{'type': 'integer', 'format': 'int64'}")
                                : json_pack("{ss sI sI}", "type", "integer", "minimum", min, "maximum", max);
    case FIELD_SECONDS:
    case FIELD_WAIT:
        return json_pack("{ss si sI}", "type", "number", field->type == FIELD_WAIT ? "minimum" : "exclusiveMinimum", 0,
                         "maximum", max / SECOND_MS);
    case FIELD_BOOLEAN:
        return schema_of("boolean");
    case FIELD_WORD:
        return schema_words(field->words);
    case FIELD_TIME:
        return schema_parse("{'type': 'string', 'anyOf': [{'format': 'date'}, {'format': 'date-time'}]}");
    case FIELD_TEXT:
        return json_pack("{ss so* so*}", "type", "string", "maxLength", max ? json_integer(max - 1) : NULL, "minLength",
                         min ? json_integer(min) : NULL);
    case FIELD_NAME:
        return schema_parse("{'type': 'string', 'pattern': '^[a-z0-9][a-z0-9._-]{0,62}$'}");
    default:
        return json_object();
    }
}

static json_t *describe_default(const Field *field)
{
    if (field->text || field->words)
        return json_string(field->text ? field->text : field->words[field->number]);
    if (field->type == FIELD_BOOLEAN)
        return json_boolean(field->number);
    return render_ratio(field->number, field->type == FIELD_INTEGER ? 1 : SECOND_MS);
}

static json_t *describe_value(const Field *field)
{
    json_t *schema = describe_type(field);
    if (field->has_default)
        json_object_set_new(schema, "default", describe_default(field));
    if (field->schema)
        json_object_update_new(schema, schema_parse(field->schema));
    return schema;
}

json_t *form_describe(const Field *form) /* NOLINT(misc-no-recursion) */
{
    json_t *object = schema_of("object");
    const Field *field = form;
    for (; field->type != FIELD_END; field++) {
        json_t *schema = field->form ? form_describe(field->form) : describe_value(field);
        if (field->title)
            schema = schema_titled(schema_about(schema, field->about), field->title);
        if (field->name && !field->is_required)
            schema = schema_or_null(schema);
        schema_add(object, field->name, schema_about(schema, field->title ? NULL : field->about),
                   field->is_required || !field->name);
    }
    json_object_set_new(object, "additionalProperties", json_false());
    return schema_titled(object, field->title);
}

json_t *form_describe_parameters(const Field *form) /* NOLINT(misc-no-recursion) */
{
    static const char *const places[] = {[IN_FORM] = "query", [IN_HEADER] = "header", [IN_PATH] = "path"};
    json_t *list = json_array();
    for (const Field *field = form; field && field->type != FIELD_END; field++) {
        json_auto_t *included = field->form ? form_describe_parameters(field->form) : NULL;
        json_array_extend(list, included);
        if (field->name)
            json_array_append_new(list, json_pack("{ss ss so* ss* so}", "name", field->name, "in", places[field->place],
                                                  "required", field->is_required ? json_true() : NULL, "description",
                                                  field->about, "schema", describe_value(field)));
    }
    return list;
}

#include <criterion/criterion.h>
#include <string.h>

#include "../../../src/api/request.h"

typedef struct Values {
    int64_t count;
    bool flag;
    int word;
    char name[8];
    const char *note;
} Values;

static const Field inner_form[] = {{"flag", BOOLEAN, AT(Values, flag), DEFAULT(true)}, {END}};
static const Field form[] = {
    {"name", "Its name", TEXT(8), AT(Values, name), REQUIRED},
    {"count", INTEGER(1, 9), AT(Values, count)},
    {"word", WORD(WORDS("a", "b")), AT(Values, word), IF_ABSENT(-1)},
    {"note", TEXT(0), NOT_EMPTY, AT(Values, note)},
    {INCLUDE(inner_form)},
    {END},
};

static Refusal read_body(const char *text, Values *values)
{
    Refusal refusal = {0};
    json_auto_t *body = schema_parse(text);
    Fields fields = fields_open(body, &refusal);
    form_read(NULL, &fields, form, values);
    fields_finish(&fields);
    fields_clear(&fields);
    return refusal;
}

Test(form, an_absent_or_null_field_gets_its_default_or_keeps_what_was_there)
{
    Values values = {.count = 7};
    cr_assert_eq(read_body("{'name': 'n', 'count': null}", &values).code, REFUSAL_NONE);
    cr_assert(values.count == 7 && values.flag && values.word == -1 && !values.note);
    cr_assert_eq(read_body("{'name': '1234567', 'count': 9, 'word': 'b', 'flag': false}", &values).code, REFUSAL_NONE);
    cr_assert(values.count == 9 && !values.flag && values.word == 1);
    cr_assert_str_eq(values.name, "1234567");
}

Test(form, the_first_mistake_in_the_order_of_the_rows_is_named)
{
    Values values = {0};
    cr_assert_str_eq(read_body("{'count': 0}", &values).message, "\"name\" is required.");
    cr_assert_str_eq(read_body("{'name': '12345678'}", &values).field, "name");
    cr_assert_str_eq(read_body("{'other': 1, 'flag': 1, 'count': 10, 'name': ''}", &values).field, "count");
    cr_assert_str_eq(read_body("{'name': '', 'note': ''}", &values).message, "\"note\" must not be empty.");
    cr_assert_str_eq(read_body("{'other': 1, 'name': ''}", &values).field, "other");
}

Test(form, the_description_has_the_bounds_that_are_checked)
{
    json_auto_t *schema = form_describe(form);
    json_auto_t *expected = schema_parse(
        "{'type': 'object', 'required': ['name'], 'additionalProperties': false, 'properties': {"
        "'name': {'type': 'string', 'maxLength': 7, 'description': 'Its name'},"
        "'count': {'type': ['integer', 'null'], 'minimum': 1, 'maximum': 9}, 'word': {'enum': ['a', 'b', null]},"
        "'note': {'type': ['string', 'null'], 'minLength': 1}, 'flag': {'type': ['boolean', 'null'], 'default': "
        "true}}}");
    cr_assert(json_equal(schema, expected));
}

static json_t *show_values(const void *subject)
{
    const Values *it = subject;
    const Member members[] = {{"note", TEXT_OR_NULL(it->note)}, {"count", AS_INTEGER(it->count), ONLY_IF(it->flag)}};
    return OBJECT(NULL, NULL, members);
}

Test(view, one_table_renders_and_describes)
{
    AUTO_FREE char *value = render_dump(show_values(&(Values){.count = 2}));
    AUTO_FREE char *schema = render_dump(show_values(NULL));
    cr_assert_str_eq(value, "{\"note\":null}");
    cr_assert_str_eq(schema,
                     "{\"type\":\"object\",\"required\":[\"note\"],\"properties\":{\"note\":{\"type\":[\"string\","
                     "\"null\"]},\"count\":{\"type\":\"integer\"}}}");
}

/* AT gives only an offset and a size, so the compiler cannot see a member of the wrong type. */
static void check_rows(const Route *route, const Field *rows) /* NOLINT(misc-no-recursion) */
{
    for (const Field *row = rows; row && row->type != FIELD_END; row++) {
        bool is_text = row->type == FIELD_TEXT || row->type == FIELD_NAME;
        int64_t largest = row->size == sizeof(bool) ? 1 : row->size == sizeof(int) ? INT32_MAX : INT64_MAX;
        check_rows(route, row->form);
        cr_assert_leq(row->offset + row->size, route->job_size, "%s: %s", route->path, row->name);
        if (row->size && is_text && !row->is_pointer)
            cr_assert(row->max && row->size >= (size_t)row->max, "%s: %s", route->path, row->name);
        if (row->size && !is_text && row->type != FIELD_CUSTOM)
            cr_assert(!row->is_pointer && row->size <= sizeof(int64_t) && row->max <= largest &&
                          (row->type != FIELD_TIME || largest == INT64_MAX) &&
                          (!row->words || largest > 1 || !row->words[2]),
                      "%s: %s", route->path, row->name);
    }
}

Test(routes, every_field_fits_its_member)
{
    for (const RouteTable *table = route_tables; table->tag; table++) {
        for (const Route *route = table->routes; route->method; route++) {
            check_rows(route, route->parameters);
            check_rows(route, route->body);
            check_rows(route->variant, route->variant ? route->variant->body : NULL);
        }
    }
}

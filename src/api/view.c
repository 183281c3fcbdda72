#include "view.h"

#include <sodium.h>
#include <string.h>

#include <deskd/text.h>

json_t *view_object(bool describes, const char *title, const char *about, const Member *members, size_t count)
{
    json_t *object = describes ? schema_about(schema_of("object"), about) : json_object();
    for (const Member *member = members; member < members + count; member++) {
        if (member->is_absent)
            json_decref(member->value);
        else if (describes)
            schema_add(object, member->name, schema_about(member->value, member->about), !member->is_optional);
        else if (member->name)
            json_object_set_new(object, member->name, member->value);
        else
            json_object_update_new(object, member->value);
    }
    return describes ? schema_titled(object, title) : object;
}

json_t *render_bytes_as_text(const void *bytes, size_t size)
{
    size_t length;
    AUTO_FREE char *text = text_from_bytes(size ? bytes : "", size, &length);
    return json_stringn_nocheck(text, length);
}

json_t *render_base64(const void *bytes, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = memory_zeroed(room, 1);
    return json_string_nocheck(sodium_bin2base64(text, room, bytes, size, sodium_base64_VARIANT_ORIGINAL));
}

json_t *render_text(const char *text)
{
    return text && *text ? render_bytes_as_text(text, strlen(text)) : json_null();
}

json_t *render_time(int64_t ms)
{
    char text[TIMESTAMP_SIZE];
    return ms == 0 || ms == NEVER_MS ? json_null() : json_string(timestamp_format(ms, text));
}

json_t *render_ratio(int64_t count, int64_t per_unit)
{
    return count % per_unit == 0 ? json_integer(count / per_unit) : json_real((double)count / (double)per_unit);
}

char *render_dump(json_t *value)
{
    /* Fifteen digits print 0.1 as 0.1. */
    char *text = memory_checked(json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    json_decref(value);
    return text;
}

json_t *schema_parse(const char *text)
{
    AUTO_FREE char *json = text_new("%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return memory_checked(json_loads(json, 0, NULL));
}

json_t *schema_of(const char *type)
{
    return json_pack("{ss}", "type", type);
}

json_t *schema_time(void)
{
    return schema_parse("{'type': 'string', 'format': 'date-time'}");
}

json_t *schema_words(const char *const *words)
{
    json_t *list = json_array();
    for (; *words; words++)
        json_array_append_new(list, render_text(*words));
    return json_pack("{so}", "enum", list);
}

json_t *schema_list(json_t *item)
{
    return json_pack("{ss so}", "type", "array", "items", item);
}

json_t *schema_map(json_t *value)
{
    return json_pack("{ss so}", "type", "object", "additionalProperties", value);
}

json_t *schema_or_null(json_t *schema)
{
    json_t *type = json_object_get(schema, "type");
    if (json_is_string(type))
        json_object_set_new(schema, "type", json_pack("[Os]", type, "null"));
    else if (!type && json_array_append_new(json_object_get(schema, "enum"), json_null()) < 0 &&
             json_array_append_new(json_object_get(schema, "anyOf"), schema_of("null")) < 0)
        return json_pack("{s[oo]}", "anyOf", schema, schema_of("null"));
    return schema;
}

json_t *schema_about(json_t *schema, const char *about)
{
    if (about)
        json_object_set_new(schema, "description", json_string(about));
    return schema;
}

/* The schema waits inside the reference until the document's writer moves it among the components. */
json_t *schema_titled(json_t *schema, const char *title)
{
    return title ? json_pack("{s[so]}", "$ref", title, schema) : schema;
}

json_t *schema_ref(const char *title)
{
    return schema_titled(json_object(), title);
}

void schema_add(json_t *object, const char *name, json_t *schema, bool is_required)
{
    json_auto_t *more = name ? json_pack("{s[s] s{so}}", "required", name, "properties", name, schema) : schema;
    json_t *titled = json_array_get(json_object_get(more, "$ref"), 1);
    json_t *required = is_required ? json_object_get(titled ? titled : more, "required") : NULL;
    if (required && json_array_extend(json_object_get(object, "required"), required) < 0)
        json_object_set(object, "required", required);
    json_auto_t *properties = json_pack("{sO*}", "properties", json_object_get(titled ? titled : more, "properties"));
    json_object_update_recursive(object, properties);
}

#include "labels.h"

#include <string.h>

static void write_labels(Fields *fields, const char *field, const json_t *object, char labels[LABELS_SIZE])
{
    size_t size = json_dumpb(object, labels, LABELS_SIZE, JSON_COMPACT | JSON_SORT_KEYS);
    if (size >= LABELS_SIZE)
        field_refuse(fields, field, "must come to less than %d bytes of JSON", LABELS_SIZE);
    labels[size < LABELS_SIZE ? size : 0] = '\0';
}

/* "=" and "," separate names in filters and in groupings. */
static bool is_label_name(const char *name)
{
    return *name && strlen(name) < NAME_SIZE && !strpbrk(name, "=,");
}

/* Lays the body's `field` over `inherited`. */
static void read_over(Fields *body, const char *field, bool null_removes, const char *inherited,
                      char labels[LABELS_SIZE])
{
    json_auto_t *merged = json_loads(inherited, 0, NULL);
    json_t *given = field_json(body, field);
    if (given && !json_is_object(given))
        field_refuse(body, field, "must be an object of strings");

    const char *name;
    json_t *value;
    json_object_foreach (given, name, value) {
        if (!is_label_name(name))
            field_refuse(body, field, "has the name \"%.64s\": a name is 1 to %d bytes without \"=\" or \",\"", name,
                         NAME_SIZE - 1);
        else if (null_removes && json_is_null(value))
            json_object_del(merged, name);
        else if (!json_plain_text(value))
            field_refuse(body, field, "must be an object of strings, and \"%s\" is not a string", name);
        else
            json_object_set(merged, name, value);
    }
    write_labels(body, field, merged, labels);
}

void labels_read(Request *request, Fields *body, void *labels)
{
    read_over(body, "labels", false, NO_LABELS, labels);
}

void labels_read_additions(Request *request, Fields *body, void *labels)
{
    read_over(body, "labels", false, request->target ? lease_record(request->target)->labels : NO_LABELS, labels);
}

void labels_read_changes(Request *request, Fields *body, void *labels)
{
    if (field_json(body, "change_labels"))
        read_over(body, "change_labels", true, lease_record(request->target)->labels, labels);
}

json_t *show_label_changes(const void *subject)
{
    return schema_map(schema_or_null(schema_of("string")));
}

void labels_read_filter(Request *request, Fields *query, void *labels)
{
    json_auto_t *object = json_object();
    json_t *pairs = field_json(query, "label");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i));
        size_t length = strcspn(pair, "=");
        if (length == 0 || !pair[length])
            field_refuse(query, "label", "must be NAME=VALUE");
        else if (json_object_getn(object, pair, length))
            field_refuse(query, "label", "names \"%.*s\" twice", (int)length, pair);
        else
            json_object_setn_new(object, pair, length, json_string(pair + length + 1));
    }
    write_labels(query, "label", object, labels);
}

bool labels_match(const char *labels, const char *filter)
{
    if (text_equal(filter, NO_LABELS))
        return true;
    json_auto_t *have = json_loads(labels, 0, NULL);
    json_auto_t *wanted = json_loads(filter, 0, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (wanted, name, value)
        if (!json_equal(json_object_get(have, name), value))
            return false;
    return true;
}

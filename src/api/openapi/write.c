/* Usage: write-openapi BASE
 *
 * Prints docs/openapi.json: the route tables, laid over the document BASE. That holds what no table knows: the JSON
 * that other modules read or write, such as actions, the details of events and the usage report. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "../auth/auth.h"
#include "../dispatch.h"
#include "../idempotency.h"
#include "../respond.h"

enum {
    LINE_WIDTH = 120
};

static json_t *content_of(json_t *schema)
{
    return json_pack("{s{so}}", "application/json", "schema", schema);
}

static bool has_parameter(const json_t *list, const json_t *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(name, json_object_get(json_array_get(list, i), "name")))
            return true;
    return false;
}

static json_t *describe_parameters(const Route *route)
{
    json_auto_t *own = form_describe_parameters(route->parameters);
    json_t *list = json_array();
    for (const char *open = route->path; (open = strchr(open, '{')); open++) {
        json_t *name = json_stringn(open + 1, strcspn(open + 1, "}"));
        if (has_parameter(own, name))
            json_decref(name);
        else
            json_array_append_new(list, json_pack("{so ss sb so}", "name", name, "in", "path", "required", true,
                                                  "schema", schema_of("string")));
    }
    json_array_extend(list, own);
    const Field *common[] = {route->flags & MAY_NOT_TOUCH ? touch_parameter : NULL,
                             route->flags & PUBLIC ? NULL : workspace_parameter,
                             route->flags & IDEMPOTENT ? idempotency_headers : NULL};
    for (size_t i = 0; i < ARRAY_LENGTH(common); i++) {
        json_auto_t *more = form_describe_parameters(common[i]);
        json_array_extend(list, more);
    }
    return list;
}

static json_t *describe_body(const Route *route)
{
    json_t *schema = form_describe(route->body);
    json_t *titled = json_array_get(json_object_get(schema, "$ref"), 1);
    bool is_required = json_object_get(titled ? titled : schema, "required");
    if (route->variant)
        schema = json_pack("{s[oo]}", "anyOf", form_describe(route->variant->body), schema);
    return json_pack("{sb so}", "required", is_required, "content", content_of(schema));
}

static json_t *describe_responses(const Route *route)
{
    unsigned status = route_status(route);
    json_auto_t *content = route->answer || route->item ? content_of(route_show(route, NULL)) : json_object();
    AUTO_FREE char *media = text_new("%s", route->media ? route->media : "");
    for (char *rest = media, *type; (type = strtok_r(rest, " ", &rest));)
        json_object_set_new(content, type,
                            json_pack("{so*}", "schema", route->media_view ? route->media_view(NULL) : NULL));
    char name[NAME_SIZE];
    return json_pack("{s{ss sO*} s{ss}}", TEXT_FORMAT(name, "%u", status), "description",
                     status == 201   ? "Created"
                     : status == 302 ? "Redirect"
                                     : "OK",
                     "content", json_object_size(content) ? content : NULL, "default", "$ref",
                     "#/components/responses/Error");
}

static json_t *describe_operation(const Route *route, const char *tag)
{
    bool is_public = route->flags & PUBLIC;
    json_t *roles = is_public ? json_pack("[s]", "public") : json_array();
    json_auto_t *security = json_array();
    for (Role role = 0; !is_public && role_names[role]; role++) {
        if (role_may_call(role, route->flags)) {
            json_array_append_new(roles, json_string(role_names[role]));
            json_array_append_new(security, json_pack("{s[s]}", "key", role_names[role]));
        }
    }
    if (!is_public)
        json_array_append_new(security, json_object()); /* the operator on the socket */
    json_t *operation = json_pack("{ss s[s] ss so sO* so so* so}", "operationId", route->id, "tags", tag, "summary",
                                  route->summary, "x-roles", roles, "security", route->flags & MEMBER ? NULL : security,
                                  "parameters", describe_parameters(route), "requestBody",
                                  route->body ? describe_body(route) : NULL, "responses", describe_responses(route));
    json_auto_t *extras = schema_parse(route->extras ? route->extras : "{}");
    json_object_update_recursive(operation, extras);
    return operation;
}

/* Moves each titled schema within `value` into `schemas`, and leaves a reference. */
static void gather_schemas(json_t *value, json_t *schemas) /* NOLINT(misc-no-recursion) */
{
    const char *name;
    size_t index;
    json_t *member;
    json_array_foreach (value, index, member)
        gather_schemas(member, schemas);
    json_object_foreach (value, name, member)
        gather_schemas(member, schemas);

    const char *title;
    if (json_unpack(value, "{s[so]}", "$ref", &title, &member) < 0)
        return;
    json_t *earlier = json_object_get(schemas, title);
    if (earlier && !json_equal(earlier, member)) {
        fprintf(stderr, "write-openapi: two different schemas have the title %s\n", title);
        exit(EXIT_FAILURE);
    }
    json_object_set(schemas, title, member);
    json_object_set_new(value, "$ref", json_sprintf("#/components/schemas/%s", title));
}

/* On one line if it fits there after `used` columns, and otherwise with a line for each member. */
static void print(json_t *value, int indent, size_t used) /* NOLINT(misc-no-recursion) */
{
    AUTO_FREE char *line = memory_checked(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    bool is_object = json_is_object(value);
    if (used + strlen(line) < LINE_WIDTH || (!is_object && !json_is_object(json_array_get(value, 0)))) {
        fputs(line, stdout);
        return;
    }
    void *member = json_object_iter(value);
    for (size_t i = 0; member || i < json_array_size(value); i++, member = json_object_iter_next(value, member)) {
        int width = printf("%s\n%*s", i ? "," : is_object ? "{" : "[", indent + 2, "") - 2;
        width += member ? printf("\"%s\": ", json_object_iter_key(member)) : 0;
        print(member ? json_object_iter_value(member) : json_array_get(value, i), indent + 2, (size_t)width);
    }
    printf("\n%*s%s", indent, "", is_object ? "}" : "]");
}

int main(int argc, char **argv)
{
    json_error_t problem;
    json_auto_t *document = json_load_file(argc == 2 ? argv[1] : "", 0, &problem);
    if (!document) {
        fprintf(stderr, "write-openapi: %s, at line %d\n", problem.text, problem.line);
        return EXIT_FAILURE;
    }
    json_object_set_new(json_object_get(document, "info"), "version", json_string(DESKD_VERSION));
    json_t *paths = json_object_get(document, "paths");
    for (const RouteTable *table = route_tables; table->tag; table++) {
        for (const Route *route = table->routes; route->method; route++) {
            char method[NAME_SIZE];
            for (char *letter = TEXT_COPY(method, route->method); *letter; letter++)
                *letter = (char)tolower(*letter);
            json_auto_t *item = json_pack("{s{so}}", route->path, method, describe_operation(route, table->tag));
            json_object_update_recursive(paths, item);
        }
    }

    json_auto_t *schemas = json_object();
    json_auto_t *error = show_problem(NULL);
    gather_schemas(paths, schemas);
    gather_schemas(error, schemas);
    json_t *components = json_object_get(document, "components");
    json_object_update_recursive(schemas, json_object_get(components, "schemas"));
    json_object_set(components, "schemas", schemas);
    print(document, 0, 0);
    return puts("") < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

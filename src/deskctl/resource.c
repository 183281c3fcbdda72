#include "resource.h"

#include <deskd/id.h>
#include <deskd/memory.h>
#include <deskd/text.h>

static const struct {
    int kind;
    IdKind id; /* 0 for what has a name instead */
    const char *collection;
    const char *description;
} KINDS[] = {
    {DESKTOP, ID_DESKTOP, "desktops", "a desktop id (d- and 12 hex digits)"},
    {STATE, ID_STATE, "states", "a state id (s- and 12 hex digits)"},
    {RUN, ID_RUN, "runs", "a run id (r- and 12 hex digits)"},
    {KEY, ID_KEY, "keys", "a key id (k- and 12 hex digits)"},
    {IMAGE, 0, "images", "an image name (lower-case letters, digits and ._-)"},
    {WORKSPACE, 0, "workspaces", "a workspace name (lower-case letters, digits and ._-)"},
};

/* Desktops and states share most fields, and those that a record lacks are left out. */
static const Column RECORD[] = {
    {"Id", "id", cell_plain, LEFT},
    {"Name", "name", cell_plain, LEFT},
    {"Workspace", "workspace", cell_plain, LEFT},
    {"Key", "key", cell_plain, LEFT},
    {"Status", "status", cell_plain, LEFT},
    {"Reason", "closed_reason", cell_plain, LEFT},
    {"Image", "image", cell_plain, LEFT},
    {"Image build", "image_id", cell_plain, LEFT},
    {"Parent", "parent", cell_plain, LEFT},
    {"Run", "run", cell_plain, LEFT},
    {"Task", "task", cell_plain, LEFT},
    {"Episode", "episode", cell_plain, LEFT},
    {"Labels", "labels", cell_labels, LEFT},
    {"vCPUs", "vcpus", cell_plain, LEFT},
    {"Memory", "memory_mib", cell_mib, LEFT},
    {"Screen", "screen", cell_screen, LEFT},
    {"Size", "size_bytes", cell_bytes, LEFT},
    {"Lifetime", "ttl", cell_duration, LEFT},
    {"Time left", "expires_at", cell_time_left, LEFT},
    {"Idle timeout", "idle_timeout", cell_duration, LEFT},
    {"Created", "created_at", cell_time, LEFT},
    {"Last used", "last_used_at", cell_time, LEFT},
    {"Expires", "expires_at", cell_time, LEFT},
    {"Closed", "closed_at", cell_time, LEFT},
    {0},
};

int resource_route(const Command *command, int kinds, const char *name, const char *suffix, char route[ROUTE_SIZE])
{
    AUTO_FREE char *expected = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(KINDS); i++) {
        if (!(kinds & KINDS[i].kind))
            continue;
        if (KINDS[i].id ? id_is(KINDS[i].id, name) : text_is_name(name)) {
            text_format(route, ROUTE_SIZE, "/v1/%s/%s%s", KINDS[i].collection, name, suffix);
            return STATUS_DONE;
        }
        expected = cell_append(expected, " or ", "%s", KINDS[i].description);
    }
    return fail_usage(command, "\"%s\" is not %s", name, expected);
}

int resource_call(Command *command, int kinds, const char *method, const char *suffix, Printer *print)
{
    char route[ROUTE_SIZE];
    int status = resource_route(command, kinds, command->operands[0], suffix, route);
    return status != STATUS_DONE ? status : api_show(command, method, route, print);
}

int resource_delete_each(Command *command, int kinds)
{
    AUTO_FREE char(*routes)[ROUTE_SIZE] = memory_zeroed((size_t)command->operand_count, ROUTE_SIZE);
    for (int i = 0; i < command->operand_count; i++) {
        int status = resource_route(command, kinds, command->operands[i], "", routes[i]);
        if (status != STATUS_DONE)
            return status;
    }
    int first_failure = STATUS_DONE;
    for (int i = 0; i < command->operand_count; i++) {
        int status = api_show(command, "DELETE", routes[i], NULL);
        if (first_failure == STATUS_DONE)
            first_failure = status;
    }
    return first_failure;
}

json_t *resource_peek_query(const char *id)
{
    return id_is(ID_DESKTOP, id) ? json_pack("{s:b}", "touch", false) : NULL;
}

int resource_show(Command *command, int kinds)
{
    char route[ROUTE_SIZE];
    int status = resource_route(command, kinds, command->operands[0], "", route);
    if (status != STATUS_DONE)
        return status;

    json_auto_t *query = resource_peek_query(command->operands[0]);
    AUTO_RESPONSE Response response = {0};
    status = api_fetch_bytes(command, "GET", route, query, &response);
    if (status == STATUS_DONE && command->json)
        print_json(response.json);
    else if (status == STATUS_DONE)
        print_record(response.json, RECORD);
    else if (status == STATUS_GONE && !command->json)
        print_record(json_object_get(response.json, "details"), RECORD);
    return status;
}

#include "api.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include <deskd/id.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "output/output.h"

enum {
    RESTART_SECONDS_MAX = 60
};

/* A rate of 0 never lets a request through. */
static bool rate_will_pass(const Response *response)
{
    return text_equal(field_text(response->json, "code"), "rate_limited") &&
           field_integer(json_object_get(response->json, "details"), "max") > 0;
}

int api_try(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
            Response *response, Error *error)
{
    for (int seconds_away = 0;; response_clear(response)) {
        int result = client_transfer(&command->client, method, path, fields, transfer, response, error);
        bool is_away = result == -ECONNREFUSED || (result == -EIO && !ferror(stdout)) || response->status == 503;
        if (response_ok(response)) /* a stream that was cut */
            seconds_away = 0;

        if (command->patience >= WAITS_OUT_RATES && rate_will_pass(response)) {
            sleep((unsigned)MAX(response->retry_after, 1));
        } else if (command->patience >= WAITS_OUT_RESTARTS && is_away && seconds_away < RESTART_SECONDS_MAX) {
            if (seconds_away++ == 0)
                notice("deskd does not answer; trying again for %d s", RESTART_SECONDS_MAX);
            sleep(1);
        } else {
            return result;
        }
    }
}

int api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                 Response *response)
{
    Error error;
    if (api_try(command, method, path, fields, transfer, response, &error) < 0)
        return fail(command, "%s", error.message);
    if (response_ok(response))
        return STATUS_DONE;
    if (!*field_text(response->json, "message"))
        return fail(command, "%s answered %s %s with status %ld", command->client.socket, method, path,
                    response->status);
    return fail_with(command, response->json);
}

int api_fetch(Command *command, const char *method, const char *path, json_t *fields, json_t **answer)
{
    AUTO_RESPONSE Response response = {0};
    int status = api_transfer(command, method, path, fields, NULL, &response);
    if (status != STATUS_DONE)
        return status;
    if (!response.json && response.size > 0)
        return fail(command, "%s did not answer %s %s with a JSON object", command->client.socket, method, path);
    *answer = response.json ? json_incref(response.json) : json_object();
    return STATUS_DONE;
}

int api_fetch_list(Command *command, const char *path, json_t *query, json_t **answer)
{
    int status = api_fetch(command, "GET", path, query, answer);
    command->patience = MAX(command->patience, WAITS_OUT_RATES);
    json_t *cursor;
    while (status == STATUS_DONE && (cursor = json_object_get(*answer, "next")) && !json_is_null(cursor)) {
        json_object_set(query, "after", cursor);
        json_auto_t *page = NULL;
        status = api_fetch(command, "GET", path, query, &page);
        json_array_extend(json_object_get(*answer, "items"), json_object_get(page, "items"));
        json_t *next = json_object_get(page, "next");
        json_object_set(*answer, "next", next ? next : json_null());
    }
    return status;
}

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

int resource_route(Command *command, int kinds, const char *name, const char *suffix, char route[ROUTE_SIZE])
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

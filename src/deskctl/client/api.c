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

static int send_patiently(Command *command, const char *method, const char *path, json_t *fields,
                          const Transfer *transfer, Response *response, Error *error)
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

static bool set_failure(Response *response, const Error *error)
{
    json_decref(response->json);
    response->json = failure_new(CLIENT_FAILED, error->message);
    return false;
}

bool api_try_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                      Response *response)
{
    Error error;
    if (send_patiently(command, method, path, fields, transfer, response, &error) < 0)
        return set_failure(response, &error);
    if (response_ok(response) || *field_text(response->json, "message"))
        return response_ok(response);
    error_set(&error, EIO, "%s answered %s %s with status %ld", command->client.socket, method, path, response->status);
    return set_failure(response, &error);
}

bool api_try_fetch(Command *command, const char *method, const char *path, json_t *fields, Response *response)
{
    if (!api_try_transfer(command, method, path, fields, NULL, response))
        return false;
    if (response->size == 0)
        response->json = json_object();
    if (response->json)
        return true;
    Error error;
    error_set(&error, EIO, "%s did not answer %s %s with a JSON object", command->client.socket, method, path);
    return set_failure(response, &error);
}

void api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                  Response *response)
{
    if (!api_try_transfer(command, method, path, fields, transfer, response))
        exit(failure_report(command, response->json));
}

json_t *api_fetch(Command *command, const char *method, const char *path, json_t *fields)
{
    AUTO_RESPONSE Response response = {0};
    if (!api_try_fetch(command, method, path, fields, &response))
        exit(failure_report(command, response.json));
    return json_incref(response.json);
}

json_t *api_fetch_list(Command *command, const char *path, json_t *query)
{
    json_t *answer = api_fetch(command, "GET", path, query);
    command->patience = MAX(command->patience, WAITS_OUT_RATES);
    for (json_t *cursor; (cursor = json_object_get(answer, "next")) && !json_is_null(cursor);) {
        json_object_set(query, "after", cursor);
        json_auto_t *page = api_fetch(command, "GET", path, query);
        json_array_extend(json_object_get(answer, "items"), json_object_get(page, "items"));
        json_t *next = json_object_get(page, "next");
        json_object_set(answer, "next", next ? next : json_null());
    }
    return answer;
}

void api_fetch_each(Command *command, const char *path, json_t *query, ItemTaker *take, void *context)
{
    for (;;) {
        json_auto_t *page = api_fetch(command, "GET", path, query);
        const json_t *items = json_object_get(page, "items");
        for (size_t i = 0; i < json_array_size(items); i++)
            take(context, json_array_get(items, i));
        json_t *cursor = json_object_get(page, "next");
        if (!cursor || json_is_null(cursor))
            return;
        json_object_set(query, "after", cursor);
    }
}

static const struct {
    int kind;
    IdKind id; /* 0 for what has a name or a number instead */
    const char *collection;
    const char *description;
} KINDS[] = {
    {DESKTOP, ID_DESKTOP, "desktops", "a desktop id (d- and 12 hex digits)"},
    {STATE, ID_STATE, "states", "a state id (s- and 12 hex digits)"},
    {ASIDE, ID_STATE, "aside", "a state id (s- and 12 hex digits)"},
    {RUN, ID_RUN, "runs", "a run id (r- and 12 hex digits)"},
    {KEY, ID_KEY, "keys", "a key id (k- and 12 hex digits)"},
    {EPISODE, 0, "episodes", "an episode's id, which is a number"},
    {IMAGE, 0, "images", "an image name (lower-case letters, digits and ._-)"},
    {WORKSPACE, 0, "workspaces", "a workspace name (lower-case letters, digits and ._-)"},
};

const char *resource_check(Command *command, int kinds, const char *name)
{
    AUTO_FREE char *expected = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(KINDS); i++) {
        if (!(kinds & KINDS[i].kind))
            continue;
        bool fits_without_id =
            KINDS[i].kind == EPISODE ? text_to_integer(name, 1, INT64_MAX, &(int64_t){0}) : text_is_name(name);
        if (KINDS[i].id ? id_is(KINDS[i].id, name) : fits_without_id)
            return KINDS[i].collection;
        expected = cell_append(expected, " or ", "%s", KINDS[i].description);
    }
    exit_usage(command, "\"%s\" is not %s", name, expected);
}

#include "api.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include <deskd/text.h>

enum {
    RESTART_SECONDS_MAX = 60
};

/* A rate of 0 never lets a request through. */
static bool rate_will_pass(const Response *response)
{
    return text_equal(field_text(response->json, "code"), "rate_limited") &&
           field_integer(json_object_get(response->json, "details"), "max") > 0;
}

static int transfer_patiently(Command *command, const char *method, const char *path, json_t *fields,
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

int api_fetch_bytes(Command *command, const char *method, const char *path, json_t *fields, Response *response)
{
    return api_transfer(command, method, path, fields, &(Transfer){0}, response);
}

int api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                 Response *response)
{
    Error error;
    if (transfer_patiently(command, method, path, fields, transfer, response, &error) < 0)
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
    int status = api_fetch_bytes(command, method, path, fields, &response);
    if (status != STATUS_DONE)
        return status;
    if (!response.json && response.size > 0)
        return fail(command, "%s did not answer %s %s with a JSON object", command->client.socket, method, path);
    *answer = response.json ? json_incref(response.json) : json_object();
    return STATUS_DONE;
}

static int fetch_later_pages(Command *command, const char *path, json_t *query, json_t *answer)
{
    command->patience = MAX(command->patience, WAITS_OUT_RATES);
    json_t *cursor;
    while ((cursor = json_object_get(answer, "next")) && !json_is_null(cursor)) {
        json_object_set(query, "after", cursor);
        json_auto_t *page = NULL;
        int status = api_fetch(command, "GET", path, query, &page);
        if (status != STATUS_DONE)
            return status;
        json_array_extend(json_object_get(answer, "items"), json_object_get(page, "items"));
        json_t *next = json_object_get(page, "next");
        json_object_set(answer, "next", next ? next : json_null());
    }
    return STATUS_DONE;
}

int api_fetch_list(Command *command, const char *path, json_t *query, json_t **answer)
{
    int status = api_fetch(command, "GET", path, query, answer);
    return status != STATUS_DONE ? status : fetch_later_pages(command, path, query, *answer);
}

static int fetch_whole(Command *command, const char *method, const char *path, json_t **answer)
{
    int status = text_equal(method, "GET") ? api_fetch_list(command, path, command->fields, answer)
                                           : api_fetch(command, method, path, command->fields, answer);
    if (status == STATUS_DONE && command->json)
        print_json(*answer);
    return status;
}

int api_show(Command *command, const char *method, const char *path, Printer *print)
{
    json_auto_t *answer = NULL;
    int status = fetch_whole(command, method, path, &answer);
    if (status == STATUS_DONE && !command->json && print)
        print(command, answer);
    return status;
}

int api_list(Command *command, const char *path, const Column *columns)
{
    json_auto_t *answer = NULL;
    int status = fetch_whole(command, "GET", path, &answer);
    if (status == STATUS_DONE && !command->json)
        print_records(json_object_get(answer, "items"), columns);
    return status;
}

int api_try(Command *command, const char *method, const char *path, Response *response, Error *error)
{
    return transfer_patiently(command, method, path, NULL, &(Transfer){0}, response, error);
}

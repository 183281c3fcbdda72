#include "api.h"

#include <deskd/text.h>

int api_fetch_bytes(Command *command, const char *method, const char *path, json_t *fields, Response *response)
{
    return api_transfer(command, method, path, fields, &(Transfer){0}, response);
}

int api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                 Response *response)
{
    Error error;
    if (client_transfer(&command->client, method, path, fields, transfer, response, &error) < 0)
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

static int fetch_later_pages(Command *command, const char *path, json_t *answer)
{
    json_t *cursor;
    while ((cursor = json_object_get(answer, "next")) && !json_is_null(cursor)) {
        json_object_set(command->fields, "after", cursor);
        json_auto_t *page = NULL;
        int status = api_fetch(command, "GET", path, command->fields, &page);
        if (status != STATUS_DONE)
            return status;
        json_array_extend(json_object_get(answer, "items"), json_object_get(page, "items"));
        json_t *next = json_object_get(page, "next");
        json_object_set(answer, "next", next ? next : json_null());
    }
    return STATUS_DONE;
}

static int fetch_whole(Command *command, const char *method, const char *path, json_t **answer)
{
    int status = api_fetch(command, method, path, command->fields, answer);
    if (status == STATUS_DONE && text_equal(method, "GET"))
        status = fetch_later_pages(command, path, *answer);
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

#include "command.h"

#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "output/output.h"

static const struct {
    const char *code;
    ExitStatus status;
} STATUSES[] = {
    {"invalid_request", STATUS_USAGE},
    {"quota_exceeded", STATUS_REFUSED},
    {"budget_exceeded", STATUS_REFUSED},
    {"illegal_duration", STATUS_REFUSED},
    {"rate_limited", STATUS_REFUSED},
    {"overloaded", STATUS_NO_CAPACITY},
    {"gone", STATUS_GONE},
};

ExitStatus exit_status_for(const char *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(STATUSES); i++)
        if (text_equal(code, STATUSES[i].code))
            return STATUSES[i].status;
    return STATUS_FAILED;
}

bool command_has(Command *command, const char *name)
{
    return json_object_get(command->settings, name);
}

void command_clear(Command *command)
{
    client_close(&command->client);
    json_decref(command->fields);
    json_decref(command->settings);
    json_decref(command->choices);
    free(command->operands);
}

int fail_with(Command *command, const json_t *error)
{
    if (command->json)
        print_json(error);
    notice("%s", field_text(error, "message"));
    json_decref(command->choices);
    command->choices = json_incref(json_object_get(json_object_get(error, "details"), "choices"));
    return (int)(command->failure_status ? command->failure_status : exit_status_for(field_text(error, "code")));
}

int fail_as(Command *command, const char *code, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *text = format_new(format, list);
    va_end(list);
    size_t length;
    AUTO_FREE char *message = text_from_bytes(text, strlen(text), &length);
    json_auto_t *error = json_pack("{s:s, s:s, s:{}}", "code", code, "message", message, "details");
    return fail_with(command, error);
}

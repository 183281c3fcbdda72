#include "command.h"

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

json_t *failure_new(const char *code, const char *message)
{
    return json_pack("{s:s, s:o, s:{}}", "code", code, "message", json_from_bytes(message), "details");
}

int failure_report(Command *command, const json_t *failure)
{
    if (command->json)
        print_json(failure);
    notice("%s", field_text(failure, "message"));
    json_decref(command->choices);
    command->choices = json_incref(json_object_get(json_object_get(failure, "details"), "choices"));
    return (int)(command->failure_status ? command->failure_status : exit_status_for(field_text(failure, "code")));
}

void exit_as(Command *command, const char *code, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    json_t *failure = failure_new(code, format_new(format, list));
    va_end(list);
    exit(failure_report(command, failure));
}

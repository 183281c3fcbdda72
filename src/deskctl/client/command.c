#include "command.h"

#include <signal.h>
#include <string.h>

#include <deskd/limits.h>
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

static void (*interrupted_clean_up)(void);

static void end_by_signal(int number)
{
    interrupted_clean_up();
    signal(number, SIG_DFL);
    raise(number);
}

void on_interruption(void (*clean_up)(void))
{
    interrupted_clean_up = clean_up;
    signal(SIGINT, end_by_signal);
    signal(SIGTERM, end_by_signal);
    if (signal(SIGHUP, end_by_signal) == SIG_IGN) /* under nohup */
        signal(SIGHUP, SIG_IGN);
}

json_t *failure_new(const char *code, const char *message)
{
    return json_pack("{s:s, s:o, s:{}}", "code", code, "message", json_from_bytes(message), "details");
}

/* NULL if nothing on the command line sets that field. A part of one, such as "ceilings.max_ttl" or "files[2]", goes by
 * the flag of the whole, and a limit by its name in NAME=VALUE. */
static char *typed_name(const Command *command, const char *field)
{
    size_t length = strcspn(field, ".[");
    const char *flag = json_string_value(json_object_getn(command->flags, field, length));
    const char *last = field[length] == '.' ? field + length + 1 : field;
    LimitId id;
    char *limit = limit_find(last, &id) ? field_title(last) : NULL;
    if (!flag)
        return limit;
    AUTO_FREE char *part = limit;
    return text_new("%s%s%s", flag, part ? " " : "", part ? part : "");
}

static void explain(const Command *command, const json_t *failure)
{
    const json_t *details = json_object_get(failure, "details");
    const char *message = field_text(failure, "message");
    AUTO_FREE char *quoted = text_new("\"%s\"", field_text(details, "field"));
    AUTO_FREE char *typed = typed_name(command, field_text(details, "field"));
    if (typed && strstr(message, quoted) == message)
        notice("%s%s", typed, message + strlen(quoted));
    else
        notice("%s", message);

    /* The message has the limit in words, which cannot be typed. One who set it too high has just typed it. */
    AUTO_FREE char *limit = typed_name(command, field_text(details, "limit"));
    if (limit && !text_equal(field_text(details, "level"), "host") &&
        !text_equal(field_text(failure, "code"), "forbidden"))
        notice("deskctl limits lists that limit as %s", limit);
}

int failure_report(Command *command, const json_t *failure)
{
    if (command->json)
        print_json(failure);
    explain(command, failure);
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

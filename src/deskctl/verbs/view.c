#include "arguments.h"
#include "resource.h"

static int run(Command *command)
{
    if (command_has(command, "revoke") && json_object_size(command->fields) > 0)
        return fail_usage(command, "--revoke takes neither --control nor --ttl");
    if (command_has(command, "revoke"))
        return resource_call(command, DESKTOP, "DELETE", "/grants", NULL);

    char route[ROUTE_SIZE];
    json_auto_t *grant = NULL;
    int status = resource_route(command, DESKTOP, command->operands[0], "/grants", route);
    if (status == STATUS_DONE)
        status = api_fetch(command, "POST", route, command->fields, &grant);
    if (status != STATUS_DONE)
        return status;
    if (*field_text(grant, "url") == '/')
        return fail(
            command,
            "no browser can reach deskd. Put \"listen = 127.0.0.1:7411\" under [api] in deskd.conf and restart it");
    if (command->json)
        print_json(grant);
    else
        print_line("%s", field_text(grant, "url"));
    return STATUS_DONE;
}

static const Option OPTIONS[] = {
    {.name = "control", .type = VALUE_FLAG, .field = "control", .help = "Let the page take mouse and keyboard"},
    {.name = "ttl",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "ttl",
     .help = "How long the link lasts (1h)"},
    {.name = "revoke", .type = VALUE_FLAG, .help = "End all the desktop's links instead"},
    {0},
};

const Verb verb_view = {
    .name = "view",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OPTIONS},
    .summary = "Print a link that shows a desktop in a browser",
    .details = "Whoever has the link needs no key.",
    .example = "xdg-open \"$(deskctl view \"$id\" --control)\"",
    .run = run,
};

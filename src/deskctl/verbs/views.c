/* Links to the viewer. */
#include <deskd/id.h>

#include "verb.h"

static int revoke_links(Command *command)
{
    if (json_object_size(command->fields) > 0)
        exit_usage(command, "--revoke takes none of --control, --name and --ttl");
    if (command->operand_count == 1)
        return verb_send_to(command, (Route){"DELETE", DESKTOP, "/grants"});
    if (!id_is(ID_GRANT, command->operands[1]))
        exit_usage(command, "\"%s\" is not the id of a link, such as g-3f9c2a71b0e4; deskctl views lists them",
                   command->operands[1]);
    AUTO_FREE char *path = text_new("/grants/%s", command->operands[1]);
    return verb_send_to(command, (Route){"DELETE", DESKTOP, path});
}

static int run_view(Command *command)
{
    if (command_has(command, "revoke"))
        return revoke_links(command);
    if (command->operand_count > 1)
        exit_usage(command, "LINK goes only with --revoke");
    json_auto_t *grant = verb_fetch(command, command->verb->route);
    if (*field_text(grant, "url") == '/')
        exit_failed(
            command,
            "no browser can reach deskd. Put \"listen = 127.0.0.1:7411\" under [api] in deskd.conf and restart it");
    if (command->json)
        print_json(grant);
    else
        print_line("%s", field_text(grant, "url"));
    return STATUS_DONE;
}

const Verb verb_view = {
    .name = "view",
    .operands = "DESKTOP [LINK]",
    .options = {{"control", VALUE_FLAG, .help = "Let the page take mouse and keyboard"},
                {"name", VALUE_TEXT, "NAME", .help = "Who or what it is for"},
                {"ttl", VALUE_DURATION, "DURATION", .help = "How long the link lasts (1h)"},
                {"revoke", VALUE_FLAG, .local = true, .help = "End LINK instead, or all the desktop's links"}},
    .summary = "Print a link that shows a desktop in a browser",
    .details = "Whoever has the link needs no key.",
    .example = "xdg-open \"$(deskctl view \"$id\" --control)\"",
    .route = {"POST", DESKTOP, "/grants"},
    .run = run_view,
};

const Verb verb_views = {
    .name = "views",
    .operands = "DESKTOP",
    .summary = "List the links to a desktop that still work",
    .details = "A link's address is shown only when it is made. End one with deskctl view DESKTOP --revoke LINK.",
    .example = "deskctl views \"$id\"",
    .route = {"GET", DESKTOP, "/grants"},
    .columns = {{"LINK", "id", cell_plain, LEFT},
                {"NAME", "name", cell_plain, LEFT},
                {"CONTROL", "control", cell_plain, LEFT},
                {"KEY", "key", cell_plain, LEFT},
                {"KEY NAME", "key_name", cell_plain, LEFT},
                {"LAST USED", "last_used_at", cell_time, LEFT},
                {"LEFT", "expires_at", cell_time_left, RIGHT}},
};

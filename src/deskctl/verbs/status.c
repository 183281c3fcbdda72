#include <deskd/text.h>

#include "api.h"

static int run(Command *command)
{
    static const Column HEALTH[] = {
        {"Status", "status", cell_plain, LEFT},
        {"Problem", "problem", cell_plain, LEFT},
        {"Version", "version", cell_plain, LEFT},
        {"Accelerator", "accel", cell_plain, LEFT},
        {"Desktops", "capacity", cell_share, LEFT},
        {"States", "states", cell_share, LEFT},
        {0},
    };
    json_auto_t *health = NULL;
    int status = api_fetch(command, "GET", "/v1/health", NULL, &health);
    if (status != STATUS_DONE)
        return status;
    if (command->json)
        print_json(health);
    else
        print_record(health, HEALTH);
    return text_equal(field_text(health, "status"), "ok") ? STATUS_DONE : STATUS_FAILED;
}

const Verb verb_status = {
    .name = "status",
    .summary = "Show the daemon's health and capacity",
    .details = "Exits 1 unless the status is ok.",
    .example = "deskctl status",
    .run = run,
};

static int run_reload(Command *command)
{
    return api_show(command, "POST", "/v1/host/reload", NULL);
}

const Verb verb_reload = {
    .name = "reload",
    .summary = "Have the daemon read its config again",
    .details = "Touches no desktop. After a mistake in the file the old config holds, and this names the line.",
    .example = "deskctl reload",
    .run = run_reload,
};

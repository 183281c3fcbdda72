#include "saved_file.h"

static int run(Command *command)
{
    AUTO_RESPONSE Response response = {0};
    return saved_file_fetch(command, "/v1/backup", NULL,
                            &(SavedFile){command->operands[0], .mode = 0600, .durable = true}, &response);
}

const Verb verb_backup = {
    .name = "backup",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a consistent copy of the database",
    .details =
        "The daemon runs on. The copy has the ledger, workspaces and keys, but not the contents of saved states.",
    .example = "deskctl backup /var/backups/deskd.db",
    .run = run,
};

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "api.h"

/* An older backup at `path` stays until the new one is whole and on disk. */
static bool replace_file(const char *path, const Response *copy)
{
    AUTO_FREE char *partial = text_new("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkstemp(partial);
    if (fd < 0)
        return false;
    ssize_t step = 0;
    for (size_t done = 0; done < copy->size && step >= 0; done += (size_t)step)
        step = write(fd, copy->bytes + done, copy->size - done);
    if (step >= 0 && fsync(fd) == 0 && rename(partial, path) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

static int run(Command *command)
{
    const char *path = command->operands[0];
    AUTO_RESPONSE Response copy = {0};
    int status = api_fetch_bytes(command, "GET", "/v1/backup", NULL, &copy);
    if (status == STATUS_DONE && !replace_file(path, &copy))
        return fail(command, "cannot write %s: %s", path, strerror(errno));
    return status;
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

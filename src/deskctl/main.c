#include <errno.h>
#include <string.h>

#include "arguments/arguments.h"

/* Runs however the command ends. */
static void finish(int status, void *command)
{
    choices_print(command);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        AUTO_FREE char *message = text_new("cannot write to standard output: %s", strerror(errno));
        status = failure_report(command, failure_new(CLIENT_FAILED, message));
    }
    /* Skips the sanitizer's search for leaks, since a command that fails does not free what it holds. */
    if (status != STATUS_DONE)
        _exit(status);
}

int main(int argc, char **argv)
{
    static Command command;
    on_exit(finish, &command);
    arguments_parse(argc, argv, &command);
    if (command_has(&command, "help"))
        help_print(&command);
    else if (command_has(&command, "version"))
        puts("deskctl " DESKD_VERSION);
    else
        return verb_run(&command);
    return STATUS_DONE;
}

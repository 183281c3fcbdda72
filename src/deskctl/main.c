#include <errno.h>
#include <string.h>

#include "arguments/arguments.h"

static int report_bad_usage(Command *command, const Error *error)
{
    char topic[sizeof(command->words)];
    TEXT_COPY(topic, command->words);
    if (!command->verb)
        *strchrnul(topic, ' ') = '\0';
    if (!command->verb && !verb_is_noun(topic))
        return fail_usage(command, "%s. See deskctl --help", error->message);
    return fail_usage(command, "%s. See deskctl %s --help", error->message, topic);
}

static int dispatch(Command *command)
{
    if (command_has(command, "help"))
        help_print(command);
    else if (command_has(command, "version"))
        puts("deskctl " DESKD_VERSION);
    else
        return verb_run(command);
    return STATUS_DONE;
}

int main(int argc, char **argv)
{
    Command command;
    Error error;
    int status =
        arguments_parse(argc, argv, &command, &error) < 0 ? report_bad_usage(&command, &error) : dispatch(&command);
    choices_print(&command);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = fail(&command, "cannot write to standard output: %s", strerror(errno));
    command_clear(&command);
    return status;
}

/* The upgrade verb. The new program replaces the old on disk, so it also survives a reboot, but only once it has been
 * seen to run: a guest with a broken agent is lost. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "account.h"
#include "command.h"
#include "session.h"

typedef struct Upgrade {
    ByteQueue program;
    json_int_t size;
} Upgrade;

static int write_program(const char *path, const ByteQueue *program, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    errno = ENOSPC; /* what a short write means */
    if (fd < 0 || write(fd, byte_queue_front(program), program->size) != (ssize_t)program->size || fsync(fd) < 0)
        return error_from_errno(error, "cannot write %s", path);
    return 0;
}

static int install(const char *path, const ByteQueue *program, Error *error)
{
    AUTO_FREE char *candidate = text_new("%s.new", path);
    int status = write_program(candidate, program, error);
    if (status == 0 && !COMMAND_RUN(candidate, "--version"))
        status = error_set(error, EINVAL, "the new agent does not run in this desktop");
    if (status == 0 && rename(candidate, path) < 0)
        status = error_from_errno(error, "cannot replace %s", path);
    if (status < 0)
        unlink(candidate);
    return status;
}

/* Ends the session and turns this process into `program`, on the same channel. Returns only in a forked remainder,
 * which serves no calls and exits when the commands that are still running no longer need it. */
static void become(const char *program)
{
    AUTO_CLOSE int port = session_close();
    if (fork() == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        return;
    }

    char number[16];
    fcntl(port, F_SETFD, 0);
    execl(program, program, "--fd", TEXT_FORMAT(number, "%d", port), "--user", account_desktop_user, NULL);
    err(EXIT_FAILURE, "cannot run %s", program);
}

static void upgrade_start(Call *call, void *state, json_t *request)
{
    Upgrade *upgrade = state;
    upgrade->size = json_integer_value(json_object_get(request, "input_size"));
    if (upgrade->size <= 0)
        call_fail(call, &(Error){EINVAL, "the new agent is empty"});
}

static void upgrade_data(Call *call, void *state, const void *bytes, size_t size)
{
    Upgrade *upgrade = state;
    byte_queue_append(&upgrade->program, bytes, size);
    if ((json_int_t)upgrade->program.size < upgrade->size) {
        call_acknowledge(call, size);
        return;
    }

    /* systemd and become() both start the agent by its full path. */
    const char *path = program_invocation_name;
    Error error;
    int status = install(path, &upgrade->program, &error);
    byte_queue_clear(&upgrade->program);
    if (status < 0) {
        call_fail(call, &error);
        return;
    }
    call_succeed(call, NULL);
    become(path);
}

static void upgrade_abandon(void *state, Abandonment why)
{
    Upgrade *upgrade = state;
    byte_queue_clear(&upgrade->program);
}

const Verb upgrade_verb = {
    .name = "upgrade",
    .state_size = sizeof(Upgrade),
    .start = upgrade_start,
    .data = upgrade_data,
    .abandon = upgrade_abandon,
};

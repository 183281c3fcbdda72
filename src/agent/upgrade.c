/* The upgrade verb. The new program replaces the old on disk, so it also survives a reboot, but only once it has been
 * seen to run: a guest with a broken agent is lost. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "agent.h"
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

static int check_program(const char *path, Error *error)
{
    const char *argv[] = {path, "--version", NULL};
    pid_t pid = 0;
    int status = 0;
    if (posix_spawn(&pid, path, NULL, NULL, (char *const *)argv, environ) != 0 || waitpid(pid, &status, 0) < 0 ||
        status != 0)
        return error_set(error, EINVAL, "the new agent does not run in this desktop");
    return 0;
}

static int install(const char *path, const ByteQueue *program, Error *error)
{
    AUTO_FREE char *candidate = text_new("%s.new", path);
    int status = write_program(candidate, program, error);
    if (status == 0)
        status = check_program(candidate, error);
    if (status == 0 && rename(candidate, path) < 0)
        status = error_from_errno(error, "cannot replace %s", path);
    if (status < 0)
        unlink(candidate);
    return status;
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

    /* systemd and agent_become both start the agent by its full path. */
    const char *path = program_invocation_name;
    Error error;
    int status = install(path, &upgrade->program, &error);
    byte_queue_clear(&upgrade->program);
    if (status < 0) {
        call_fail(call, &error);
        return;
    }
    call_succeed(call, NULL);
    agent_become(path);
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

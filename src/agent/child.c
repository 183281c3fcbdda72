#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "command.h"
#include "environment.h"
#include "login.h"

static void finish(Call *call, void *state)
{
    Error outcome = *((const Child *)state)->outcome;
    if (outcome.code)
        call_fail(call, &outcome);
    else
        call_succeed(call, NULL);
}

void child_prepare(Child *child, Call *call)
{
    *child = (Child){.relay = {call, .fd = -1, .finished = finish}};
}

static int fork_child(Child *child, const Account *account, int output, void (*work)(void *context), Error *error)
{
    int ends[2];
    void *shared = mmap(NULL, sizeof(Error), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    child->outcome = shared == MAP_FAILED ? NULL : shared;
    if (!child->outcome || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot start a process");
    *child->outcome = (Error){EIO, "the process that did this work ended early"};
    AUTO_CLOSE int theirs = ends[1];
    child->relay.fd = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return command_fork(account, theirs, output >= 0 ? output : theirs, work, child, error);
}

void child_start(Child *child, const Account *account, int output, void (*work)(void *context))
{
    Error error;
    if (fork_child(child, account, output, work, &error) < 0)
        call_fail(child->relay.call, &error);
    else
        relay_open(&child->relay);
}

void child_start_in_session(Child *child, const char *user, const json_t *additions, void (*work)(void *context))
{
    Error error;
    json_auto_t *login = login_variables();
    const Account *account = account_find(user ? user : account_desktop_user, &error);
    if (!account) {
        call_fail(child->relay.call, &error);
        return;
    }
    json_auto_t *entries = environment_gather(account, login, additions, false);
    AUTO_FREE char **environment = environment_list(entries);
    char **own_environment = environ;
    environ = environment;
    child_start(child, account, -1, work);
    environ = own_environment;
}

void child_clear(void *state)
{
    Child *child = state;
    relay_clear(&child->relay);
    if (child->outcome)
        munmap(child->outcome, sizeof(Error));
}

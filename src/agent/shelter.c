#include "shelter.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <deskd/memory.h>

#include "account.h"
#include "agent.h"

#define BUS_POLICY_PATH "/etc/dbus-1/system.d/deskd-checkers.conf"
#define DENY(member) "<deny send_destination='org.freedesktop.systemd1' send_interface='*' send_member='" member "'/>"

static bool succeeds(pid_t child)
{
    int status = 0;
    return waitpid(child, &status, WUNTRACED) == child && status == 0;
}

#define RUN(...) run((const char *const[]){__VA_ARGS__, NULL})

static void run(const char *const *argv)
{
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    if (posix_spawnp(&child, argv[0], &quiet, NULL, (char *const *)argv, environ) == 0)
        succeeds(child);
    posix_spawn_file_actions_destroy(&quiet);
}

/* In a guest with a system bus, systemd tells anyone the arguments of a unit's processes. */
static int silence_systemd(Error *error)
{
    static const char policy[] = "<busconfig><policy context='mandatory'>" DENY("GetUnitProcesses")
        DENY("GetProcesses") "</policy></busconfig>\n";
    if (access("/run/dbus/system_bus_socket", F_OK) < 0 || access(BUS_POLICY_PATH, F_OK) == 0)
        return 0;
    AUTO_CLOSE int fd = open(BUS_POLICY_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, policy, strlen(policy)) != (ssize_t)strlen(policy)) {
        error_set(error, EIO, "cannot write " BUS_POLICY_PATH ": %s", strerror(errno));
        unlink(BUS_POLICY_PATH);
        return -EIO;
    }
    RUN("busctl", "--timeout=30", "call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "ReloadConfig");
    return 0;
}

int shelter_hide_processes(Error *error)
{
    if (mount(NULL, "/proc", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible") < 0)
        return error_set(error, EIO, "cannot hide the checker from other processes: %s", strerror(errno));
    return silence_systemd(error);
}

void shelter_end_users_processes(void)
{
    Error error;
    const Account *account = account_find(agent_desktop_user(), &error);
    if (!account)
        errx(EXIT_FAILURE, "%s", error.message);
    if (account->uid == 0)
        return;

    /* Or systemd would start the session again. */
    RUN("systemctl", "stop", "--no-block", "deskd-desktop");
    /* One signal to all of a user's processes misses none that is forking. They may stop or kill its sender first. */
    pid_t sender;
    do {
        sender = fork();
        if (sender < 0)
            err(EXIT_FAILURE, "cannot end the processes of \"%s\"", account->name);
        if (sender == 0)
            _exit(setuid(account->uid) < 0 || kill(-1, SIGKILL) < 0);
    } while (!succeeds(sender));
    RUN("pidwait", "--uid", account->name);
}

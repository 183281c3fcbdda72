#include "isolation.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>

#include <deskd/memory.h>

#include "account.h"
#include "command.h"

#define BUS_POLICY_PATH "/etc/dbus-1/system.d/deskd-checkers.conf"
#define DENY(member) "<deny send_destination='org.freedesktop.systemd1' send_interface='*' send_member='" member "'/>"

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
    COMMAND_RUN("busctl", "--timeout=30", "call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "ReloadConfig");
    return 0;
}

int isolation_hide_processes(Error *error)
{
    if (mount(NULL, "/proc", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible") < 0)
        return error_set(error, EIO, "cannot hide the checker from other processes: %s", strerror(errno));
    return silence_systemd(error);
}

void isolation_end_users_processes(void)
{
    Error error;
    const Account *account = account_find(account_desktop_user, &error);
    if (!account)
        errx(EXIT_FAILURE, "%s", error.message);
    if (account->uid == 0)
        return;

    /* Or systemd would start the session again. */
    COMMAND_RUN("systemctl", "stop", "--no-block", "deskd-desktop");
    /* One signal to all of a user's processes misses none that is forking. They may stop or kill its sender first. */
    pid_t sender;
    do {
        sender = fork();
        if (sender < 0)
            err(EXIT_FAILURE, "cannot end the processes of \"%s\"", account->name);
        if (sender == 0)
            _exit(setuid(account->uid) < 0 || kill(-1, SIGKILL) < 0);
    } while (!child_succeeds(sender));
    COMMAND_RUN("pidwait", "--uid", account->name);
}
